"""Strangers' robots, imported with defaults. benchmarks/guard_generated.py runs many more."""

import re

import pytest
from generated_runs import GROUPS, run

RUNS = 20
PASSING = r": (velocity|acceleration) "


@pytest.mark.parametrize("first", range(0, 200, RUNS))
def test_no_harm_is_done_and_feasible_commands_pass(first, tmp_path):
    results = [run(seed, tmp_path) for seed in range(first, first + RUNS)]
    faults = {
        group: [
            (each.story, fault) for each in results if each.group == group for fault in each.faults
        ]
        for group in GROUPS
    }
    assert not faults["no effort controller"]
    # On efforts a rate can pass its limit before the guard sees it, and then it stops the robot.
    assert not [each for each in faults["efforts"] if not re.search(PASSING, each[1])]
    feasible = sum(each.feasible for each in results)
    assert feasible > 100 and sum(each.hindered for each in results) <= 0.01 * feasible
