#!/usr/bin/env python3
"""Offer random sets of workloads to afflint and to a real control plane: differential.py BINARY FIRST_SEED END_SEED

Two things must hold: what afflint calls an error does not fully schedule or roll, and kube-scheduler accepts each
placement that afflint reports, pod by pod. The files of a set that breaks either are kept.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
import uuid
from collections import Counter
from pathlib import Path

from control_plane import STEERED, ControlPlane, Json, wait_for
from kubelets import clear, outcome, rolled_out, settle
from random_cases import HOST, NAMESPACES, PREFERRED, REQUIRED
from random_workloads import WorkloadSet
from record_placements import offer, pods_path
from record_scenarios import workloads

# These errors may be about several workloads together, of which the scheduler chooses the loser.
CONTESTS = {"insufficient-resources", "host-port-conflict", "unsatisfiable-anti-affinity", "unsatisfiable-spread"}


class Trial:
    """One set of workloads. `run` leaves its tallies in `counts`, and what must never happen in `faults`."""

    def __init__(self, plane: ControlPlane, binary: Path, seed: int, folder: Path) -> None:
        self.plane, self.binary, self.folder = plane, binary, folder
        self.set = WorkloadSet(seed)
        self.counts: Counter[str] = Counter(sets=1, workloads=len(self.set.workloads))
        self.faults: list[str] = []

    def run(self) -> None:
        manifests = self.folder / "k8s"
        manifests.mkdir(parents=True)
        for workload in self.set.workloads:
            (manifests / f"{workload['metadata']['name']}.json").write_text(json.dumps(workload, indent=1))
        self._reset()
        self._snapshot("nodes.json")
        self.plane.run("apply", "-f", str(manifests))
        settle(self.plane)
        self._snapshot("deployed.json")
        real = {name: outcome(workload) for name, workload in workloads(self.plane, manifests).items()}
        pods = self.plane.api("GET", "/api/v1/pods?labelSelector=owner")["items"]

        report = self._afflint("check", "nodes.json")
        errors = _errors(report) + _errors(self._afflint("check", "deployed.json"))
        self._tally(report, real)
        if not _short(real):
            self._check_rollout(errors, report, real)
        self._check_errors(errors, real)
        self._reset()
        self._replay(self._afflint("explain", "nodes.json")["workloads"], pods)

    def _afflint(self, command: str, snapshot: str) -> Json:
        arguments = [str(self.binary), command, "k8s", "--nodes", snapshot, "--format", "json"]
        result = subprocess.run(arguments, cwd=self.folder, capture_output=True, text=True, check=False)
        if result.returncode not in (0, 1):
            raise RuntimeError(f"{self.folder}: {result.stderr}")
        report: Json = json.loads(result.stdout)
        return report

    def _snapshot(self, name: str) -> None:
        (self.folder / name).write_text(self.plane.run("get", "nodes,pods,namespaces", "-A", "-o", "json"))

    def _reset(self) -> None:
        """Leave only the set's nodes and running pods. The scheduler knows them once it has seen a later node."""
        clear(self.plane)
        for pod in self.set.running:
            self.plane.api("POST", pods_path(pod), pod)
        last = {"metadata": {"name": "last", "labels": {HOST: self.folder.name}}}
        for node in self.set.nodes:
            self.plane.api("POST", "/api/v1/nodes", node)
        self.plane.api("POST", "/api/v1/nodes", last)
        self._await_refusal(f"0/{len(self.set.nodes) + 1} nodes", "Too many pods")
        self.plane.api("DELETE", "/api/v1/nodes/last")
        self._await_refusal(f"0/{len(self.set.nodes)} nodes")

    def _await_refusal(self, *phrases: str) -> None:
        spec = {"nodeSelector": {HOST: self.folder.name}, "containers": [{"name": "main", "image": "probe"}]}

        def refused() -> bool:
            probe = {"metadata": {"name": f"probe-{uuid.uuid4()}", "namespace": "default"}, "spec": spec}
            message = offer(self.plane, probe)["status"]["conditions"][0]["message"]
            return all(phrase in message for phrase in phrases)

        wait_for(refused, "the scheduler did not learn of the nodes")

    def _check_errors(self, errors: list[Json], real: Json) -> None:
        if _disproved(errors, real) and any(name.startswith("DaemonSet/") for name in _short(real)):
            # A workload took the room of a DaemonSet, which afflint serves first. It must fail in that order.
            real = self._apply_daemon_sets_first()
        self.faults += [f"false {error['rule']}: {error['message']}" for error in _disproved(errors, real)]

    def _apply_daemon_sets_first(self) -> Json:
        self._reset()
        for wave in (True, False):
            for workload in self.set.workloads:
                if (workload["kind"] == "DaemonSet") == wave:
                    self.plane.run("apply", "-f-", stdin=json.dumps(workload))
            settle(self.plane)
        return {name: outcome(workload) for name, workload in workloads(self.plane, self.folder / "k8s").items()}

    def _tally(self, report: Json, real: Json) -> None:
        simulated = {workload["id"]: workload for workload in report["workloads"]}
        if {name: it["replicas"] for name, it in simulated.items()} != {name: real[name]["replicas"] for name in real}:
            self.faults.append(f"the controllers want other numbers of replicas: {real}")
        errors = [error for error in _errors(report) if error["rule"] != "rollout-deadlock"]
        self.counts["errors that a replica cannot run"] += len(errors)
        ours = "an error" if errors else "a warning" if _short(simulated) else "all placed"
        self.counts[f"sets with {ours}; the scheduler {'strands a pod' if _short(real) else 'places all'}"] += 1

    def _check_rollout(self, errors: list[Json], report: Json, real: Json) -> None:
        """Only one update is tried, as one that hangs changes the room for the next."""
        doomed = [error["workload"] for error in errors if error["rule"] == "rollout-deadlock"]
        others = [name for name in real if not name.startswith("StatefulSet/") and real[name]["replicas"]]
        for name in (doomed + others)[:1]:
            kind, namespace, short_name = name.split("/")
            self.plane.run("rollout", "restart", f"{kind}/{short_name}", "-n", namespace)
            settle(self.plane)
            finished = rolled_out(workloads(self.plane, self.folder / "k8s")[name])
            if doomed and finished:
                self.faults.append(f"false rollout-deadlock: {name}")
            warned = any(it["rule"] == "rollout-deadlock" and it["workload"] == name for it in report["findings"])
            ours = "an error" if doomed else "a warning" if warned else "no finding"
            self.counts[f"updates with {ours}; it {'finishes' if finished else 'hangs'}"] += 1

    def _replay(self, explained: list[Json], pods: list[Json]) -> None:
        turns = sorted((it["turn"], it["node"], owner["id"]) for owner in explained for it in owner["placements"])
        if len(turns) != sum(workload["placed"] for workload in explained):
            self.faults.append("`placed` is not the number of placements")
        for turn, node, name in turns:
            kind, _, owner = name.split("/")
            own = [pod for pod in pods if pod["metadata"]["labels"]["owner"] == owner]
            pod = next((pod for pod in own if kind != "DaemonSet" or _daemon_node(pod) == node), None)
            if not pod or offer(self.plane, _steered(pod, f"turn-{turn}", node))["spec"].get("nodeName") != node:
                self.faults.append(f"turn {turn}: kube-scheduler refuses {name} on {node}")
                return
            self.counts["placements accepted by the scheduler"] += 1


def _errors(report: Json) -> list[Json]:
    return [finding for finding in report["findings"] if finding["severity"] == "error"]


def _disproved(errors: list[Json], real: Json) -> list[Json]:
    def is_true(rule: str, name: str) -> bool:
        return name in _short(real) or real[name]["replicas"] == 0 or (rule in CONTESTS and bool(_short(real)))

    return [it for it in errors if it["rule"] != "rollout-deadlock" and not is_true(it["rule"], it["workload"])]


def _short(outcomes: Json) -> list[str]:
    return [name for name, it in outcomes.items() if it["placed"] < it["replicas"]]


def _daemon_node(pod: Json) -> str:
    (term,) = pod["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    return str(term["matchFields"][0]["values"][0])


def _steered(pod: Json, name: str, node: str) -> Json:
    """A copy of a controller's pod that faces the same filters, and prefers one node."""

    def without_label_keys(fields: Json) -> Json:
        # The API server has merged these into the selectors, and refuses to do so twice.
        return {key: value for key, value in fields.items() if key not in ("matchLabelKeys", "mismatchLabelKeys")}

    spec = json.loads(json.dumps(pod["spec"]), object_hook=without_label_keys)
    spec.pop("nodeName", None)
    spec["schedulerName"] = STEERED
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [node]}]}
    spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})[PREFERRED] = [{"weight": 1, "preference": term}]
    metadata = {"name": name, "namespace": pod["metadata"]["namespace"], "labels": pod["metadata"]["labels"]}
    return {"metadata": metadata, "spec": spec}


def compare(plane: ControlPlane, binary: Path, seeds: range, keep: Path) -> tuple[Counter[str], list[str]]:
    """The tallies and the faults of all sets. Those with a fault stay in `keep`."""
    for name, labels in NAMESPACES.items():
        if name != "default":
            plane.api("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
    counts: Counter[str] = Counter()
    faults = []
    for seed in seeds:
        trial = Trial(plane, binary, seed, keep / f"seed-{seed}")
        trial.run()
        counts.update(trial.counts)
        for fault in trial.faults:
            faults.append(f"{trial.folder}: {fault}")
            print(faults[-1], flush=True)
        if not trial.faults:
            shutil.rmtree(trial.folder)
    return counts, faults


def main(binary: Path, seeds: range) -> int:
    with ControlPlane() as plane:
        counts, faults = compare(plane, binary, seeds, Path(tempfile.mkdtemp(prefix="differential-")))
    for what, count in sorted(counts.items()):
        print(f"{count:6} {what}")
    print(f"{len(faults):6} faults")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), range(int(sys.argv[2]), int(sys.argv[3]))))
