"""Seeded drains and rolls, held against real evictions. Each has a pool of its own, so that all run side by side."""

import contextlib
import json
import subprocess
import time
from collections import Counter
from random import Random

from control_plane import ApiError
from kubelets import pod_path, tend
from objects import deployment, near, node, pod_spec, resource

SEEDS = range(24)
RETRY_SECONDS = 2.5  # Longer than the scheduler's retry backoff.
BUDGETS = [None, {"maxUnavailable": 1}, {"maxUnavailable": 1}, {"maxUnavailable": "50%"}, {"minAvailable": 1}]


class Trial:
    def __init__(self, plane, seed):
        rng = Random(seed)
        self.plane, self.pool = plane, f"p{seed}"
        self.nodes = [f"{self.pool}-{letter}" for letter in "abc"]
        self.surge = None if seed % 2 else rng.choice([0, 0, 1])
        self.drained = sorted(rng.sample(self.nodes, rng.choice([1, 1, 2])))
        # A node holds three large pods. The small ones always fit, and keep apart.
        self.replicas = {f"{self.pool}-large": rng.choice([1, 4, 6, 7, 9]), f"{self.pool}-apart": rng.choice([2, 2, 3])}
        self.objects = [node(name, self.pool) for name in self.nodes]
        for app, replicas in self.replicas.items():
            apart = pod_spec(self.pool, affinity=near(app, "podAntiAffinity"))
            spec = apart if app.endswith("apart") else pod_spec(self.pool, "1200m")
            self.objects.append(deployment(app, spec, replicas))
            if budget := rng.choice(BUDGETS):
                spec = {"selector": {"matchLabels": {"app": app}}, **budget}
                self.objects.append(resource("policy/v1", "PodDisruptionBudget", app, spec=spec))
        self.pods, self.budgets = [], []
        self.stopped_at, self.ran_short = None, False

    def arguments(self):
        if self.surge is None:
            return ["--drain", ",".join(self.drained)]
        return ["--roll", f"pool={self.pool}", "--surge", str(self.surge)]

    def look(self, pods, budgets):
        self.pods = [pod for pod in pods if pod["metadata"]["labels"]["app"] in self.replicas]
        self.budgets = [budget for budget in budgets if budget["metadata"]["name"] in self.replicas]

    def has_caught_up(self):
        """Every pod is made and has met the scheduler, and every budget has counted them."""
        made = Counter(pod["metadata"]["labels"]["app"] for pod in self.pods)
        running = Counter(pod["metadata"]["labels"]["app"] for pod in self.pods if pod["status"]["phase"] == "Running")
        waiting = [pod for pod in self.pods if pod["status"]["phase"] != "Running"]
        return (
            made == self.replicas
            and not any("deletionTimestamp" in pod["metadata"] for pod in self.pods)
            and all("nodeName" not in pod["spec"] and pod["status"].get("conditions") for pod in waiting)
            and all(
                it["status"].get("currentHealthy") == running[it["metadata"]["name"]]
                and "disruptedPods" not in it["status"]
                for it in self.budgets
            )
        )

    def pending(self):
        return any("nodeName" not in pod["spec"] for pod in self.pods)

    def rest(self, patience=RETRY_SECONDS):
        yield
        since = time.monotonic()
        while not self.has_caught_up() or (self.pending() and time.monotonic() - since < patience):
            if not self.has_caught_up():
                since = time.monotonic()
            yield

    def evict(self, pod):
        eviction = resource("policy/v1", "Eviction", pod["metadata"]["name"])
        with contextlib.suppress(ApiError):  # A budget refuses it.
            self.plane.api("POST", f"{pod_path(pod)}/eviction", eviction)
            return True
        return False

    def drain(self, names):
        for name in names:
            self.plane.api("PATCH", f"/api/v1/nodes/{name}", {"spec": {"unschedulable": True}})
        # The scheduler must have seen the cordon before it sees a replacement.
        until = time.monotonic() + 0.5
        while time.monotonic() < until:
            yield
        refusals = 0
        while left := [pod for pod in self.pods if pod["spec"].get("nodeName") in names]:
            refusals = 0 if [pod for pod in left if self.evict(pod)] else refusals + 1
            if refusals == 2:
                self.stopped_at = left[0]["spec"]["nodeName"]
                return
            yield from self.rest(RETRY_SECONDS if refusals else 0)
        yield from self.rest()
        self.ran_short |= self.pending()
        for name in names:
            self.plane.api("DELETE", f"/api/v1/nodes/{name}")

    def run(self):
        if self.surge is None:
            yield from self.drain(self.drained)
            return
        spare = [node(f"{name}-new", self.pool) for name in self.nodes]
        for _ in range(self.surge):
            self.plane.api("POST", "/api/v1/nodes", spare.pop(0))
        for name in self.nodes:
            yield from self.drain([name])
            if self.stopped_at:
                return
            if spare:
                self.plane.api("POST", "/api/v1/nodes", spare.pop(0))
            yield from self.rest(patience=15)


def run_side_by_side(plane, runs):
    deadline = time.monotonic() + 300
    while runs:
        assert time.monotonic() < deadline, [trial.pool for trial in runs]
        pods = plane.api("GET", "/api/v1/pods")["items"]
        budgets = plane.api("GET", "/apis/policy/v1/poddisruptionbudgets")["items"]
        for pod in pods:
            tend(plane, pod)
        for trial, run in list(runs.items()):
            trial.look(pods, budgets)
            if next(run, "done") == "done":
                del runs[trial]
        time.sleep(0.2)


def start(plane, trials, tmp_path):
    """Creates each trial's objects, waits until they are at rest, and takes the snapshot."""
    objects = sorted((one for trial in trials for one in trial.objects), key=lambda one: one["kind"] != "Node")
    plane.run("create", "-f-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    run_side_by_side(plane, {trial: trial.rest(patience=300) for trial in trials})
    kinds = "nodes,pods,deployments,replicasets,poddisruptionbudgets"
    (tmp_path / "cluster.json").write_text(plane.run("get", kinds, "-A", "-o", "json"))


def what_if(afflint, trial, tmp_path):
    command = [afflint, "what-if", *trial.arguments(), "--nodes", "cluster.json", "--format", "json"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)


def test_drains_and_rolls_end_as_predicted(plane, afflint, tmp_path):
    trials = [Trial(plane, seed) for seed in SEEDS]
    start(plane, trials, tmp_path)
    reports = [what_if(afflint, trial, tmp_path) for trial in trials]
    run_side_by_side(plane, {trial: trial.run() for trial in trials})

    outcomes = Counter()
    for trial, report in zip(trials, reports, strict=True):
        findings = [it for it in report["findings"] if it["rule"] != "rollout-deadlock"]
        blocking = {it["severity"] for it in findings if it["rule"] == "blocked-eviction"}
        told = (trial.arguments(), trial.stopped_at, [it["message"] for it in findings])
        assert bool(findings) == bool(trial.stopped_at or trial.ran_short), told
        assert trial.stopped_at or "error" not in blocking, told
        assert blocking or not trial.stopped_at, told
        if "error" in blocking and trial.surge is not None and report["whatIf"]["roll"]["stop"]["certain"]:
            assert report["whatIf"]["roll"]["stop"]["node"] == trial.stopped_at, told
        outcomes[trial.arguments()[0], max(blocking, key=len, default="short" if findings else "sound")] += 1
    assert all(outcomes[flag, outcome] for flag in ("--drain", "--roll") for outcome in ("error", "sound")), outcomes
