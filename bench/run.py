#!/usr/bin/env python3
"""The benchmark. Builds afflint, writes the inputs, and prints each figure beside its target.

Run `source .ci/tools` first. Exits 1 if a result is wrong or a target is missed; the targets are set for scale 10.
"""

from __future__ import annotations

import argparse
import json
import math
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from random import Random

import generate
from cliffs import CLIFFS, Cliff
from scheduler_rate import pods_a_second

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
MAIN_JOB = ["k8s", "--nodes", "cluster.json"]
PARTS = ["speed", "conftest", "cliffs", "results", "control-plane"]
# A cliff is run at its size and at a quarter of it. Linear growth is 4 times; quadratic, 16.
CLIFF_STEP = 4
CLIFF_GROWTH = 8

# A command, its folder, and the code that it must exit with.
Job = tuple[list[str], Path, int]


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


def run_once(command: list[str], folder: Path, code: int) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != code:
        sys.exit(f"in {folder}, `{' '.join(command)}` exits {process.returncode}, not {code}")
    return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def measure(jobs: list[Job], runs: int) -> list[Cost]:
    """Each job's median time and most memory. They take turns, so that a change in the machine's load falls on all."""
    rounds = [[run_once(*job) for job in jobs] for _ in range(runs)]
    return [
        Cost(statistics.median(cost.seconds for cost in costs), max(cost.mebibytes for cost in costs))
        for costs in zip(*rounds, strict=True)
    ]


def cached(folder: Path, write: Callable[[Path], object]) -> Path:
    """The input in `folder`, written again if a generator has changed since."""
    stamp = folder / ".written"
    newest = max((BENCH / name).stat().st_mtime for name in ("generate.py", "cliffs.py"))
    if not stamp.exists() or stamp.stat().st_mtime < newest:
        shutil.rmtree(folder, ignore_errors=True)
        # In a child, because a process's peak memory is inherited by those that it starts.
        child = multiprocessing.get_context("fork").Process(target=write, args=[folder])
        child.start()
        child.join()
        if child.exitcode:
            sys.exit(f"could not write {folder}")
        stamp.touch()
    return folder


class Benchmark:
    def __init__(self, binary: Path, data: Path, scale: int, runs: int) -> None:
        self.binary, self.data, self.scale, self.runs = str(binary), data, scale, runs
        self.missed = 0

    def input(self, scale: int) -> Path:
        return cached(self.data / f"scale-{scale}", partial(generate.main, scale=scale))

    def costs(self, *jobs: Job, runs: int = 0) -> list[Cost]:
        return measure([([self.binary, *words], folder, code) for words, folder, code in jobs], runs or self.runs)

    def output(self, *arguments: str, threads: int = 0) -> subprocess.CompletedProcess[bytes]:
        variables = {**os.environ, "RAYON_NUM_THREADS": str(threads)}
        command = [self.binary, *MAIN_JOB, *arguments]
        return subprocess.run(command, cwd=self.input(self.scale), env=variables, capture_output=True, check=False)

    def row(self, what: str, figure: str, target: str = "", met: bool = True) -> None:
        self.missed += not met
        print(f"{what:<52} {figure:>30}  {target}{'' if met else '  MISSED'}".rstrip(), flush=True)

    def ratio(self, what: str, ratio: float, *, least: float = 0, most: float = math.inf) -> None:
        target = f"at least {least:,}" if least else f"at most {most:,}"
        self.row(what, f"{ratio:,.1f} times", target, least <= ratio <= most)

    @cached_property
    def trio(self) -> list[Cost]:
        """The main job, the same with no snapshot, and the same at scale 1."""
        large = self.input(self.scale)
        return self.costs((MAIN_JOB, large, 1), (["k8s"], large, 0), (MAIN_JOB, self.input(1), 1))

    @property
    def main_job(self) -> Cost:
        return self.trio[0]

    def speed(self) -> None:
        job, alone, small = self.main_job, self.trio[1].seconds, self.trio[2].seconds
        self.row(f"afflint {' '.join(MAIN_JOB)}, scale {self.scale}", f"{job.seconds:.3f} s")
        for line in self.output("--timings").stderr.decode().splitlines():
            print(f"    {line}")
        self.row("peak memory", f"{job.mebibytes:.0f} MiB", "at most 400", job.mebibytes <= 400)
        self.ratio(f"against no snapshot ({alone:.3f} s)", job.seconds / alone, most=4)
        self.ratio(f"against scale 1 ({small:.3f} s)", job.seconds / small, most=15)

        folder = cached(self.data / "one-file", write_one_file)
        both = self.costs((["app.yaml", "--nodes", "nodes.json"], folder, 0), (["--version"], folder, 0), runs=200)
        one, version = (cost.seconds for cost in both)
        self.ratio(f"one file, 10 nodes ({one * 1000:.1f} ms), against --version", one / version, most=5)

    def conftest(self) -> None:
        command = ["conftest", "test", "--policy", str(BENCH / "policy"), "k8s"]
        cost = run_once(command, self.input(self.scale), 1)
        what = f"faster than conftest ({cost.seconds:.1f} s, {cost.mebibytes:.0f} MiB)"
        self.ratio(what, cost.seconds / self.main_job.seconds, least=30)

    def cliffs(self) -> None:
        for index, cliff in enumerate(CLIFFS):
            size = cliff.size * self.scale // 10
            small, large = self.costs(*(self.cliff_job(index, cliff, it) for it in (size // CLIFF_STEP, size)))
            growth = large.seconds / small.seconds
            figure = f"{small.seconds:.3f} to {large.seconds:.3f} s, {large.mebibytes:.0f} MiB"
            target = f"{growth:.1f} times for {CLIFF_STEP} times the input; at most {CLIFF_GROWTH}"
            self.row(f"{size:,} {cliff.name}", figure, target, growth <= CLIFF_GROWTH)

    def cliff_job(self, index: int, cliff: Cliff, size: int) -> Job:
        folder = cached(self.data / f"cliff-{index + 1}-{size}", partial(cliff.write, size=size))
        return ["k8s", "--nodes", "nodes.json"], folder, int(cliff.all_fail)

    def results(self) -> None:
        outputs = [self.output("--format", "json", threads=threads).stdout for threads in (1, 2, 7)]
        findings = json.loads(outputs[0])["findings"]
        errors = sorted((it["rule"], it["workload"].split("/")[2]) for it in findings if it["severity"] == "error")
        planted = [("missing-toleration", f"app-{index:05}") for index in range(99, 1000 * self.scale, 100)]
        self.row("errors", str(len(errors)), f"exactly the {len(planted)} planted", errors == planted)
        self.row("distinct outputs for 1, 2 and 7 threads", str(len(set(outputs))), "1", len(set(outputs)) == 1)

    def control_plane(self) -> None:
        ours = json.loads(self.output("--format", "json").stdout)["summary"]["placed"] / self.main_job.seconds
        theirs = pods_a_second(self.input(self.scale))
        self.ratio(f"{ours:,.0f} pods a second, against {theirs:.0f} for real", ours / theirs, least=1000)


def write_one_file(folder: Path) -> None:
    folder.mkdir(parents=True)
    rng = Random(0)
    (folder / "app.yaml").write_text(generate.manifest(0, 20, rng))
    generate.write_list(folder / "nodes.json", [generate.node(index, rng) for index in range(10)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS[:-1], help="default: all but control-plane")
    parser.add_argument("--scale", type=int, default=10, help="10, the default, is 5,000 nodes")
    parser.add_argument("--runs", type=int, default=11, help="of each command, whose median counts")
    parser.add_argument("--binary", type=Path, help="measure this, and build nothing")
    parser.add_argument("--data", type=Path, default=ROOT / "target" / "bench", help="where the inputs are kept")
    args = parser.parse_args()
    if not args.binary:
        subprocess.run(["cargo", "build", "--release", "--locked", "--target-dir", "target"], cwd=ROOT, check=True)
    binary = args.binary or ROOT / "target" / "release" / "afflint"
    benchmark = Benchmark(binary.resolve(), args.data, args.scale, args.runs)
    parts = [benchmark.speed, benchmark.conftest, benchmark.cliffs, benchmark.results, benchmark.control_plane]
    for name, part in zip(PARTS, parts, strict=True):
        if name in args.only:
            part()
    return int(benchmark.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
