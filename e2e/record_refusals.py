#!/usr/bin/env python3
"""Record what the API server says to the cases in testdata/validation, and to the pods that they would make."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

from control_plane import ApiError, ControlPlane, Json

FOLDER = Path(__file__).parent.parent / "testdata" / "validation"
CONTAINERS = "containers: [{name: main, image: app}]"

# Each expands into later ones only.
WRAPPERS = {
    "NODE_TERM": "affinity: {nodeAffinity: {REQUIRED: {nodeSelectorTerms: [{%s}]}}}",
    "PREFERENCE": "affinity: {nodeAffinity: {PREFERRED: [{weight: 1, preference: {%s}}]}}",
    "POD_TERM": "affinity: {podAntiAffinity: {REQUIRED: [{%s}]}}",
    "SPREAD": "topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, %s}]",
    "CLAIM": "volumeClaimTemplates: [{metadata: {name: data}, spec: {%s}}]",
    "RESOURCES": "CONTAINER(resources: {%s})",
    "PORTS": "CONTAINER(ports: [%s])",
    "CONTAINER": "containers: [{name: main, image: app, %s}]",
}
WORDS = {
    "JOB_TEMPLATE": "template: {metadata: {labels: {app: web}}, spec: {restartPolicy: Never, CONTAINERS}}",
    "CONTAINERS": CONTAINERS,
    "REQUIRED": "requiredDuringSchedulingIgnoredDuringExecution",
    "PREFERRED": "preferredDuringSchedulingIgnoredDuringExecution",
    "SIZE": "resources: {requests: {storage: 1Gi}}",
    "LONG63": "x" * 63,
}

TEMPLATE = "template: {metadata: {labels: {app: web}}, spec: {POD}}"
JOB = TEMPLATE.replace("POD", "restartPolicy: Never, POD")
APP = f"selector: {{matchLabels: {{app: web}}}}, {TEMPLATE}"
# The API version, a valid spec, and other top-level fields.
WORKLOADS = {
    "Deployment": ("apps/v1", APP, ""),
    "StatefulSet": ("apps/v1", APP, ""),
    "DaemonSet": ("apps/v1", APP, ""),
    "ReplicaSet": ("apps/v1", APP, ""),
    "ReplicationController": ("v1", f"selector: {{app: web}}, {TEMPLATE}", ""),
    "Job": ("batch/v1", JOB, ""),
    "CronJob": ("batch/v1", f"schedule: '@daily', jobTemplate: {{spec: {{{JOB}}}}}", ""),
}
VOLUME = "accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /mnt}"
KINDS = WORKLOADS | {
    "Pod": ("v1", "POD", ""),
    "Node": ("v1", "", ""),
    "Service": ("v1", "ports: [{port: 80}]", ""),
    "PersistentVolumeClaim": ("v1", "accessModes: [ReadWriteOnce], SIZE", ""),
    "PersistentVolume": ("v1", VOLUME, ""),
    "StorageClass": ("storage.k8s.io/v1", "", "provisioner: example.com/disk"),
    "RuntimeClass": ("node.k8s.io/v1", "", "handler: runsc"),
    "PriorityClass": ("scheduling.k8s.io/v1", "", "value: 1"),
}


def expand(text: str) -> str:
    for name, wrapper in WRAPPERS.items():
        text = re.sub(rf"{name}\(([^()]*)\)", wrapper % r"\1", text)
    for word, meaning in WORDS.items():
        text = text.replace(word, meaning)
    return text


def fields(text: str) -> dict[str, str]:
    """Splits the content of a flow mapping. The last of a repeated key stays."""
    found, depth, start = {}, 0, 0
    for at, char in enumerate(text + ","):
        depth += (char in "[{") - (char in "]}")
        if char == "," and depth == 0:
            key, _, value = text[start:at].strip().partition(": ")
            found[key], start = value, at + 1
    return {key: value for key, value in found.items() if key}


def flow(text: str) -> str:
    return ", ".join(f"{key}: {value}" for key, value in fields(expand(text)).items())


def manifest(kind: str, *, pod: str = "", spec: str = "", top: str = "") -> str:
    version, valid_spec, valid_top = KINDS[kind]
    spec = flow(f"{valid_spec.replace('POD', flow(f'{CONTAINERS}, {pod}'))}, {spec}")
    header = f"apiVersion: {version}, kind: {kind}, metadata: {{name: web, labels: {{app: web}}}}"
    body = fields(expand(f"{header}, {valid_top}, {f'spec: {{{spec}}}' if spec else ''}, {top}"))
    return "".join(f"{key}: {value}\n" for key, value in body.items())


def lines(name: str) -> list[str]:
    return [line for line in (FOLDER / name).read_text().splitlines() if line and not line.startswith("#")]


def manifests() -> Iterator[str]:
    for line, kind in zip(lines("pod-specs.txt"), itertools.cycle(WORKLOADS), strict=False):
        yield manifest("Pod", pod=line)
        yield manifest(kind, pod=line)
    for line in lines("objects.txt"):
        kind, _, change = line.partition(" ")
        yield manifest(kind, top=change[1:]) if change.startswith("!") else manifest(kind, spec=change)


def refusal_of_pods(plane: ControlPlane, accepted: Json) -> str | None:
    spec = accepted.get("spec", {})
    spec = spec.get("jobTemplate", {}).get("spec", spec)
    made = [("persistentvolumeclaims", claim) for claim in spec.get("volumeClaimTemplates", [])]
    made += [("pods", spec["template"])] if "template" in spec else []
    try:
        for resource, template in made:
            body = {"metadata": template["metadata"] | {"name": "made"}, "spec": template["spec"]}
            plane.api("POST", f"/api/v1/namespaces/default/{resource}?dryRun=All", body)
    except ApiError as error:
        return str(json.loads(str(error).partition(": ")[2])["message"])[:240]
    return None


def record(plane: ControlPlane, yaml: str) -> Json:
    result = plane.kubectl("apply", "--dry-run=server", "-o", "json", "-f", "-", stdin=yaml)
    if result.returncode != 0:
        return {"yaml": yaml, "refusal": " ".join(result.stderr.split())[:240]}
    refusal = refusal_of_pods(plane, json.loads(result.stdout))
    return {"yaml": yaml, "refusal": refusal, "ofPods": True} if refusal else {"yaml": yaml}


if __name__ == "__main__":
    with ControlPlane(controllers=False) as control_plane:
        cases = [json.dumps(record(control_plane, yaml)) + "\n" for yaml in manifests()]
    (FOLDER / "recorded.jsonl").write_text("".join(cases))
