"""afflint against the real scheduler and controllers, on seeded random sets of workloads."""

from differential import compare


def test_errors_are_real_and_placements_are_accepted(afflint, plane, tmp_path):
    counts, faults = compare(plane, afflint, range(30), tmp_path)

    assert faults == []
    # These two do not depend on the scheduler's order, and show that both claims were put to the test.
    assert counts["errors that a replica cannot run"] >= 10
    assert counts["placements accepted by the scheduler"] >= 100
