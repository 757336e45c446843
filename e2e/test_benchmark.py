"""The benchmark's results at its usual size. Nothing here is timed."""

import json
import subprocess

import pytest
from cliffs import CLIFFS
from projects import succeed


def test_exactly_the_planted_errors_are_found_with_any_number_of_threads(afflint, root, tmp_path):
    output = succeed(f"bench/run.py --only results --scale 1 --binary {afflint} --data {tmp_path}", root)
    assert "exactly the 10 planted" in output


@pytest.mark.parametrize("cliff", CLIFFS, ids=lambda cliff: cliff.manifests.__name__)
def test_each_cliff_fits_or_fails_as_it_should(afflint, cliff, tmp_path):
    cliff.write(tmp_path, 60)
    command = [afflint, "k8s", "--nodes", "nodes.json", "--format", "json"]
    summary = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=False).stdout)["summary"]
    assert summary["errors"] == (60 if cliff.all_fail else 0)
    assert (summary["placed"] < summary["replicas"]) == cliff.all_fail
