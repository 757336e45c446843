#!/usr/bin/env python3
"""Apply scenarios to a real control plane and record the outcome: record_scenarios.py DIR...

Fills `recorded` in each DIR/expected.json and writes DIR/deployed.json, the cluster after the apply.
A scenario marked `notRecorded` depends on a part that does not run here, and is left alone.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

from control_plane import ControlPlane, Json
from kubelets import clear, outcome, rolled_out, settle

WORKLOADS = {"Deployment", "StatefulSet", "DaemonSet", "Job", "Pod"}
CLUSTER = "nodes,pods,namespaces,pv,pvc,storageclasses,runtimeclasses,priorityclasses,limitranges"


def workloads(plane: ControlPlane, source: Path) -> dict[str, Json]:
    found = json.loads(plane.run("get", "-R", "-f", str(source), "-o", "json"))
    return {
        f"{item['kind']}/{item['metadata']['namespace']}/{item['metadata']['name']}": item
        for item in found.get("items", [found])
        if item["kind"] in WORKLOADS
    }


def record(plane: ControlPlane, scenario: Path) -> Json:
    source = scenario / "k8s"
    plane.run("apply", "-f", str(scenario / "nodes.json"))
    settle(plane)
    plane.run("apply", "-R", "-f", str(source))
    settle(plane)
    recorded = {name: outcome(workload) for name, workload in workloads(plane, source).items()}
    deployed = json.loads(plane.run("get", CLUSTER, "-A", "-o", "json"))
    (scenario / "deployed.json").write_text(json.dumps(deployed, separators=(",", ":")) + "\n")
    for name, result in recorded.items():
        kind, namespace, short_name = name.split("/")
        if kind in ("Deployment", "DaemonSet") and result["placed"] == result["replicas"] > 0:
            plane.run("rollout", "restart", f"{kind}/{short_name}", "-n", namespace)
            settle(plane)
            result["rollout"] = "completes" if rolled_out(workloads(plane, source)[name]) else "stuck"
    return recorded


def main(scenarios: list[Path]) -> None:
    with ControlPlane() as plane:
        for scenario in scenarios:
            path = scenario / "expected.json"
            expected = json.loads(path.read_text())
            if "notRecorded" not in expected:
                expected["recorded"] = record(plane, scenario)
                path.write_text(json.dumps(expected, indent=2) + "\n")
                print(scenario.name, expected["worst"], expected["recorded"], flush=True)
                clear(plane)


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
