"""Strangers' robots, imported with defaults. benchmarks/guard_generated.py runs many more."""

import pytest
from generated_runs import run

RUNS = 20


@pytest.mark.parametrize("first", range(0, 200, RUNS))
def test_no_harm_is_done_and_feasible_commands_pass(first, tmp_path):
    results = [run(seed, tmp_path) for seed in range(first, first + RUNS)]
    harmed = [each for each in results if not (each.is_blind or each.is_only_jolted)]
    assert not [(each.story, each.faults) for each in harmed]
    feasible = sum(each.feasible for each in results)
    assert feasible > 100 and sum(each.hindered for each in results) <= 0.01 * feasible
