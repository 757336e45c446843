"""Progress on a terminal. Standard input, held open, makes the run as slow as the test needs."""

import os
import pty
import select
import subprocess

CLEAR_LINE = b"\r\x1b[K"
POD = b"{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: b}]}}\n"


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096)
    return seen


def test_a_slow_run_shows_progress_and_clears_it(afflint, tmp_path):
    terminal, screen = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "1"}
    with subprocess.Popen(
        [afflint, "-"], stdin=subprocess.PIPE, stdout=screen, stderr=screen, cwd=tmp_path, env=environment
    ) as run:
        read_until(terminal, b"working on the manifests")
        run.communicate(POD)
    assert CLEAR_LINE + b"No problems found." in read_until(terminal, b"Checked 1 workload")
    os.close(terminal)
    os.close(screen)
