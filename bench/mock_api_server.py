"""A stand-in for the API server of a large cluster, on loopback: paged lists, watches, and pods that come and go.

Its objects have the labels, defaults, status and managed fields that a cloud cluster stores.
"""

from __future__ import annotations

import contextlib
import gzip
import json
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from random import Random
from urllib.parse import parse_qs, urlsplit

import generate
from generate import Json

PAGE_SIZE = 500
REPLICAS = 10
OLD_REPLICA_SETS = 11
# A replacement is two events.
REPLACEMENTS_A_SECOND = 25
TIME = "2026-01-01T00:00:00Z"
MANAGED_FIELDS = [{"manager": "bench", "operation": "Update", "fieldsV1": {f"f:field{i}": {} for i in range(60)}}]
TOLERATIONS = [
    {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for state in ("not-ready", "unreachable")
]


def node(index: int, rng: Random) -> Json:
    made = generate.node(index, rng)
    labels = made["metadata"]["labels"]
    labels |= {f"beta.{key}": labels[key] for key in ("kubernetes.io/os", "kubernetes.io/arch")}
    labels |= {f"example.com/instance-property-{i}": str(index % (i + 1)) for i in range(12)}
    made["metadata"]["managedFields"] = MANAGED_FIELDS
    return made


def csi_node(index: int) -> Json:
    driver = {"name": "ebs.csi.aws.com", "nodeID": f"i-{index:017x}", "allocatable": {"count": 26}}
    return {"metadata": {"name": f"node-{index:05}"}, "spec": {"drivers": [driver]}}


def app_name(app: int) -> str:
    return f"checkout-service-{app:05}"


def app_labels(app: int) -> Json:
    return {"app.kubernetes.io/name": app_name(app), "app.kubernetes.io/instance": app_name(app)}


def template_hash(app: int, revision: int) -> str:
    return f"{app * 7919 + revision:010x}"


def metadata(app: int, name: str, labels: Json, owner: tuple[str, str] | None = None) -> Json:
    owners = [{"apiVersion": "apps/v1", "kind": owner[0], "name": owner[1], "controller": True}] if owner else []
    return {
        "name": name, "namespace": f"team-{app // 50:03}", "labels": labels, "ownerReferences": owners,
        "resourceVersion": "1", "creationTimestamp": TIME, "managedFields": MANAGED_FIELDS,
    }


def template(app: int, revision: int) -> Json:
    container = {
        "name": "main",
        "image": f"registry.example.com/shop/{app_name(app)}:1.{revision}",
        "env": [{"name": f"SETTING_{i}", "value": "a value of some length"} for i in range(6)],
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "resources": {"requests": {"cpu": "250m", "memory": "512Mi"}, "limits": {"memory": "512Mi"}},
    }
    spec: Json = {"containers": [container], "restartPolicy": "Always", "schedulerName": "default-scheduler"}
    if app % 4 == 0:
        terms = [{"topologyKey": generate.HOST, "labelSelector": {"matchLabels": app_labels(app)}}]
        spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    chart = {"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/version": "1.4.2", "helm.sh/chart": "app-2.1"}
    return {"metadata": {"labels": app_labels(app) | chart}, "spec": spec}


def deployment(app: int) -> Json:
    pods = template(app, 0)
    spec = {"replicas": REPLICAS, "selector": {"matchLabels": app_labels(app)}, "template": pods}
    return {"metadata": metadata(app, app_name(app), pods["metadata"]["labels"]), "spec": spec}


def replica_set(app: int, revision: int) -> Json:
    """Revision 0 is the one that runs."""
    pods = template(app, revision)
    own = {"pod-template-hash": template_hash(app, revision)}
    pods["metadata"]["labels"] |= own
    name = f"{app_name(app)}-{template_hash(app, revision)}"
    spec = {"replicas": 0 if revision else REPLICAS, "selector": {"matchLabels": app_labels(app) | own}}
    owned = metadata(app, name, pods["metadata"]["labels"], ("Deployment", app_name(app)))
    return {"metadata": owned, "spec": spec | {"template": pods}}


def pod(index: int, nodes: int, generation: int = 0) -> Json:
    app = index // REPLICAS
    owner = replica_set(app, 0)
    name = owner["metadata"]["name"]
    token = {"name": f"kube-api-access-{index:05x}", "projected": {"sources": [{"serviceAccountToken": {}}]}}
    added = {"nodeName": f"node-{index % nodes:05}", "tolerations": TOLERATIONS, "volumes": [token], "priority": 0}
    conditions = [{"type": kind, "status": "True"} for kind in ("Initialized", "Ready", "PodScheduled")]
    return {
        "metadata": metadata(app, f"{name}-{generation}{index:05x}", owner["metadata"]["labels"], ("ReplicaSet", name)),
        "spec": owner["spec"]["template"]["spec"] | added,
        "status": {"phase": "Running", "startTime": TIME, "conditions": conditions},
    }


def pages(items: Iterable[Json]) -> list[bytes]:
    """Each page, compressed, with the token of the next. The last is empty."""
    packed: list[bytes] = []
    remaining = iter(items)
    while True:
        page = list(islice(remaining, PAGE_SIZE))
        token = str(len(packed) + 1) if page else ""
        text = json.dumps({"metadata": {"resourceVersion": "1", "continue": token}, "items": page})
        packed.append(gzip.compress(text.encode(), compresslevel=1))
        if not page:
            return packed


class MockApiServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, nodes: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        rng = Random(0)
        apps = range(2 * nodes)
        revisions = range(1 + OLD_REPLICA_SETS)
        self.nodes = nodes
        self.pods = len(apps) * REPLICAS
        self.lists = {
            "nodes": pages(node(index, rng) for index in range(nodes)),
            "csinodes": pages(map(csi_node, range(nodes))),
            "deployments": pages(map(deployment, apps)),
            "replicasets": pages(replica_set(app, revision) for app in apps for revision in revisions),
            "pods": pages(pod(index, nodes) for index in range(self.pods)),
        }
        # How many times each resource has been listed to the end, and watched.
        self.listed: Counter[str] = Counter()
        self.watched: Counter[str] = Counter()
        self.expired: set[str] = set()
        self.interruption = threading.Event()
        self.replaced = 0

    def break_watches(self, *, expire: bool) -> None:
        """With `expire`, no watch can be resumed, as after a restart of the API server."""
        self.expired = set(self.watched) if expire else set()
        interruption, self.interruption = self.interruption, threading.Event()
        interruption.set()

    def pod_events(self) -> Iterator[Json]:
        for _ in range(REPLACEMENTS_A_SECOND // 5):
            generation, index = divmod(self.replaced, self.pods)
            self.replaced += 1
            yield {"type": "DELETED", "object": pod(index, self.nodes, generation)}
            yield {"type": "ADDED", "object": pod(index, self.nodes, generation + 1)}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: MockApiServer

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        resource = url.path.rsplit("/", 1)[-1]
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        with contextlib.suppress(ConnectionError):
            if "watch" in query:
                self.watch(resource, int(query["timeoutSeconds"]))
            elif query:
                self.list_page(resource, int(query.get("continue", 0)))
            else:
                self.send_error(404)

    def list_page(self, resource: str, number: int) -> None:
        every = self.server.lists.get(resource) or pages([])
        body = every[number]
        self.send_response(200)
        if "gzip" in self.headers.get("Accept-Encoding", ""):
            self.send_header("Content-Encoding", "gzip")
        else:
            body = gzip.decompress(body)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        if number + 1 == len(every):
            self.server.listed[resource] += 1
            self.server.expired.discard(resource)
            if resource == "pods":
                self.server.replaced = 0

    def watch(self, resource: str, seconds: int) -> None:
        interruption = self.server.interruption
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if resource in self.server.expired:
            self.send_events([{"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}}])
            seconds = 0
        else:
            self.server.watched[resource] += 1
        ends = time.monotonic() + seconds
        while time.monotonic() < ends:
            if interruption.wait(0.2):
                self.close_connection = True
                return
            if resource == "pods":
                self.send_events(self.server.pod_events())
        self.wfile.write(b"0\r\n\r\n")

    def send_events(self, events: Iterable[Json]) -> None:
        lines = "".join(json.dumps(event) + "\n" for event in events).encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(lines), lines))

    def log_message(self, format: str, *args: object) -> None:
        pass
