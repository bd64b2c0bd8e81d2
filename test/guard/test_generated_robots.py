"""Strangers' robots, imported with defaults. benchmarks/guard_generated.py runs many more."""

import re

import pytest
from generated_runs import EFFORTS, PLAIN, Run

RUNS = 25


@pytest.mark.parametrize("first", range(0, 200, RUNS))
def test_no_harm_is_done_and_feasible_commands_pass(first, tmp_path):
    runs = (Run(seed, tmp_path) for seed in range(first, first + RUNS))
    results = [each.play() for each in runs if each.result.group in (PLAIN, EFFORTS)]
    faults = [(each, fault) for each in results for fault in each.faults]
    # On efforts a rate can pass its limit before it is seen and braked.
    assert not [
        (each.story, fault)
        for each, fault in faults
        if each.group == PLAIN or not re.search(r"^effort \w+: (velocity|acceleration) ", fault)
    ]
    feasible = sum(each.feasible for each in results)
    assert feasible > 100 and sum(each.hindered for each in results) <= 0.01 * feasible
