"""The demo's faults are real: a control plane strands what afflint calls an error, and runs the rest."""

import json
import shutil
import subprocess

from record_scenarios import record


def test_the_control_plane_fails_exactly_the_workloads_with_errors(afflint, plane, root, tmp_path):
    demo = shutil.copytree(root / "testdata" / "demo", tmp_path / "demo")
    plane.run("apply", "-f", str(demo / "k8s" / "namespaces.yaml"))
    real = record(plane, demo)
    failing = {name for name, it in real.items() if it["placed"] < it["replicas"] or it.get("rollout") == "stuck"}
    assert len(failing) == 4

    for snapshot in ("nodes.json", "deployed.json"):
        command = [afflint, "k8s", "--nodes", snapshot, "--format", "json"]
        report = json.loads(subprocess.run(command, cwd=demo, capture_output=True, check=False).stdout)
        assert {finding["workload"] for finding in report["findings"] if finding["severity"] == "error"} == failing
        assert {it["id"]: it["placed"] for it in report["workloads"]} == {name: real[name]["placed"] for name in real}
