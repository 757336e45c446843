"""Pod Security and the ServiceAccount plugin, held against a real API server on seeded random pods."""

import json
import random
import re
import subprocess

import pytest
from control_plane import ApiError, ControlPlane
from objects import deployment, node, resource

ENFORCE = "pod-security.kubernetes.io/enforce"
VERSIONS = [None, "latest", *(f"v1.{minor}" for minor in (0, 8, 18, 19, 22, 23, 25, 27, 29, 31, 33, 99))]
PROFILES = [{"type": "Unconfined"}, {"type": "RuntimeDefault"}, {"type": "Localhost", "localhostProfile": "a"}]
SHARED = {
    "runAsNonRoot": [True, False, None],
    "runAsUser": [0, 1000],
    "seccompProfile": [*PROFILES, None],
    "appArmorProfile": PROFILES,
    "seLinuxOptions": [
        {"type": "spc_t"},
        {"type": "container_engine_t"},
        {"user": "a"},
        {"role": "a"},
        {"level": "s0"},
    ],
}
OF_POD = SHARED | {
    "sysctls": [
        [{"name": f"net.ipv4.{name}", "value": "1"}]
        for name in ("tcp_syncookies", "ip_local_reserved_ports", "tcp_fin_timeout", "tcp_rmem", "tcp_notsent_lowat")
    ],
}
OF_CONTAINER = SHARED | {
    "allowPrivilegeEscalation": [True, None],
    "privileged": [True, False],
    "procMount": ["Default", "Unmasked"],
    "capabilities": [
        None,
        {"drop": ["all"]},
        *({"drop": ["ALL"], "add": [it]} for it in ("NET_BIND_SERVICE", "CHOWN", "NET_RAW")),
    ],
}
VOLUMES = [
    {},
    {"emptyDir": {}},
    {"hostPath": {"path": "/a"}},
    {"nfs": {"server": "a", "path": "/a"}},
    {"secret": {"secretName": "a"}},
]
ANNOTATIONS = [
    {"container.apparmor.security.beta.kubernetes.io/c0": "unconfined"},
    {"container.apparmor.security.beta.kubernetes.io/c0": "localhost/a"},
    {"seccomp.security.alpha.kubernetes.io/pod": "unconfined"},
    {"container.seccomp.security.alpha.kubernetes.io/c0": "runtime/default"},
]


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(controllers=False, accounts=True) as running:
        running.api("POST", "/api/v1/nodes", node("general-1", "general"))
        yield running


def varied(rng, usual, choices, chance):
    changed = usual | {key: rng.choice(values) for key, values in choices.items() if rng.random() < chance}
    return {key: value for key, value in changed.items() if value is not None}


def random_container(rng, name, is_windows):
    usual = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    context = {} if is_windows else varied(rng, usual, OF_CONTAINER, 0.05)
    if context.get("privileged"):
        context.pop("allowPrivilegeEscalation", None)
    others = {"ports": [[{"containerPort": 80}], [{"containerPort": 80, "hostPort": 80}]]}
    if name != "init":
        others["readinessProbe"] = [{"tcpSocket": {"port": 80}}, {"httpGet": {"port": 80, "host": "a"}}]
        others["lifecycle"] = [{"preStop": {"httpGet": {"port": 80, "host": "a"}}}]
    return varied(rng, {"name": name, "image": "example/app", "securityContext": context}, others, 0.05)


def random_template(rng):
    """Most meet the restricted standard, or miss it by one setting."""
    is_windows = rng.random() < 0.1
    spec = {"containers": [random_container(rng, f"c{n}", is_windows) for n in range(rng.randint(1, 2))]}
    if rng.random() < 0.3:
        spec["initContainers"] = [random_container(rng, "init", is_windows)]
    if is_windows:
        spec |= {"os": {"name": "windows"}, "securityContext": {"runAsNonRoot": rng.random() < 0.8}}
        return {"metadata": {}, "spec": spec}
    spec["securityContext"] = varied(rng, {"runAsNonRoot": True, "seccompProfile": PROFILES[1]}, OF_POD, 0.1)
    spec = varied(rng, spec, dict.fromkeys(("hostNetwork", "hostPID", "hostIPC", "hostUsers"), (True, False)), 0.04)
    if "Unmasked" in json.dumps(spec):
        spec["hostUsers"] = False
    if rng.random() < 0.25:
        spec["volumes"] = [{"name": "data", **rng.choice(VOLUMES)}]
    return {"metadata": {"annotations": rng.choice(ANNOTATIONS) if rng.random() < 0.1 else {}}, "spec": spec}


def add_namespace(plane, name, labels, *accounts):
    plane.api("POST", "/api/v1/namespaces", resource("v1", "Namespace", name, metadata={"labels": labels}))
    for account in ("default", *accounts):
        plane.api("POST", f"/api/v1/namespaces/{name}/serviceaccounts", resource("v1", "ServiceAccount", account))


def refusal(plane, namespace, template):
    """What the API server says to a pod of the template: nothing where it admits it."""
    pod = resource("v1", "Pod", "made", metadata=template["metadata"], spec=template["spec"])
    try:
        plane.api("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", pod)
    except ApiError as error:
        return str(error)
    return ""


def as_deployment(namespace, name, template):
    manifest = deployment(name, template["spec"], 1)
    manifest["metadata"]["namespace"] = namespace
    manifest["spec"]["template"]["metadata"] |= template["metadata"]
    return manifest


def findings(plane, afflint, manifests, rule):
    command = [afflint, "-", "--no-config", "--format=json", f"--kubeconfig={plane.kubeconfig}"]
    text = "\n---\n".join(map(json.dumps, manifests))
    report = json.loads(subprocess.run(command, input=text, capture_output=True, text=True, check=False).stdout)
    return {one["workload"]: one["severity"] for one in report["findings"] if one["rule"] == rule}


def test_pod_security_refuses_exactly_the_pods_that_the_api_server_refuses(plane, afflint):
    rng = random.Random(1)
    manifests, refused, controls = [], {}, set()
    for level in ("baseline", "restricted", "privileged"):
        for number, version in enumerate(VERSIONS[:2] if level == "privileged" else VERSIONS):
            namespace = f"{level}-{number}"
            add_namespace(plane, namespace, {ENFORCE: level} | ({f"{ENFORCE}-version": version} if version else {}))
            for index in range(50):
                template = random_template(rng)
                answer = refusal(plane, namespace, template)
                if answer and "violates PodSecurity" not in answer:
                    continue  # No such pod is valid.
                manifests.append(as_deployment(namespace, f"p{index}", template))
                if answer:
                    refused[f"Deployment/{namespace}/p{index}"] = "error"
                    controls.update(re.findall(r'(?:": |\), )([\w !=-]+) \(', answer))

    assert findings(plane, afflint, manifests, "pod-security") == refused
    assert len(manifests) > 1400 and 400 < len(refused) < 1000
    assert len(controls) >= 16, controls


def test_a_service_account_is_missing_exactly_where_the_api_server_says_so(plane, afflint):
    rng = random.Random(2)
    names = ["default", "api", "jobs", "web"]
    manifests, refused = [], {}
    for namespace in (f"team-{number}" for number in range(5)):
        add_namespace(plane, namespace, {}, *rng.sample(names[1:], rng.randint(0, 2)))
        for index in range(12):
            spec = {"containers": [{"name": "main", "image": "example/app"}]}
            spec = varied(rng, spec, {"serviceAccountName": ["", *names], "serviceAccount": names}, 0.6)
            template = {"metadata": {}, "spec": spec}
            manifests.append(as_deployment(namespace, f"p{index}", template))
            if answer := refusal(plane, namespace, template):
                assert "service account" in answer
                refused[f"Deployment/{namespace}/p{index}"] = "error"

    assert findings(plane, afflint, manifests, "missing-reference") == refused
    assert 10 < len(refused) < 45
