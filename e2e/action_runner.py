"""As much of a GitHub runner as action.yml and the manual's workflows use. It runs their real steps with bash."""

from __future__ import annotations

import json
import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from github import REPOSITORY, GitHub, git_authorization
from projects import shell, succeed

Step = dict[str, Any]
MAIN = "refs/heads/main"


@dataclass
class Event:
    name: str = "workflow_dispatch"
    ref: str = MAIN
    sha: str = ""
    payload: dict[str, Any] = field(default_factory=dict)
    token: str = "workflow"


@dataclass
class Job:
    code: int = 0
    log: str = ""
    summary: str = ""
    outputs: dict[str, str] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)


class Runner:
    """Each job starts with an empty home, and shares only the workspace and the cache with earlier ones."""

    def __init__(self, action: Path, folder: Path, github: GitHub, variables: dict[str, str] | None = None) -> None:
        self.workspace = folder / "workspace"
        self.workspace.mkdir()
        self.secrets: dict[str, str] = {}
        self._action = action
        self._github = github
        self._variables = variables or {}
        self._home = folder / "home"
        self._temp = self._home / "temp"
        self._cache_folder = folder / "cache"
        # The ref that saved each entry, and its key, the oldest first.
        self._cache: list[tuple[str, str]] = []
        self._runs = 0

    def run(self, inputs: dict[str, str], event: Event | None = None) -> Job:
        """The action alone, on what the workspace holds."""
        return self.run_job({"steps": [{"uses": "OWNER/afflint@COMMIT", "with": inputs}]}, event or Event())

    def run_job(self, definition: dict[str, Any], event: Event) -> Job:
        shutil.rmtree(self._home, ignore_errors=True)
        self._temp.mkdir(parents=True)
        (self._home / "event.json").write_text(json.dumps(event.payload))
        self._runs += 1
        self._event = event
        self._job = Job()
        self._path: list[str] = []
        self._save_at_end: list[dict[str, str]] = []
        context = {
            "github.action_repository": "OWNER/afflint",
            "github.event_name": event.name,
            "github.run_attempt": "1",
            "github.run_id": str(self._runs),
            "github.sha": event.sha,
            "github.token": event.token,
            "runner.temp": str(self._temp),
            **{f"secrets.{name}": value for name, value in self.secrets.items()},
        }
        if _holds(definition.get("if", ""), context):
            self._steps(definition["steps"], context)
        for inputs in self._save_at_end if self._job.code == 0 else []:
            self._save(inputs)
        return self._job

    def _steps(self, steps: list[Step], context: dict[str, str]) -> None:
        for step in steps:
            condition = step.get("if", "")
            if (self._job.code == 0 or "!cancelled()" in condition) and _holds(condition, context):
                self._job.steps.append(step.get("name") or step.get("uses", "run"))
                outputs = self._script(step, context) if "run" in step else self._use(step, context)
                context |= {f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()}

    def _use(self, step: Step, context: dict[str, str]) -> dict[str, str]:
        inputs = {name: _expand(value, context) for name, value in step.get("with", {}).items()}
        match step["uses"].split("@")[0]:
            case "OWNER/afflint":
                self._composite(inputs, context)
            case "actions/checkout":
                self._checkout(inputs)
            case "actions/cache/save":
                self._save(inputs)
            case "actions/cache/restore":
                return self._restore(inputs)
            case "actions/cache":
                self._save_at_end.append(inputs)
                return self._restore(inputs)
            case other:
                raise NotImplementedError(other)
        return {}

    def _composite(self, inputs: dict[str, str], outer: dict[str, str]) -> None:
        action = yaml.safe_load((self._action / "action.yml").read_text())
        assert set(inputs) <= set(action["inputs"])
        defaults = {name: _expand(declared["default"], outer) for name, declared in action["inputs"].items()}
        context = outer | {f"inputs.{name}": value for name, value in (defaults | inputs).items()}
        self._steps(action["runs"]["steps"], context)
        self._job.outputs = {name: _expand(output["value"], context) for name, output in action["outputs"].items()}

    def _checkout(self, inputs: dict[str, str]) -> None:
        shutil.rmtree(self.workspace)
        self.workspace.mkdir()
        header = f"http.{self._github.url}/.extraheader"
        commit = inputs.get("ref", self._event.sha)
        depth = inputs.get("fetch-depth", "1")
        history = "'+refs/heads/*:refs/remotes/origin/*'" if depth == "0" else f"--depth={depth}"
        script = f"""
            git init -q && git remote add origin {self._github.url}/{REPOSITORY}
            git config {header} 'AUTHORIZATION: {git_authorization(self._event.token)}'
            git fetch -q origin {commit} {history} && git checkout -q {commit}
        """
        if inputs.get("persist-credentials") == "false":
            script += f"git config --unset {header}"
        succeed(script, self.workspace, {"no_proxy": "127.0.0.1"})

    def _script(self, step: Step, context: dict[str, str]) -> dict[str, str]:
        assert "${{" not in step["run"], "values reach the shell only through variables"
        files = {name: self._home / name for name in ("GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY")}
        for path in files.values():
            path.write_text("")
        variables = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(self._action),
            "GITHUB_API_URL": f"{self._github.url}/api",
            "GITHUB_EVENT_NAME": self._event.name,
            "GITHUB_EVENT_PATH": str(self._home / "event.json"),
            "GITHUB_JOB": "check",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_SERVER_URL": self._github.url,
            "GITHUB_WORKFLOW": "afflint",
            "GITHUB_WORKSPACE": str(self.workspace),
            "RUNNER_ARCH": "X64",
            "RUNNER_OS": "Linux",
            "RUNNER_TEMP": str(self._temp),
            "XDG_CACHE_HOME": str(self._home / ".cache"),
            "PATH": os.pathsep.join([*self._path, os.environ["PATH"]]),
            "no_proxy": "127.0.0.1",
            **{name: str(path) for name, path in files.items()},
            **self._variables,
            **{name: _expand(value, context) for name, value in step.get("env", {}).items()},
        }
        result = shell(step["run"], self.workspace, variables)
        self._job.code = self._job.code or result.returncode
        self._job.log += result.stdout
        self._job.summary += files["GITHUB_STEP_SUMMARY"].read_text()
        self._path += files["GITHUB_PATH"].read_text().splitlines()
        return dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())

    def _cached_path(self, inputs: dict[str, str]) -> Path:
        return self._home / inputs["path"].removeprefix("~/")

    def _save(self, inputs: dict[str, str]) -> None:
        if self._cached_path(inputs).exists():
            _copy(self._cached_path(inputs), self._cache_folder / str(len(self._cache)))
            self._cache.append((self._event.ref, inputs["key"]))

    def _restore(self, inputs: dict[str, str]) -> dict[str, str]:
        """A job sees the entries of its own ref and of the default branch."""
        for position, (ref, key) in reversed(list(enumerate(self._cache))):
            if ref in (self._event.ref, MAIN) and key.startswith(inputs.get("restore-keys", inputs["key"])):
                _copy(self._cache_folder / str(position), self._cached_path(inputs))
                self._job.restored.append(key)
                return {"cache-hit": str(key == inputs["key"]).lower()}
        if inputs.get("fail-on-cache-miss") == "true":
            self._job.code = 1
        return {}


def _copy(source: Path, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, to, dirs_exist_ok=True)
    else:
        shutil.copy(source, to)


def _expand(value: str | int | bool, context: dict[str, str]) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: context.get(found[1], ""), text)


def _holds(condition: str, context: dict[str, str]) -> bool:
    def is_true(clause: str) -> bool:
        if clause in ("", "!cancelled()"):
            return True
        name, operator, value = clause.split(" ")
        return (f"'{context.get(name, '')}'" == value) == (operator == "==")

    alternatives = condition.removeprefix("${{ ").removesuffix(" }}").split(" || ")
    return any(all(map(is_true, alternative.split(" && "))) for alternative in alternatives)
