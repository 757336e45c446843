"""As much of a GitHub runner as action.yml uses: it reads the real file and runs its steps with bash."""

from __future__ import annotations

import re
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from projects import shell


@dataclass
class Job:
    code: int = 0
    log: str = ""
    summary: str = ""
    outputs: dict[str, str] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)


class Runner:
    """Each `run` is a new job, which shares only the workspace and the cache with earlier ones."""

    def __init__(self, action: Path, home: Path, variables: dict[str, str]) -> None:
        self.workspace = home / "workspace"
        self._action, self._home, self._variables = action, home, variables
        self._definition = yaml.safe_load((action / "action.yml").read_text())
        self._context: dict[str, str] = {}

    def run(self, ref: str, inputs: dict[str, str]) -> Job:
        declared = self._definition["inputs"]
        assert set(inputs) <= set(declared)
        self._context = {f"inputs.{name}": inputs.get(name, it["default"]) for name, it in declared.items()}
        self._context |= {"github.action_repository": "OWNER/afflint", "github.action_ref": ref}
        job = Job()
        with tempfile.TemporaryDirectory(dir=self._home) as temp:
            for step in self._definition["runs"]["steps"]:
                if job.code == 0 and self._holds(step.get("if")):
                    job.steps.append(step.get("name") or step["uses"])
                    outputs = self._script(step, Path(temp), job) if "run" in step else self._cache(step)
                    self._context |= {f"steps.{step.get('id')}.outputs.{name}": it for name, it in outputs.items()}
        job.outputs = {name: self._expand(it["value"]) for name, it in self._definition["outputs"].items()}
        return job

    def _expand(self, text: str) -> str:
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: self._context.get(found[1], ""), text)

    def _holds(self, condition: str | None) -> bool:
        clauses = [clause.split(" != ") for clause in condition.split(" && ")] if condition else []
        return all(f"'{self._context.get(name, '')}'" != value for name, value in clauses)

    def _script(self, step: dict[str, Any], temp: Path, job: Job) -> dict[str, str]:
        assert "${{" not in step["run"], "values reach the shell only through variables"
        files = {name: temp / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for path in files.values():
            path.write_text("")
        variables = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(self._action),
            "GITHUB_WORKSPACE": str(self.workspace),
            "RUNNER_TEMP": str(temp),
            "RUNNER_OS": "Linux",
            "RUNNER_ARCH": "X64",
            **{name: str(path) for name, path in files.items()},
            **self._variables,
            **{name: self._expand(value) for name, value in step.get("env", {}).items()},
        }
        result = shell(step["run"], self.workspace, variables)
        job.code = result.returncode
        job.log += result.stdout
        job.summary += files["GITHUB_STEP_SUMMARY"].read_text()
        return dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())

    def _cache(self, step: dict[str, Any]) -> dict[str, str]:
        path, entry = self._expand(step["with"]["path"]), self._home / "cache" / self._expand(step["with"]["key"])
        if step["uses"].startswith("actions/cache/save@"):
            shutil.copytree(path, entry)
        elif entry.exists():
            shutil.copytree(entry, path, dirs_exist_ok=True)
            return {"cache-hit": "true"}
        return {}
