"""How many pods a second the real control plane binds, on the benchmark's nodes."""

from __future__ import annotations

import json
import re
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from control_plane import ControlPlane

QUIET_SECONDS = 10
TEAMS = 10  # About 2,000 pods: enough for a steady rate.
BINDINGS = re.compile(r'^apiserver_request_total\{code="201".*subresource="binding".*\} (\d+)$', re.MULTILINE)


def pods_a_second(data: Path) -> float:
    teams = sorted((data / "k8s").iterdir())[:TEAMS]
    with ControlPlane() as plane:
        for node in json.loads((data / "nodes.json").read_text())["items"]:
            plane.api("POST", "/api/v1/nodes", node)
        for team in teams:
            plane.api("POST", "/api/v1/namespaces", {"metadata": {"name": team.name}})
        start = time.monotonic()
        plane.run("create", *(f"--filename={team}" for team in teams))
        bound, finished = 0, time.monotonic()
        while time.monotonic() - finished < QUIET_SECONDS:
            latest = sum(map(int, BINDINGS.findall(plane.api("GET", "/metrics")["text"])))
            if latest != bound:
                bound, finished = latest, time.monotonic()
            time.sleep(1)
    return bound / (finished - start)
