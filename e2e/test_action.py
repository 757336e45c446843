"""The GitHub Action, and the workflows that docs/ci.md shows."""

import json
import re
import shutil
import tomllib

import pytest
import yaml
from action_runner import MAIN, Event, Runner
from github import BOT, LONGEST_COMMENT, NUMBER, PERSON, REPOSITORY, GitHub
from projects import ROOT, demo, examples, succeed

WORKFLOWS = examples("ci.md", "yaml", "GitHub Actions")
COMPLETE, SCANNING = (yaml.safe_load(workflow)["jobs"] for workflow in WORKFLOWS)
PLAIN = {"paths": "k8s", "nodes": "nodes.json"}
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
ARCHIVE = f"OWNER/afflint/releases/download/v{VERSION}/afflint-x86_64-unknown-linux-musl.tar.gz"


class History:
    """`trainer` is broken from the start. `search` is broken too, and is what a test's change adds."""

    def __init__(self, folder):
        self.path = demo(folder / REPOSITORY, "web", "trainer")
        self.git("init -qb main && git config uploadpack.allowAnySHA1InWant true")
        self.commit("main")

    def git(self, arguments):
        return succeed(f"git {arguments}", self.path).strip()

    def commit(self, branch, *manifests):
        if branch != self.git("branch --show-current"):
            self.git(f"checkout -q {branch} 2>/dev/null || git checkout -qb {branch}")
        demo(self.path, *manifests)
        return self.git(f"add -A && git commit -q --allow-empty -m {branch} && git rev-parse HEAD")

    def pull_request(self, token="workflow"):
        base, head = self.git("rev-parse main topic").split()
        ref = f"refs/pull/{NUMBER}/merge"
        self.git(f"checkout -q --detach main && git merge -q --no-ff -m merge topic && git update-ref {ref} HEAD")
        payload = {"pull_request": {"number": NUMBER, "base": {"sha": base}, "head": {"sha": head}}}
        return Event("pull_request", ref, self.git("rev-parse HEAD"), payload, token)

    def push(self, branch, before):
        ref = f"refs/heads/{branch}"
        payload = {"ref": ref, "before": before, "repository": {"default_branch": "main"}}
        return Event("push", ref, self.git(f"rev-parse {branch}"), payload)


@pytest.fixture(scope="module")
def release(afflint, checkout, tmp_path_factory):
    """The release of the checkout's source. Its archive holds a script that starts the binary under test."""
    site = tmp_path_factory.mktemp("site")
    (site / "afflint").write_text(f'#!/bin/sh\nexec {afflint} "$@"\n')
    (site / "afflint").chmod(0o755)
    succeed(f"{checkout}/action/archive.sh . x86_64-unknown-linux-musl {(site / ARCHIVE).parent}", site)
    return site


@pytest.fixture
def github(release, tmp_path):
    with GitHub(shutil.copytree(release, tmp_path / "site"), tmp_path / "repositories") as github:
        yield github


@pytest.fixture
def history(github):
    return History(github.repositories)


@pytest.fixture
def runner(checkout, github, tmp_path):
    runner = Runner(checkout, tmp_path, github)
    demo(runner.workspace, "web", "notebook")
    return runner


def check(runner, event, inputs=None, **checkout):
    steps = [
        {"uses": "actions/checkout", "with": {"persist-credentials": False, **checkout}},
        {"uses": "OWNER/afflint", "with": PLAIN | (inputs or {})},
    ]
    return runner.run_job({"steps": steps}, event)


def assert_blames_only_search(job):
    assert (job.code, job.outputs["errors"]) == (1, "1"), job.log
    assert "shop/search" in job.summary and "missing-toleration" not in job.summary


def test_source_with_no_release_is_built_on_main_for_every_pull_request(checkout, github, build_env, tmp_path):
    (github.site / f"{ARCHIVE}.source").write_text("of another commit\n")
    runner = Runner(checkout, tmp_path, github, build_env)
    demo(runner.workspace, "web", "trainer")

    first = runner.run(PLAIN, Event(ref=MAIN))
    second = runner.run(PLAIN, Event(ref=f"refs/pull/{NUMBER}/merge"))

    assert "Build afflint" in first.steps and "Build afflint" not in second.steps
    assert (first.code, first.outputs["errors"]) == (second.code, second.outputs["errors"]) == (1, "1"), first.log


def test_the_release_of_other_source_is_not_taken(checkout, github, tmp_path):
    edited = shutil.copytree(checkout, tmp_path / "edited", ignore=shutil.ignore_patterns(".git", "testdata"))
    (edited / "src" / "main.rs").write_text("")
    job = Runner(edited, tmp_path, github, {"PATH": "/usr/bin:/bin", "RUSTC": "false"}).run(PLAIN)
    assert job.code != 0 and job.steps[-1] == "Build afflint", job.log


@pytest.mark.parametrize("damage", [f"echo >>{ARCHIVE}", f"rm {ARCHIVE}.sha256"])
def test_a_release_without_its_right_checksum_is_not_run(runner, github, damage):
    succeed(damage, github.site)
    job = runner.run(PLAIN)
    assert (job.code, job.steps[-1]) == (2, "Look for a release binary")
    assert "checksum" in job.log


def test_an_error_is_annotated_summed_up_and_counted(runner):
    trainer = demo(runner.workspace, "trainer") / "k8s" / "trainer.yaml"
    line = trainer.read_text().splitlines().index("        pool: gpu") + 1

    job = runner.run(SCANNING["scan"]["steps"][1]["with"] | {"markdown-file": "afflint.md"})

    assert job.code == 1 and "Build afflint" not in job.steps, job.log
    (annotation,) = [text for text in job.log.splitlines() if text.startswith("::error ")]
    assert f"file=k8s/trainer.yaml,line={line}," in annotation
    assert "missing-toleration" in job.summary and "unpinned-toleration" in job.summary
    assert (runner.workspace / "afflint.md").read_text() == job.summary
    assert job.outputs == {"errors": "1", "warnings": "1", "notes": "0", "workloads": "3"}
    (run,) = json.loads((runner.workspace / "afflint.sarif").read_text())["runs"]
    assert {result["ruleId"] for result in run["results"]} == {"missing-toleration", "unpinned-toleration"}


@pytest.mark.parametrize("depth", [0, 1, 2])
@pytest.mark.parametrize("base", ["auto", "origin/main", "main", "HEAD^"])
def test_a_pull_request_is_not_blamed_for_what_main_mends_meanwhile(runner, history, depth, base):
    history.commit("topic", "search")
    history.commit("main", "api")
    event = history.pull_request()
    history.git("checkout -q main && git rm -q k8s/trainer.yaml")
    history.commit("main")

    assert_blames_only_search(check(runner, event, {"base": base}, **{"fetch-depth": depth}))


def test_a_pull_request_needs_one_more_commit_and_the_checkouts_own_token_serves(runner, history):
    history.commit("main")
    history.commit("topic", "search")
    assert_blames_only_search(check(runner, history.pull_request(), **{"persist-credentials": True}))
    assert succeed("git rev-parse --is-shallow-repository", runner.workspace).strip() == "true"


def test_the_head_of_a_pull_request_is_compared_with_where_it_branched(runner, history):
    history.commit("topic", "search")
    head = history.commit("topic")
    history.git("checkout -q main && git rm -q k8s/trainer.yaml")
    history.commit("main")
    assert_blames_only_search(check(runner, history.pull_request(), ref=head))


def test_a_merge_group_is_compared_with_its_parent(runner, history):
    payload = {"merge_group": {"base_sha": history.git("rev-parse main")}}
    history.commit("queue", "search")
    assert_blames_only_search(check(runner, Event("merge_group", "refs/heads/queue", history.commit("queue"), payload)))


def test_a_push_to_main_answers_for_its_own_commits(runner, history):
    before = history.git("rev-parse main")
    history.commit("main", "search")
    broken = history.commit("main")
    assert_blames_only_search(check(runner, history.push("main", before)))
    history.commit("main")
    assert check(runner, history.push("main", broken)).code == 0


def test_a_push_to_a_branch_answers_for_the_whole_branch(runner, history):
    broken = history.commit("topic", "search")
    assert_blames_only_search(check(runner, history.push("topic", "0" * 40)))
    history.commit("topic")
    assert_blames_only_search(check(runner, history.push("topic", broken)))


def test_with_nothing_to_compare_with_every_finding_is_reported(runner, history):
    first_push = check(runner, history.push("main", "0" * 40))
    assert (first_push.code, first_push.outputs["errors"]) == (1, "1") and "::warning " in first_push.log
    history.commit("topic", "search")
    event = history.pull_request()
    assert check(runner, event, {"base": "none"}).outputs["errors"] == "2"
    assert check(runner, event, {"args": "--write-baseline known.json"}).code == 0
    assert check(runner, event, {"base": "absent"}).code == 2


@pytest.mark.parametrize(("token", "author", "other"), [("workflow", BOT, PERSON), ("personal", PERSON, BOT)])
def test_it_updates_its_own_comment_and_no_other(runner, github, history, token, author, other):
    history.commit("topic", "search")
    check(runner, history.pull_request(token))
    report = github.comments.pop()["body"]
    assert "shop/search" in report
    github.add_comment(other, report)
    for _ in range(120):
        github.add_comment(author, "Another workflow's comment")
    github.add_comment(author, report)
    github.add_comment(author, "A later one")
    others = [comment["body"] for comment in github.comments if comment is not github.comments[-2]]

    history.git("checkout -q topic && git rm -q k8s/search.yaml")
    history.commit("topic")
    job = check(runner, history.pull_request(token))

    assert job.code == 0 and github.comments.pop(-2)["body"].startswith(job.summary), job.log
    assert [comment["body"] for comment in github.comments] == others


def test_each_set_of_inputs_has_its_comment_which_a_failed_run_replaces(runner, github, history):
    history.commit("topic", "api")
    for paths in ["k8s", "k8s/api.yaml", "k8s"]:
        check(runner, history.pull_request(), {"paths": paths})
    check(runner, history.pull_request(), {"paths": "k8s/web.yaml", "comment": "false"})
    assert len(github.comments) == 2

    history.git("checkout -q topic && git rm -q nodes.json && git commit -qm gone")
    assert check(runner, history.pull_request()).code == 2
    assert ["could not run" in comment["body"] for comment in github.comments] == [True, False]


def test_a_long_report_is_cut_to_fit_a_comment(runner, github, history):
    pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: p%d}\nspec: {nodeSelector: {é: 1}, containers: [{name: a}]}\n"
    history.commit("topic")
    (history.path / "k8s" / "pods.yaml").write_text("---\n".join(pod % number for number in range(600)))
    history.commit("topic")
    for _ in range(2):
        job = check(runner, history.pull_request(), {"args": "--verbose"})
    (comment,) = github.comments
    assert len(job.summary) > LONGEST_COMMENT and "is cut here" in comment["body"]


def test_a_fork_gets_no_comment_and_keeps_its_verdict(runner, github, history):
    history.commit("topic", "api")
    passing = check(runner, history.pull_request("fork"))
    assert passing.code == 0 and "No comment was posted" in passing.log
    history.commit("topic", "search")
    assert_blames_only_search(check(runner, history.pull_request("fork")))
    assert not github.comments


def test_a_warning_fails_only_if_asked(runner):
    assert runner.run(PLAIN).code == 0
    assert runner.run({**PLAIN, "fail-on": "warning"}).code == 1
    assert runner.run({**PLAIN, "args": "--fail-on warning"}).code == 1


def test_a_config_stands_in_for_the_other_inputs(runner):
    (runner.workspace / "ci config.yaml").write_text("paths: [k8s]\nnodes: [nodes.json]\n")
    job = runner.run({"config": "ci config.yaml"})
    assert (job.code, job.outputs["warnings"]) == (0, "1"), job.log


def test_inputs_are_split_but_never_read_by_a_shell(runner):
    names = ["my apps", "$(touch ran)", "-*"]
    for name, manifest in zip(names, ["api", "postgres", "node-exporter"], strict=True):
        demo(runner.workspace / name, manifest)

    by_line = runner.run({"paths": "".join(f"{name}/k8s\n" for name in names), "sarif-file": "a b/$c.sarif"})
    by_word = runner.run({"paths": " k8s/web.yaml  k8s/notebook.yaml"})

    assert (by_line.outputs["workloads"], by_word.outputs["workloads"]) == ("3", "2"), by_line.log + by_word.log
    assert (runner.workspace / "a b/$c.sarif").exists() and not (runner.workspace / "ran").exists()


def test_a_run_that_cannot_be_done_fails_and_says_why(runner):
    job = runner.run({**PLAIN, "nodes": "absent.json"})
    assert (job.code, job.outputs["errors"]) == (2, "")
    assert "absent.json" in job.log and "::error " in job.log


def test_the_complete_workflow_judges_a_pull_request_on_the_nightly_snapshot(runner, github, history, plane):
    (history.path / "k8s" / "kustomization.yaml").write_text("resources: [web.yaml, trainer.yaml]\n")
    history.commit("main")
    plane.run("create", "-f", str(history.path / "nodes.json"))
    runner.secrets["KUBECONFIG"] = plane.run("config", "view", "--flatten")

    def run_workflow(event):
        (job,) = [job for job in (runner.run_job(one, event) for one in COMPLETE.values()) if job.steps]
        return job

    nightly = run_workflow(Event("schedule"))
    assert nightly.code == 0, nightly.log
    before = history.git("rev-parse main")
    (history.path / "k8s" / "kustomization.yaml").write_text("resources: [trainer.yaml, web.yaml]\n")
    history.commit("main")
    on_main = run_workflow(history.push("main", before))
    assert on_main.code == 0, on_main.log

    history.commit("topic")
    (history.path / "k8s" / "kustomization.yaml").write_text("resources: [trainer.yaml, web.yaml, search.yaml]\n")
    history.commit("topic", "search")
    job = run_workflow(history.pull_request())

    assert job.code == 1 and "shop/search" in github.comments[0]["body"], job.log
    assert [key.split("-")[1] for key in job.restored] == ["snapshot", "renders"]


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=["complete", "scanning"])
def test_the_documented_workflows_pass_actionlint(workflow, tmp_path):
    (tmp_path / "workflow.yml").write_text(workflow)
    assert succeed("actionlint workflow.yml", tmp_path) == ""


def test_every_action_of_another_project_is_pinned_by_commit():
    files = [ROOT / "action.yml", ROOT / "docs" / "ci.md", *(ROOT / ".github" / "workflows").iterdir()]
    used = {name for file in files for name in re.findall(r"uses: (\S+)", file.read_text())}
    assert {name for name in used if not re.search("@[0-9a-f]{40}$", name)} == {"./", "OWNER/afflint@COMMIT"}
