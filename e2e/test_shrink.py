"""Seeded answers of `what-if --shrink` and `--replace`, held against real evictions and a real update afterwards."""

import time
from random import Random

from objects import deployment, near, node, pod_spec, resource
from test_drains import BUDGETS, Trial, run_side_by_side, start, what_if

SEEDS = range(20)
INSTANCE_TYPE = "m6i.2xlarge"
ITS_ROOM = {"cpu": "7910m", "memory": "30Gi", "pods": "58"}


class Resize(Trial):
    def __init__(self, plane, seed):
        rng = Random(seed)
        self.plane, self.pool, self.replaces = plane, f"r{seed}", seed % 4 == 3
        self.nodes = [f"{self.pool}-{letter}" for letter in "abcde"]
        self.objects = [node(name, self.pool) for name in self.nodes]
        self.replicas = {}
        for kind, cpu, replicas in [("large", "1200m", [1, 3, 5]), ("small", "300m", [2, 4]), ("apart", "10m", [1, 2])]:
            app = f"{self.pool}-{kind}"
            self.replicas[app] = rng.choice(replicas)
            rules = {"affinity": near(app, "podAntiAffinity")} if kind == "apart" else {}
            self.objects.append(deployment(app, pod_spec(self.pool, cpu, **rules), self.replicas[app]))
            if budget := rng.choice(BUDGETS):
                spec = {"selector": {"matchLabels": {"app": app}}, **budget}
                self.objects.append(resource("policy/v1", "PodDisruptionBudget", app, spec=spec))
        self.pods, self.budgets = [], []
        self.stopped_at, self.ran_short, self.hung = None, False, []

    def arguments(self):
        if self.replaces:
            return ["--replace", f"pool={self.pool}", "--instance-type", INSTANCE_TYPE]
        return ["--shrink", f"pool={self.pool}"]

    def follow(self, answer):
        if answer["needed"] is None:
            yield from self.drain(self.nodes)
            return
        for added in answer["added"]:
            new = node(f"{self.pool}-{added['name']}", self.pool)
            self.plane.api("POST", "/api/v1/nodes", {**new, "status": {"capacity": ITS_ROOM}})
        for name in self.nodes if self.replaces else []:
            self.plane.api("PATCH", f"/api/v1/nodes/{name}", {"spec": {"unschedulable": True}})
        for name in answer["drained"]:
            yield from self.drain([name])
            if self.stopped_at:
                return
        for app in self.replicas:
            yield from self.update(app)

    def update(self, app):
        patch = {"spec": {"template": {"metadata": {"labels": {"updated": "yes"}}}}}
        self.plane.api("PATCH", f"/apis/apps/v1/namespaces/default/deployments/{app}", patch)
        deadline = time.monotonic() + 90
        while time.monotonic() < deadline:
            yield
            own = [pod["metadata"]["labels"] for pod in self.pods if pod["metadata"]["labels"]["app"] == app]
            if self.has_caught_up() and not self.pending() and all("updated" in labels for labels in own):
                return
        self.hung.append(app)


def test_every_answer_can_be_followed(plane, afflint, tmp_path):
    trials = [Resize(plane, seed) for seed in SEEDS]
    start(plane, trials, tmp_path)
    answers = {trial: what_if(afflint, trial, tmp_path)["whatIf"]["resize"] for trial in trials}
    run_side_by_side(plane, {trial: trial.follow(answer) for trial, answer in answers.items()})

    for trial, answer in answers.items():
        if answer["needed"] is None:
            assert trial.stopped_at, (trial.pool, answer)
        else:
            assert (trial.stopped_at, trial.ran_short, trial.hung) == (None, False, []), (trial.pool, answer)
    followed = [answer for answer in answers.values() if answer["drained"]]
    assert len(followed) >= 15 and any(answer["added"] for answer in followed), answers
