"""Seeded sets of workloads on small clusters, close to the edge of what fits."""

from __future__ import annotations

from random import Random

from control_plane import Json
from random_cases import HOST, REQUIRED, ZONE, Cases

TAINT = {"key": "reserved", "value": "true", "effect": "NoSchedule"}


class WorkloadSet:
    """Nodes, pods of other owners that run on them, and workloads to apply.

    Two seeds in three give a few hard constraints on little room; the third mixes every field that the scheduler reads.
    """

    def __init__(self, seed: int) -> None:
        self._rng = rng = Random(seed)
        self._apps = [f"app-{index}" for index in range(rng.randint(2, 4))]
        if seed % 3:
            self.nodes = [self._node(f"n{index}") for index in range(rng.randint(3, 6))]
            pods = [self._pod(app) for app in self._apps]
        else:
            cases = Cases(seed)
            self.nodes = cases.cluster()
            pods = [cases.pod(app) for app in self._apps]
        self.running = [self._running(index) for index in range(rng.randint(1, 3))]
        self.workloads = [self._workload(pod) for pod in pods]

    def _chance(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _node(self, name: str) -> Json:
        rng = self._rng
        labels = {HOST: name, "pool": rng.choice(["general", "general", "batch"])}
        if self._chance(0.95):
            labels[ZONE] = rng.choice("abc")
        room = {"cpu": rng.choice(["3", "4", "6"]), "memory": "16Gi", "pods": rng.choice(["4", "110", "110"])}
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": labels},
            "spec": {"taints": [TAINT]} if self._chance(0.15) else {},
            "status": {"capacity": room, "allocatable": room},
        }

    def _running(self, index: int) -> Json:
        """The first is in kube-system, which shows that a snapshot lists every pod."""
        metadata = {
            "name": f"other-{index}",
            "namespace": "default" if index else "kube-system",
            "labels": {"tier": self._rng.choice(["front", "back"])},
        }
        spec = {"nodeName": self._rng.choice(self.nodes)["metadata"]["name"], "containers": [self._container()]}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    def _container(self) -> Json:
        requests = {"cpu": self._rng.choice(["100m", "500m", "1", "1", "1500m"])}
        container: Json = {"name": "main", "image": "example.com/app:1", "resources": {"requests": requests}}
        if self._chance(0.12):
            container["ports"] = [{"containerPort": 80, "hostPort": 80}]
        return container

    def _pod(self, app: str) -> Json:
        rng = self._rng
        spec: Json = {"containers": [self._container()]}
        if self._chance(0.2):
            spec["nodeSelector"] = {"pool": rng.choice(self.nodes)["metadata"]["labels"]["pool"]}
        if self._chance(0.35):
            spec["tolerations"] = [TAINT]
        for field, probability, own in (("podAffinity", 0.2, 0.1), ("podAntiAffinity", 0.35, 0.6)):
            if self._chance(probability):
                spec.setdefault("affinity", {})[field] = {REQUIRED: [self._term(app, own)]}
        if self._chance(0.35):
            spread = {"maxSkew": rng.choice([1, 1, 2]), "whenUnsatisfiable": "DoNotSchedule", **self._term(app, 0.8)}
            for field, value in (("minDomains", 3), ("nodeTaintsPolicy", "Honor"), ("nodeAffinityPolicy", "Ignore")):
                if self._chance(0.2):
                    spread[field] = value
            spec["topologySpreadConstraints"] = [spread]
        labels = {"app": app, "tier": rng.choice(["front", "back"])}
        return {"metadata": {"name": app, "namespace": "default", "labels": labels}, "spec": spec}

    def _term(self, app: str, own: float) -> Json:
        rng = self._rng
        term: Json = {"topologyKey": rng.choice([HOST, HOST, ZONE])}
        if self._chance(own):
            labels = {"app": app}
            if self._chance(0.2):
                term["matchLabelKeys"] = ["pod-template-hash"]
        else:
            labels = rng.choice([{"app": rng.choice(self._apps)}, {"tier": rng.choice(["front", "back"])}])
        return {**term, "labelSelector": {"matchLabels": labels}}

    def _workload(self, pod: Json) -> Json:
        rng = self._rng
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        kind = rng.choice(["Deployment"] * 5 + ["StatefulSet"] * 2 + ["DaemonSet"])
        surge, unavailable = rng.choice([(1, 0), (0, 1)])
        strategy = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
        replicas = rng.choice([1, 1, 2, 2, 3, 3, 4, 5])
        specs: dict[str, Json] = {
            "Deployment": {"replicas": replicas, "strategy": strategy if self._chance(0.4) else {}},
            "StatefulSet": {"replicas": replicas, "podManagementPolicy": "Parallel"},
            "DaemonSet": {"updateStrategy": strategy},
        }
        template = {"metadata": {"labels": {**pod["metadata"]["labels"], "owner": name}}, "spec": pod["spec"]}
        return {
            "apiVersion": "apps/v1",
            "kind": kind,
            "metadata": {"name": name, "namespace": namespace},
            "spec": {**specs[kind], "selector": {"matchLabels": {"owner": name}}, "template": template},
        }
