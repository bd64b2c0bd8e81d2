"""Strangers' robots, imported with defaults. benchmarks.guard.generated_robots runs many more."""

import re

import pytest

from support.generated_runs import BLIND, EFFORTS, PLAIN, SHARED, Run

pytestmark = pytest.mark.timeout(900)  # the fixture makes all of the runs


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("robot")
    runs = (Run(seed, folder) for seed in range(200))
    return [each.play() for each in runs if each.result.group != BLIND]


def test_no_harm_is_done(results):
    faults = [(each, fault) for each in results for fault in each.faults]
    # On efforts a rate can pass its limit before it is seen, and jolt the chain's other joints.
    known = {PLAIN: "$^", EFFORTS: r"effort \w+: (velocity|acceleration) "}
    known[SHARED] = r"\w+ \w+: (velocity|acceleration|effort) "
    assert not [
        (each.story, fault) for each, fault in faults if not re.match(known[each.group], fault)
    ]


def test_feasible_commands_pass(results):
    feasible = sum(each.feasible for each in results)
    assert feasible > 5000 and sum(each.hindered for each in results) <= 0.01 * feasible


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(1816, id="wild positions are braked and taken up again beside an obstacle"),
        pytest.param(1283, id="seven coupled efforts are stopped while they speed up"),
        pytest.param(1118, id="the weight would topple the soft hold of five efforts"),
        pytest.param(11538, id="a joint that swings after a stop is taken for a hand on another"),
    ],
)
def test_hard_case_does_no_harm(seed, tmp_path):
    assert not Run(seed, tmp_path).play().faults
