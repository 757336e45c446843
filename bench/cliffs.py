"""Inputs that would be slow for a tool that compares everything with everything. Each grows in step with `size`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from random import Random

import generate
import yaml
from generate import HOST, ZONE, Json

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


@dataclass(frozen=True)
class Cliff:
    name: str
    size: int
    manifests: Callable[[int], Iterable[str]]
    nodes_each: float
    all_fail: bool = False

    def write(self, folder: Path, size: int) -> None:
        """Writes k8s/all.yaml and nodes.json, whose nodes are lean and untainted."""
        (folder / "k8s").mkdir(parents=True, exist_ok=True)
        (folder / "k8s" / "all.yaml").write_text("".join(f"---\n{text}" for text in self.manifests(size)))
        nodes = [generate.node(index, Random(0)) for index in range(int(size * self.nodes_each))]
        for node in nodes:
            node["spec"], node["status"]["images"] = {}, []
        (folder / "nodes.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": nodes}))


def deployment(name: str, replicas: int, constraints: Json) -> str:
    container = {"name": "main", "image": "example.com/app:1", "resources": {"requests": {"cpu": "100m"}}}
    labels = {"app": name, "tier": "web"}
    template = {"metadata": {"labels": labels}, "spec": {**constraints, "containers": [container]}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return yaml.safe_dump({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})


def term(key: str, **labels: str) -> Json:
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}}


def zone_spread(**labels: str) -> Json:
    return {"topologySpreadConstraints": [{"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **term(ZONE, **labels)}]}


def one_large_workload(size: int) -> Iterable[str]:
    apart = {"affinity": {"podAntiAffinity": {REQUIRED: [term(HOST, app="web")]}}}
    yield deployment("web", size, {**apart, **zone_spread(app="web")})


def all_failing(size: int) -> Iterable[str]:
    for index in range(size):
        faults: list[Json] = [
            {"nodeSelector": {"pool": f"genral-{index}"}},
            {"nodeSelector": {HOST: f"node-{index:05}x"}},
            {"affinity": {"podAntiAffinity": {REQUIRED: [term(ZONE, app=f"app-{index}")]}}},
        ]
        yield deployment(f"app-{index}", 4, faults[index % len(faults)])


def affinity_chain(size: int) -> Iterable[str]:
    """Each follows the next, so the order of the file is the worst."""
    for index in range(size):
        follows = {"affinity": {"podAffinity": {REQUIRED: [term(ZONE, app=f"app-{index + 1}")]}}}
        yield deployment(f"app-{index}", 2, follows if index + 1 < size else {})


def shared_label(size: int) -> Iterable[str]:
    preference = {"weight": 100, "podAffinityTerm": term(HOST, tier="web")}
    apart = {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}}}
    for index in range(size):
        yield deployment(f"app-{index}", 3, {**apart, **zone_spread(tier="web")})


def helm_output(size: int) -> Iterable[str]:
    """5 KB a workload, most of it a ConfigMap."""
    dashboard = "".join(f'    {{"panel": {line}, "expr": "rate(requests_total[5m])"}}\n' for line in range(82))
    for index in range(size):
        yield f"# Source: platform/templates/deployment.yaml\n{deployment(f'app-{index}', 2, {})}"
        yield (
            "# Source: platform/templates/dashboard.yaml\n"
            f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app-{index}\ndata:\n  dashboard: |\n{dashboard}"
        )


CLIFFS = [
    Cliff("replicas apart by host and spread by zone", 5000, one_large_workload, nodes_each=1),
    Cliff("workloads that all fail", 10_000, all_failing, nodes_each=0.5, all_fail=True),
    Cliff("affinities in a chain", 1000, affinity_chain, nodes_each=1),
    Cliff("workloads that share a namespace and a label", 10_000, shared_label, nodes_each=0.5),
    Cliff("workloads in one Helm output, 5 KB each", 10_000, helm_output, nodes_each=0.5),
]
