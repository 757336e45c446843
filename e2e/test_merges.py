"""An apply is a merge: afflint says that a Deployment rolls just when the real API server stores another template."""

from __future__ import annotations

import base64
import http.server
import json
import ssl
import subprocess
import threading
from dataclasses import dataclass, field

import pytest
from control_plane import wait_for
from objects import deployment, node, pod_spec, resource

TAINT = {"key": "team", "value": "shop", "effect": "NoSchedule"}
OTHER = {"key": "other", "operator": "Exists"}
PASSWORD = "hunter2-of-the-test"
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"

DEPLOYERS = {
    "client-side": ["kubectl", "apply", "--filename=templates"],
    "server-side": ["kubectl", "apply", "--server-side", "--force-conflicts", "--filename=templates"],
    "helm-three-way": ["helm", "upgrade", "--install", "--server-side=false", "three-way", "."],
    "helm-server-side": ["helm", "upgrade", "--install", "--server-side=true", "--force-conflicts", "server-side", "."],
}


def main(**fields):
    return {"containers": [{"name": "main", **fields}]}


def new_image(spec):
    spec["containers"][0]["image"] = "example/main:2"


def no_variable(spec):
    del spec["containers"][0]["env"]


def tolerate(spec):
    spec["tolerations"] = [*(one for one in spec.get("tolerations", []) if one != TAINT), TAINT]


def default_memory(spec):
    spec["containers"][0]["resources"]["requests"].setdefault("memory", "1Gi")


def mirror(spec):
    spec["containers"][0]["image"] = spec["containers"][0]["image"].replace("example/", "mirror/")


def nothing(spec):
    pass


@dataclass
class Scenario:
    """What the manifest has besides, what admission and another controller do, and how the manifest then changes."""

    written: dict = field(default_factory=dict)
    admit: object = nothing
    patch: dict = field(default_factory=dict)
    edit: object = nothing


SCENARIOS = {
    "variable": Scenario(patch=main(env=[{"name": "RELOADED", "value": PASSWORD}])),
    "sidecar": Scenario(patch={"containers": [{"name": "proxy", "image": "example/proxy"}]}),
    "toleration": Scenario(patch={"tolerations": [TAINT]}),
    "removed-variable": Scenario(patch=main(env=[{"name": "RELOADED", "value": "1"}]), edit=no_variable),
    "overwritten-image": Scenario(patch=main(image="example/main:hotfix")),
    "admitted-request": Scenario(admit=default_memory),
    "admitted-toleration": Scenario(admit=tolerate),
    "admitted-second-toleration": Scenario(written={"tolerations": [OTHER]}, admit=tolerate),
    "admitted-toleration-new-image": Scenario(admit=tolerate, edit=new_image),
    # Only the last applied configuration shows what the image was before admission.
    "client-side-mirror": Scenario(admit=mirror),
}


class Mutator(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        spec = request["object"]["spec"]["template"]["spec"]
        SCENARIOS[request["object"]["metadata"]["labels"]["scenario"]].admit(spec)
        patch = json.dumps([{"op": "replace", "path": "/spec/template/spec", "value": spec}])
        response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch"}
        response["patch"] = base64.b64encode(patch.encode()).decode()
        body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module", autouse=True)
def mutating_webhook(plane, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mutator")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mutator -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", "key", "-out", "crt"], cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "crt", folder / "key")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mutator) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        webhook = {
            "name": "mutator.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "rules": [{"apiGroups": ["apps"], "apiVersions": ["*"], "resources": ["deployments"],
                       "operations": ["CREATE", "UPDATE"]}],
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": base64.b64encode((folder / "crt").read_bytes()).decode(),
            },
        }
        registration = resource("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutator")
        plane.run("create", "--filename=-", stdin=json.dumps({**registration, "webhooks": [webhook]}))
        probe = manifest_of("probe", "admitted-toleration")
        wait_for(lambda: "tolerations" in spec_of(plane.api("POST", f"{DEPLOYMENTS}?dryRun=All", probe)), "no webhook")
        yield
        server.shutdown()


def spec_of(manifest):
    return manifest["spec"]["template"]["spec"]


def manifest_of(name, scenario):
    """Its pod fills most of a node of its own, so a roll shows as `update-stuck`."""
    manifest = deployment(name, pod_spec(name, "3", **SCENARIOS[scenario].written), replicas=0)
    manifest["metadata"]["labels"] = {"scenario": scenario}
    spec_of(manifest)["containers"][0]["env"] = [{"name": "OWN", "value": PASSWORD}]
    return manifest


@pytest.mark.parametrize("deployer", DEPLOYERS)
def test_it_rolls_just_when_the_stored_template_changes(plane, afflint, tmp_path, deployer):
    chosen = [one for one in SCENARIOS if deployer == "client-side" or not one.startswith("client-side")]
    scenarios = {f"{deployer}-{one}": one for one in chosen}
    manifests = {name: manifest_of(name, scenario) for name, scenario in scenarios.items()}
    chart, snapshot = tmp_path / "chart", tmp_path / "cluster.json"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: all, version: 1.0.0}")
    kubeconfig = f"--kubeconfig={plane.kubeconfig}"

    def write():
        for name, manifest in manifests.items():
            (chart / "templates" / f"{name}.yaml").write_text(json.dumps(manifest))

    def deploy():
        subprocess.run([*DEPLOYERS[deployer], kubeconfig], cwd=chart, check=True, capture_output=True)

    def stored():
        return {name: plane.api("GET", f"{DEPLOYMENTS}/{name}")["spec"]["template"] for name in manifests}

    def all_bound():
        pods = plane.api("GET", "/api/v1/namespaces/default/pods")["items"]
        return manifests.keys() <= {pod["metadata"]["labels"]["app"] for pod in pods if "nodeName" in pod["spec"]}

    def said_to_roll(*cluster):
        flags = ["--namespace=default", "--release-name=all", "--fixed-nodes", "--no-config", "--format=json"]
        result = subprocess.run([afflint, chart, *flags, *cluster], capture_output=True, text=True, check=False)
        findings = [one for one in json.loads(result.stdout)["findings"] if one["severity"] != "note"]
        for other in (one for one in findings if one["rule"] not in ("update-stuck", "rollout-deadlock")):
            # A manager owns its list of tolerations whole, so only the annotation tells which are admission's.
            assert deployer != "client-side"
            assert other["workload"].endswith("second-toleration")
            assert other["severity"] == "warning"
        return {one["workload"].split("/")[-1] for one in findings if one["rule"] == "update-stuck"}

    write()
    deploy()
    for name, scenario in scenarios.items():
        patch = {"spec": {"template": {"spec": SCENARIOS[scenario].patch}}}
        plane.run("patch", "deployment", name, "--field-manager=another", "--patch", json.dumps(patch))
        plane.api("POST", "/api/v1/nodes", node(name, name, *([TAINT] if "toleration" in name else [])))
        plane.run("scale", "deployment", name, "--replicas=1")
        manifests[name]["spec"]["replicas"] = 1
        SCENARIOS[scenario].edit(spec_of(manifests[name]))
    wait_for(all_bound, "the pods were not bound")
    write()

    subprocess.run([afflint, "snapshot", kubeconfig, "--output", snapshot], check=True)
    said = [said_to_roll("--nodes", snapshot), said_to_roll("--live", kubeconfig)]
    before = stored()
    deploy()
    rolled = {name for name, template in stored().items() if template != before[name]}

    assert said == [rolled, rolled]
    assert {scenarios[name] for name in rolled} == {
        "removed-variable", "overwritten-image", "admitted-toleration-new-image",
    }
    assert not [word for word in (PASSWORD, "RELOADED", "example/") if word in snapshot.read_text()]
