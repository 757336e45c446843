#!/usr/bin/env python3
"""The webhook's benchmark, all on loopback. Run `source .ci/tools` first. Exits 1 if a target is missed.

load:        200 clients, with every answer checked, while it watches a mock API server with 5,000 nodes, 100,000 pods,
             10,000 Deployments and 120,000 ReplicaSets. Then its watches break, and then they expire. Needs Linux.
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
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "e2e"))

import generate  # noqa: E402
from admission import Webhook  # noqa: E402
from control_plane import ApiError, ControlPlane, Json, free_port, wait_for  # noqa: E402
from mock_api_server import MockApiServer  # noqa: E402
from objects import deployment, near, pod_spec  # noqa: E402

MOST_SLOWDOWN = 1.5
MOST_MEBIBYTES = 256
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

# The time of each request, and whether its answer was right. An unchecked admission is wrong.
Results = list[tuple[float, bool]]


def cluster(nodes: int, pods: int) -> list[Json]:
    rng = Random(0)
    running = [generate.running_pod(index, nodes) for index in range(pods)]
    return [generate.node(index, rng) for index in range(nodes)] + running


def peak_mebibytes(process: subprocess.Popen[bytes]) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) >> 10


@contextmanager
def serving(binary: Path, folder: Path, port: int, api: MockApiServer) -> Iterator[subprocess.Popen[bytes]]:
    (folder / "kubeconfig").write_text(json.dumps({
        "current-context": "mock",
        "contexts": [{"name": "mock", "context": {"cluster": "mock"}}],
        "clusters": [{"name": "mock", "cluster": {"server": f"http://127.0.0.1:{api.server_port}"}}],
    }))
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*certify.split(), "-keyout", "key", "-out", "crt"], cwd=folder, check=True, capture_output=True)
    arguments = f"webhook --listen 127.0.0.1:{port} --tls-cert crt --tls-key key --mode enforce --kubeconfig kubeconfig"
    command = [str(binary), *arguments.split()]
    threading.Thread(target=api.serve_forever, daemon=True).start()
    with open(folder / "log", "wb") as log, subprocess.Popen(command, cwd=folder, stderr=log) as process:
        try:
            wait_for(lambda: api.lists.keys() <= api.watched.keys(), "the webhook did not load the cluster", 900)
            time.sleep(1)
            yield process
        finally:
            process.terminate()
            api.shutdown()


def http_request(manifest: Json) -> bytes:
    request = {"uid": "bench", "operation": "CREATE", "namespace": "team-001", "object": manifest}
    body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
    return f"POST /validate?timeout=3s HTTP/1.1\r\nHost: bench\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


async def client(port: int, trust: ssl.SSLContext, is_over: Callable[[], bool]) -> Results:
    cases = [*((http_request(one), True) for one in FITTING), (http_request(STRANDED), False)]
    reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=trust)
    results: Results = []
    while not is_over():
        start = time.perf_counter()
        request, allowed = cases[len(results) % len(cases)]
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
        response = json.loads(body)["response"] if head.startswith(b"HTTP/1.1 200") else {}
        results.append((time.perf_counter() - start, response.get("allowed") is allowed and "warnings" not in response))
    writer.close()
    return results


async def clients(count: int, port: int, trust: ssl.SSLContext, is_over: Callable[[], bool]) -> Results:
    each = await asyncio.wait_for(asyncio.gather(*(client(port, trust, is_over) for _ in range(count))), 900)
    return [result for results in each for result in results]


def load(binary: Path, seconds: float, nodes: int, most_clients: int) -> bool:
    def phase(name: str, count: int, is_done: Callable[[], bool] = lambda: True) -> bool:
        """Runs for `seconds`, and on until `is_done`."""
        start = time.perf_counter()
        results = asyncio.run(clients(count, port, trust, lambda: time.perf_counter() > start + seconds and is_done()))
        took = time.perf_counter() - start
        percentiles = statistics.quantiles((duration * 1000 for duration, _ in results), n=100)
        wrong = sum(not right for _, right in results)
        print(
            f"{name:14} {count:3} at once for {took:3.0f} s: {len(results) / took:5.0f} reviews/s, "
            f"median {percentiles[49]:.1f} ms, p99 {percentiles[98]:.1f} ms, {wrong} of {len(results)} failed, "
            f"peak {peak_mebibytes(process)} MiB"
        )
        return wrong == 0

    port = free_port()
    api = MockApiServer(nodes)
    with tempfile.TemporaryDirectory() as folder, serving(binary, Path(folder), port, api) as process:
        trust = ssl.create_default_context(cafile=Path(folder) / "crt")
        print(f"watching {nodes} nodes and {api.pods} pods in {peak_mebibytes(process)} MiB (target: {MOST_MEBIBYTES})")
        met = phase("steady", 1)
        met &= phase("steady", most_clients)
        api.break_watches(expire=False)
        met &= phase("watches break", most_clients)
        print(f"  pods were listed {api.listed['pods']} time(s) (target: 1)")
        met &= api.listed["pods"] == 1
        api.break_watches(expire=True)
        met &= phase("watches expire", most_clients, lambda: not api.expired)
        return met and peak_mebibytes(process) <= MOST_MEBIBYTES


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
            memory = peak_mebibytes(webhook.process)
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
    parser.add_argument("--clients", type=int, default=200, help="clients at once in the load runs")
    parser.add_argument("--mock-nodes", type=int, default=5_000, help="the size of the mock cluster")
    parser.add_argument("--nodes", type=int, default=500, help="nodes to create in the API server")
    parser.add_argument("--pods", type=int, default=2_000, help="pods to create in the API server")
    arguments = parser.parse_args()
    if not arguments.afflint:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    binary = (arguments.afflint or ROOT / "target" / "release" / "afflint").resolve()
    held = arguments.only == "api-server" or load(binary, arguments.seconds, arguments.mock_nodes, arguments.clients)
    quick = arguments.only == "load" or through_api_server(binary, arguments.nodes, arguments.pods)
    return 0 if held and quick else 1


if __name__ == "__main__":
    sys.exit(main())
