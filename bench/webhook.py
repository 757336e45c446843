#!/usr/bin/env python3
"""The webhook's benchmark, all on loopback. Run `source .ci/tools` first. Exits 1 if a target is missed.

load:        200 clients against 5,000 nodes and 100,000 pods, with every answer checked.
api-server:  a dry-run create through a real API server, with the webhook and without.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "e2e"))

import generate  # noqa: E402
from admission import Webhook  # noqa: E402
from control_plane import ApiError, ControlPlane, Json, free_port, wait_for  # noqa: E402
from objects import deployment, near, pod_spec  # noqa: E402

CLIENTS = 200
MOST_SLOWDOWN = 1.5
# The least that any webhook costs.
UNREAD = "one request that is admitted unread"
STRANDED = deployment("stranded", pod_spec("batch"))
SPREAD = {
    "maxSkew": 1, "topologyKey": generate.ZONE, "whenUnsatisfiable": "DoNotSchedule",
    "labelSelector": {"matchLabels": {"app": "spread"}},
}
FITTING = [
    deployment("plain", pod_spec("general"), 3),
    deployment("apart", pod_spec("general", affinity=near("apart", "podAntiAffinity")), 5),
    deployment("spread", pod_spec("general", topologySpreadConstraints=[SPREAD]), 6),
]


def cluster(nodes: int, pods: int) -> list[Json]:
    rng = Random(0)
    running = [generate.running_pod(index, nodes) for index in range(pods)]
    return [generate.node(index, rng) for index in range(nodes)] + running


def resident_mebibytes(process: subprocess.Popen[bytes]) -> int:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) >> 10


@contextmanager
def serving(binary: Path, folder: Path, port: int) -> Iterator[subprocess.Popen[bytes]]:
    generate.write_list(folder / "cluster.json", cluster(5_000, 100_000))
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*certify.split(), "-keyout", "key", "-out", "crt"], cwd=folder, check=True, capture_output=True)
    arguments = f"webhook --listen 127.0.0.1:{port} --tls-cert crt --tls-key key --mode enforce --nodes cluster.json"
    command = [str(binary), *arguments.split()]
    with open(folder / "log", "wb") as log, subprocess.Popen(command, cwd=folder, stderr=log) as process:
        try:
            wait_for(lambda: "listening" in (folder / "log").read_text(), "the webhook did not start")
            yield process
        finally:
            process.terminate()


def http_request(manifest: Json) -> bytes:
    request = {"uid": "bench", "operation": "CREATE", "namespace": "team-001", "object": manifest}
    body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
    return f"POST /validate?timeout=3s HTTP/1.1\r\nHost: bench\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


async def client(port: int, trust: ssl.SSLContext, until: float) -> list[tuple[float, bool]]:
    """The time of each request, and whether its answer was right. An unchecked admission is wrong."""
    cases = [*((http_request(one), True) for one in FITTING), (http_request(STRANDED), False)]
    reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=trust)
    results: list[tuple[float, bool]] = []
    while (start := time.perf_counter()) < until:
        request, allowed = cases[len(results) % len(cases)]
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
        response = json.loads(body)["response"] if head.startswith(b"HTTP/1.1 200") else {}
        results.append((time.perf_counter() - start, response.get("allowed") is allowed and "warnings" not in response))
    writer.close()
    return results


async def clients(count: int, port: int, trust: ssl.SSLContext, seconds: float) -> list[tuple[float, bool]]:
    until = time.perf_counter() + seconds
    each = await asyncio.wait_for(asyncio.gather(*(client(port, trust, until) for _ in range(count))), seconds + 30)
    return [result for results in each for result in results]


def load(binary: Path, seconds: float) -> bool:
    port, failed = free_port(), 0
    with tempfile.TemporaryDirectory() as folder, serving(binary, Path(folder), port) as process:
        trust = ssl.create_default_context(cafile=Path(folder) / "crt")
        for count in (1, CLIENTS):
            results = asyncio.run(clients(count, port, trust, seconds))
            percentiles = statistics.quantiles((duration * 1000 for duration, _ in results), n=100)
            failed += (wrong := sum(not right for _, right in results))
            print(
                f"{count:3} at once: {len(results) / seconds:5.0f} reviews/s, median {percentiles[49]:.1f} ms, "
                f"p99 {percentiles[98]:.1f} ms, {wrong} of {len(results)} failed, {resident_mebibytes(process)} MiB"
            )
    return failed == 0


def dry_run(plane: ControlPlane, manifest: Json, user: str = "") -> float:
    start = time.perf_counter()
    plane.api("POST", "/apis/apps/v1/namespaces/default/deployments?dryRun=All", manifest, user)
    return time.perf_counter() - start


def kubectl_dry_run(plane: ControlPlane, manifest: Json) -> float:
    start = time.perf_counter()
    plane.run("create", "--dry-run=server", "-f-", stdin=json.dumps(manifest))
    return time.perf_counter() - start


def is_guarded(plane: ControlPlane) -> bool:
    try:
        dry_run(plane, STRANDED)
    except ApiError as error:
        return "missing-toleration" in str(error)
    return False


def populate(plane: ControlPlane, nodes: int, pods: int) -> None:
    objects = cluster(nodes, pods)
    for namespace in {one["metadata"]["namespace"] for one in objects[nodes:]}:
        plane.api("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
    for one in objects:
        path = "nodes" if one["kind"] == "Node" else f"namespaces/{one['metadata']['namespace']}/pods"
        plane.api("POST", f"/api/v1/{path}", one)


def through_api_server(binary: Path, nodes: int, pods: int) -> bool:
    def sample(times: dict[str, list[float]]) -> None:
        for manifest in FITTING * 50:
            times["one request"].append(dry_run(plane, manifest))
            times[UNREAD].append(dry_run(plane, manifest, user="system:kube-controller-manager"))
        times["kubectl"] += [kubectl_dry_run(plane, manifest) for manifest in FITTING * 4]

    guarded: dict[str, list[float]] = defaultdict(list)
    bare: dict[str, list[float]] = defaultdict(list)
    with ControlPlane(controllers=False) as plane:
        plane.stop("kube-scheduler")
        populate(plane, nodes, pods)
        with Webhook(plane, binary, "mode=enforce", "webhook.failurePolicy=Fail") as webhook:
            # In turns, so that a change in the machine's load falls on both.
            for _ in range(5):
                webhook.register()
                wait_for(lambda: is_guarded(plane), "the webhook was not called")
                sample(guarded)
                webhook.unregister()
                wait_for(lambda: not is_guarded(plane), "the webhook was still called")
                sample(bare)
            memory = resident_mebibytes(webhook.process)
    print(f"dry-run create, watching {nodes} nodes and {pods} pods in {memory} MiB (target: {MOST_SLOWDOWN} times)")
    met = True
    for way in guarded:
        with_it, without = (statistics.median(times[way]) * 1000 for times in (guarded, bare))
        print(f"  {way}: {with_it:.2f} ms with the webhook, {without:.2f} ms without: {with_it / without:.2f} times")
        met &= way == UNREAD or with_it <= MOST_SLOWDOWN * without
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--afflint", type=Path, help="the binary (default: a release build of this checkout)")
    parser.add_argument("--only", choices=["load", "api-server"])
    parser.add_argument("--seconds", type=float, default=10, help="the length of each load run")
    parser.add_argument("--nodes", type=int, default=500, help="nodes to create in the API server")
    parser.add_argument("--pods", type=int, default=2_000, help="pods to create in the API server")
    arguments = parser.parse_args()
    if not arguments.afflint:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    binary = (arguments.afflint or ROOT / "target" / "release" / "afflint").resolve()
    held = arguments.only == "api-server" or load(binary, arguments.seconds)
    quick = arguments.only == "load" or through_api_server(binary, arguments.nodes, arguments.pods)
    return 0 if held and quick else 1


if __name__ == "__main__":
    sys.exit(main())
