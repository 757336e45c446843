"""Fixtures for the end-to-end tests. A missing program fails a test; nothing is skipped."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from control_plane import ControlPlane

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def root() -> Path:
    """The checkout under test."""
    return ROOT


@pytest.fixture(scope="session")
def afflint() -> Path:
    """The binary under test: $AFFLINT, or else the development build."""
    binary = Path(os.environ.get("AFFLINT", ROOT / "target" / "debug" / "afflint")).resolve()
    if not binary.is_file():
        pytest.fail(f"{binary} does not exist: run `cargo build`, or set AFFLINT")
    return binary


@pytest.fixture(scope="module")
def plane() -> Iterator[ControlPlane]:
    """A real control plane with its controllers, shared by the tests of one file."""
    with ControlPlane() as control_plane:
        yield control_plane
