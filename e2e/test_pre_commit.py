"""The hooks, under the real pre-commit and git, set up as docs/ci.md says."""

import os

import pytest
from projects import PLACEHOLDER_URL, demo, examples, shell, succeed

(CONFIG,) = examples("ci.md", "yaml", "Before a commit")
(INSTALL,) = examples("ci.md", "sh", "Before a commit")

# A chart whose pod goes to the pool that FILE names, or to the general one.
CHART = """
mkdir -p k8s/chart/templates
echo '{apiVersion: v2, name: c, version: 1.0.0}' >k8s/chart/Chart.yaml
echo '{apiVersion: v1, kind: Pod, metadata: {name: job}, spec: {containers: [{name: a, image: b}],
  nodeSelector: {pool: {{ .Files.Get "FILE" | trim | default "general" }} } } }' >k8s/chart/templates/pod.yaml"""


class Repository:
    def __init__(self, folder, checkout, config, variables):
        self.path = demo(folder / "project", "web", "api")
        self.variables = {**variables, "PRE_COMMIT_HOME": str(folder / "pre-commit")}
        revision = succeed("git rev-parse HEAD", checkout).strip()
        config = config.replace(PLACEHOLDER_URL, checkout.as_uri()).replace("COMMIT", revision)
        (self.path / ".pre-commit-config.yaml").write_text(config)
        succeed(f"git init -q && {INSTALL}", self.path, self.variables)

    def commit(self, change="true"):
        return shell(f"{change} && git add -A && git commit -m change", self.path, self.variables)

    def accepts(self, change="true"):
        result = self.commit(change)
        assert result.returncode == 0 and "Passed" in result.stdout, result.stdout

    def refuses(self, rule, change="true"):
        result = self.commit(change)
        assert result.returncode == 1 and result.stdout.count(f"[{rule}]") == 1, result.stdout


@pytest.fixture
def with_system_hook(afflint, checkout, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "afflint").symlink_to(afflint)
    path = {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}

    def repository(config=CONFIG):
        return Repository(tmp_path, checkout, config.replace("id: afflint", "id: afflint-system"), path)

    return repository


def test_the_hook_built_from_source_passes_and_blocks(checkout, build_env, tmp_path):
    repository = Repository(tmp_path, checkout, CONFIG, build_env)
    repository.accepts()
    demo(repository.path, "trainer")
    repository.refuses("missing-toleration")


def test_many_changed_files_are_linted_once(with_system_hook):
    repository = with_system_hook()
    demo(repository.path, "trainer", "postgres", "node-exporter")
    repository.refuses("missing-toleration", "touch k8s/empty-{1..40}.yaml")


def test_a_new_snapshot_blocks_a_manifest_that_did_not_change(with_system_hook):
    repository = with_system_hook()
    demo(repository.path, "postgres")
    repository.accepts()
    repository.refuses("unsatisfiable-node-selector", """sed -i 's/"pool": "db"/"pool": "data"/' nodes.json""")


def test_a_commit_fails_only_for_what_it_breaks_be_it_the_first(with_system_hook):
    repository = with_system_hook()
    demo(repository.path, "trainer")
    repository.refuses("missing-toleration")
    succeed("git commit -qm broken --no-verify", repository.path)
    repository.accepts("echo '# edited' >>k8s/trainer.yaml")


def test_untracked_scratch_files_fail_no_commit(with_system_hook):
    repository = with_system_hook()
    repository.accepts(CHART)
    demo(repository.path, "trainer")
    demo(repository.path / "k8s" / "scratch", "search")
    (repository.path / "k8s/chart/templates/draft.yaml").write_text("{{ fail }}")
    commit = "echo '# edited' >>k8s/web.yaml && git commit -am change"

    assert "Passed" in succeed(commit, repository.path, repository.variables)
    result = shell(f"git add k8s/trainer.yaml && {commit}", repository.path, repository.variables)
    assert result.returncode == 1 and "[missing-toleration]" in result.stdout, result.stdout


@pytest.mark.parametrize("name", ["pool.env", "pool.gotmpl", "pool"])
def test_a_commit_of_any_file_that_feeds_a_release_is_checked(with_system_hook, name):
    repository = with_system_hook()
    repository.accepts(f"{CHART.replace('FILE', name)} && echo general >k8s/chart/{name}")
    repository.refuses("unsatisfiable-node-selector", f"echo absent >k8s/chart/{name}")


def test_a_commit_that_only_deletes_is_checked(with_system_hook):
    repository = with_system_hook()
    repository.accepts("echo 'resources: [web.yaml, api.yaml]' >k8s/kustomization.yaml")
    repository.refuses("render-failed", "rm k8s/api.yaml")


def test_the_config_stands_in_for_args_and_starts_the_hook(with_system_hook):
    repository = with_system_hook(CONFIG[: CONFIG.index("    args:")])
    demo(repository.path, "trainer")
    repository.accepts("echo 'paths: [k8s]' >.afflint.yaml")
    repository.refuses("missing-toleration", "echo 'nodes: [nodes.json]' >>.afflint.yaml")
