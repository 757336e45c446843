"""Small objects for the tests that talk to a live cluster."""

from __future__ import annotations

from typing import Any

from control_plane import Json


def definition(group: str, kind: str, plural: str) -> Json:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


POOL_DEFINITION = definition("karpenter.sh", "NodePool", "nodepools")


def resource(api_version: str, kind: str, name: str, **fields: Any) -> Json:
    return {"apiVersion": api_version, "kind": kind, **fields, "metadata": {"name": name, **fields.get("metadata", {})}}


def node(name: str, pool: str, *taints: Json) -> Json:
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "pool": pool}
    status = {"capacity": {"cpu": "4", "memory": "16Gi", "pods": "110"}}
    return resource("v1", "Node", name, metadata={"labels": labels}, spec={"taints": taints}, status=status)


def node_pool(name: str) -> Json:
    reference = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    template = {"metadata": {"labels": {"pool": name}}, "spec": {"requirements": [], "nodeClassRef": reference}}
    return resource("karpenter.sh/v1", "NodePool", name, spec={"template": template})


def pod_spec(pool: str, cpu: str = "10m", **fields: Any) -> Json:
    container = {"name": "main", "image": "example/main", "resources": {"requests": {"cpu": cpu}}}
    return {"nodeSelector": {"pool": pool}, "containers": [container], **fields}


def pod(name: str, spec: Json) -> Json:
    return resource("v1", "Pod", name, metadata={"labels": {"app": name}}, spec=spec)


def deployment(name: str, spec: Json, replicas: int = 2) -> Json:
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    body = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return resource("apps/v1", "Deployment", name, spec=body)


def near(app: str, kind: str = "podAffinity") -> Json:
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
