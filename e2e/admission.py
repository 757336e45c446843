"""Puts `afflint webhook` behind a real API server, just as the chart sets it up.

With no kubelet to run the pod, the binary runs here on loopback with the pod's arguments, files and service account.
The chart's Service is swapped for one that names localhost.
"""

from __future__ import annotations

import base64
import http.client
import json
import os
import ssl
import subprocess
from pathlib import Path
from typing import Self

from control_plane import ControlPlane, Json, free_port, wait_for

CHART = Path(__file__).resolve().parents[1] / "deploy" / "chart"
NAME = "afflint"
HOST = f"{NAME}.{NAME}.svc"
REGISTRATION = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


def render(plane: ControlPlane, *options: str) -> str:
    command = ["helm", "template", NAME, str(CHART), f"--namespace={NAME}", f"--kubeconfig={plane.kubeconfig}"]
    return subprocess.run([*command, *options], check=True, stdout=subprocess.PIPE, text=True).stdout


def apply(plane: ControlPlane, *objects: Json) -> None:
    plane.run("apply", "--server-side", "--force-conflicts", "-f-", stdin="\n".join(map(json.dumps, objects)))


def kubeconfig_of(plane: ControlPlane, namespace: str, account: str) -> Path:
    """A kubeconfig with the rights of one service account."""
    config = json.loads(plane.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": plane.run("create", "token", account, "-n", namespace).strip()}
    path = plane.dir / f"{namespace}-{account}.kubeconfig"
    path.write_text(json.dumps(config))
    return path


def objects_of(plane: ControlPlane, manifests: str) -> list[Json]:
    text = plane.run("create", "--dry-run=client", "-ojson", "-f-", stdin=manifests)
    return [json.loads(one) for one in text.replace("\n}\n{", "\n}\0{").split("\0")]


class Webhook:
    def __init__(self, plane: ControlPlane, binary: Path, *values: str) -> None:
        self.port = free_port()
        self.files = plane.dir / f"webhook-{self.port}"
        self._plane, self._binary = plane, binary
        options = [f"--set={value}" for value in ("listenHost=127.0.0.1", f"port={self.port}", *values)]
        self._chart = {one["kind"]: one for one in objects_of(plane, render(plane, *options))}
        self.authority = base64.b64decode(self._chart["Secret"]["data"]["ca.crt"]).decode()

    def __enter__(self) -> Self:
        self._chart["Service"]["spec"] = {"type": "ExternalName", "externalName": "localhost"}
        installed = [one for kind, one in self._chart.items() if kind != "ValidatingWebhookConfiguration"]
        apply(self._plane, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAME}}, *installed)
        self._mount("tls", {name: base64.b64decode(data) for name, data in self._chart["Secret"]["data"].items()})
        self._mount("config", {name: text.encode() for name, text in self._chart["ConfigMap"]["data"].items()})
        arguments = self._chart["Deployment"]["spec"]["template"]["spec"]["containers"][0]["args"]
        command = [str(self._binary), *(one.replace("/etc/afflint", str(self.files)) for one in arguments)]
        environment = {**os.environ, "KUBECONFIG": str(kubeconfig_of(self._plane, NAME, NAME))}
        with open(self.files / "log", "wb") as log:
            self.process = subprocess.Popen(command, env=environment, stderr=log)
        try:
            wait_for(self._is_ready, "the webhook did not become ready", 180)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def register(self) -> None:
        """Create or update the chart's registration. The API server takes it up a moment later."""
        registration = self._chart["ValidatingWebhookConfiguration"]
        for client in (webhook["clientConfig"] for webhook in registration["webhooks"]):
            client["service"]["port"] = self.port
            client["caBundle"] = base64.b64encode(self.authority.encode()).decode()
        apply(self._plane, registration)

    def unregister(self) -> None:
        self._plane.api("DELETE", f"{REGISTRATION}/{NAME}")

    def rotate_certificate(self) -> None:
        """Mount a certificate that nothing trusts yet."""
        key, certificate = self.files / "next.key", self.files / "next.crt"
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=next"]
        command += ["-addext", f"subjectAltName=DNS:{HOST}", "-keyout", str(key), "-out", str(certificate)]
        subprocess.run(command, check=True, capture_output=True)
        self._mount("tls", {"tls.key": key.read_bytes(), "tls.crt": certificate.read_bytes()})
        self.authority = certificate.read_text()

    def trust(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cadata=self.authority)
        context.check_hostname = False  # The certificate names the Service.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    def request(self, path: str, body: Json | None = None) -> tuple[int, str]:
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.trust(), timeout=30)
        try:
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def metric(self, name: str) -> float:
        lines = self.request("/metrics")[1].splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))

    def log(self) -> list[Json]:
        return [json.loads(line) for line in (self.files / "log").read_text().split("\n")[:-1]]

    def _is_ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError((self.files / "log").read_text())
        try:
            return self.request("/readyz")[0] == 200
        except ConnectionRefusedError:
            return False

    def _mount(self, volume: str, files: dict[str, bytes]) -> None:
        """As the kubelet does it: write a new folder, then swap a link."""
        folder = self.files / f"{volume}-{os.urandom(4).hex()}"
        folder.mkdir(parents=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        (self.files / "link").symlink_to(folder)
        (self.files / "link").replace(self.files / volume)
