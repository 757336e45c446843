#!/usr/bin/env python3
"""A RUSTC_WRAPPER under which every way of installing afflint runs in full, and afflint itself is compiled once.

Cargo would compile it again for each, as each has its own copy of the source. The first build must be of the packaged
crate, which has the fewest files. A later one gets that binary if it has the same files, dependencies and options,
since rustc would make the same program. Any other is compiled.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from hashlib import sha256
from itertools import pairwise
from pathlib import Path

# `cargo package` writes these. What they say reaches rustc as its options.
GENERATED = {"Cargo.toml", "Cargo.toml.orig", "Cargo.lock", ".cargo_vcs_info.json"}


def main(rustc: str, arguments: list[str]) -> int:
    if values_of("--crate-name", arguments) != ["afflint"]:
        os.execvp(rustc, [rustc, *arguments])
    store = Path(os.environ["AFFLINT_FIRST_BUILD"])
    is_binary = values_of("--crate-type", arguments) == ["bin"]
    record = store / "library.json"

    if not (store / "afflint").exists():
        code = run(rustc, arguments)
        if not is_binary:
            files = [str(path) for path in Path().rglob("*") if str(path) not in GENERATED]
            record.write_text(json.dumps({"options": options(arguments), "files": digests(files)}))
        elif code == 0:
            shutil.copy(output_of(arguments), store / "afflint")
        return code

    # The binary goes the way of the library, which was compiled just before it.
    reused = store / "library-was-reused"
    if not is_binary:
        first = json.loads(record.read_text())
        reused.unlink(missing_ok=True)
        if first == {"options": options(arguments), "files": digests(list(first["files"]))}:
            reused.touch()
    if not reused.exists():
        # Optimising it again would take minutes, and show nothing about a package.
        return run(rustc, [*arguments, "-Copt-level=0"])

    code = compile_stub(rustc, arguments)
    if is_binary and code == 0:
        shutil.copy(store / "afflint", output_of(arguments))
    return code


def values_of(flag: str, arguments: list[str]) -> list[str]:
    return [value for name, value in pairwise(arguments) if name == flag]


def options(arguments: list[str]) -> list[str]:
    """All that shapes the program. A dependency's file name has a hash of its version, features and options."""
    names_the_copy = ("metadata=", "extra-filename=")
    codegen = [value for value in values_of("-C", arguments) if not value.startswith(names_the_copy)]
    dependencies = [Path(value).name for value in values_of("--extern", arguments)]
    edition = [argument for argument in arguments if argument.startswith("--edition")]
    return [*codegen, *dependencies, *edition, *values_of("--cfg", arguments), *values_of("--target", arguments)]


def digests(files: list[str]) -> dict[str, str]:
    return {name: sha256(Path(name).read_bytes()).hexdigest() for name in files if Path(name).is_file()}


def output_of(arguments: list[str]) -> Path:
    (suffix,) = [value.partition("=")[2] for value in values_of("-C", arguments) if value.startswith("extra-filename=")]
    return Path(*values_of("--out-dir", arguments), f"afflint{suffix}")


def compile_stub(rustc: str, arguments: list[str]) -> int:
    """An empty program gives Cargo the files and messages that it waits for."""
    with tempfile.TemporaryDirectory() as folder:
        stub = Path(folder, "stub.rs")
        stub.write_text("pub fn main() {}\n")
        return run(rustc, [str(stub) if argument.endswith(".rs") else argument for argument in arguments])


def run(rustc: str, arguments: list[str]) -> int:
    # Cargo's jobserver is a pair of inherited descriptors.
    return subprocess.run([rustc, *arguments], close_fds=False, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
