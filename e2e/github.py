"""A stand-in for GitHub on loopback: release downloads, git over HTTP, and the comments of pull request 7."""

from __future__ import annotations

import base64
import json
import os
import re
import subprocess
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

REPOSITORY = "shop/gitops"
NUMBER = 7
LONGEST_COMMENT = 65536
BOT = {"login": "github-actions[bot]", "type": "Bot"}
PERSON = {"login": "owner", "type": "User"}
# Whose each token is, and whether it may write.
TOKENS = {"workflow": (BOT, True), "fork": (BOT, False), "personal": (PERSON, True)}


@dataclass
class GitHub:
    """`site` holds the files of releases, and `repositories` the private repositories."""

    site: Path
    repositories: Path
    comments: list[dict[str, Any]] = field(default_factory=list)

    def __enter__(self) -> GitHub:
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), lambda *connection: _Handler(self, *connection))
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def add_comment(self, user: dict[str, str], body: str) -> None:
        self.comments.append({"id": 3_000_000_000 + len(self.comments), "user": user, "body": body})


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, github: GitHub, *connection: Any) -> None:
        self.github = github
        super().__init__(*connection)

    def log_message(self, *_: Any) -> None:
        pass

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        file = self.github.site / url.path.lstrip("/")
        if url.path.startswith("/api/"):
            status, answer = self._api(url.path.removeprefix("/api"), parse_qs(url.query), body)
            self._reply(status, json.dumps(answer).encode())
        elif url.path.startswith(f"/{REPOSITORY}/"):
            self._git(url.path, url.query, body)
        elif file.is_file():
            self._reply(200, file.read_bytes())
        else:
            self._reply(404, b"")

    do_POST = do_PATCH = do_GET

    def _api(self, path: str, query: dict[str, list[str]], body: bytes) -> tuple[int, Any]:
        user, may_write = TOKENS[self.headers["Authorization"].removeprefix("Bearer ")]
        issues = f"/repos/{REPOSITORY}/issues"
        if path == "/user":
            return (200, user) if user is PERSON else (403, {})
        if (self.command, path) == ("GET", f"{issues}/{NUMBER}/comments"):
            size = min(int(query.get("per_page", ["30"])[0]), 100)
            start = (int(query.get("page", ["1"])[0]) - 1) * size
            return 200, self.github.comments[start : start + size]
        if not may_write:
            return 403, {}
        text = json.loads(body)["body"]
        if len(text) > LONGEST_COMMENT:
            return 422, {}
        if (self.command, path) == ("POST", f"{issues}/{NUMBER}/comments"):
            self.github.add_comment(user, text)
            return 201, {}
        # As on GitHub, a token that may write can edit anyone's comment.
        for comment in self.github.comments:
            if (self.command, path) == ("PATCH", f"{issues}/comments/{comment['id']}"):
                comment["body"] = text
                return 200, {}
        return 404, {}

    def _git(self, path: str, query: str, body: bytes) -> None:
        if self.headers.get_all("Authorization") not in [[git_authorization(token)] for token in TOKENS]:
            return self._reply(401, b"")
        request = {
            "GIT_PROJECT_ROOT": str(self.github.repositories),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        backend = subprocess.run(["git", "http-backend"], input=body, env=os.environ | request, capture_output=True)
        head, _, content = backend.stdout.partition(b"\r\n\r\n")
        self._reply(200, content, *re.findall(r"Content-Type: (\S+)", head.decode()))

    def _reply(self, status: int, body: bytes, content_type: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def git_authorization(token: str) -> str:
    return "basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()
