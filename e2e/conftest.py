"""Fixtures for the end-to-end tests. A missing program fails a test; nothing is skipped."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from control_plane import ControlPlane
from projects import ROOT, copy_checkout, examples, succeed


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


@pytest.fixture(scope="session")
def checkout(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A git repository of the source, to install from."""
    return copy_checkout(tmp_path_factory.mktemp("checkout"))


@pytest.fixture(scope="session")
def first_build(checkout: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The root that the packaged crate is installed into, with the release profile untouched."""
    folder = tmp_path_factory.mktemp("first-build")
    package = examples("install.md", "sh", "As a crate")[0]
    succeed(package, checkout, {"CARGO_TARGET_DIR": str(folder / "target")})
    succeed("tar -xzf target/package/afflint-*.crate", folder)
    succeed("cargo install --locked --path afflint-*/ --root .", folder, start_build(folder))
    return folder


@pytest.fixture
def build_env(first_build: Path) -> dict[str, str]:
    """Variables for another build from source."""
    return start_build(first_build)


def start_build(first_build: Path) -> dict[str, str]:
    """Builds share their dependencies. Cargo is made to ask for afflint itself, which compile_once.py then supplies."""
    variables = {
        "CARGO_TARGET_DIR": str(ROOT / "target" / "packaging"),
        "RUSTC_WRAPPER": str(ROOT / "e2e" / "compile_once.py"),
        "AFFLINT_FIRST_BUILD": str(first_build),
    }
    succeed("cargo clean --release --package afflint", ROOT, variables)
    return variables


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if "first_build" in getattr(item, "fixturenames", ()):
            item.add_marker("from_source")
