"""The bounds on levers and loads, against figures that are worked out by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest

from meta_agent_ros.guard.checks.interface import Path
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.checks.loads import peak_loads
from meta_agent_ros.guard.checks.space.movements import Line
from meta_agent_ros.guard.checks.sweeps import sweep_along, way_to_rest
from meta_agent_ros.guard.checks.torque import Torque
from meta_agent_ros.guard.checks.trajectory import TrajectoryCheck
from meta_agent_ros.hardware.motion.trajectory import Trajectory

from support.boom import HOME, JOINTS, SPIN, boom, curve_through
from support.guard_bench import move, profile_with, quantities


@pytest.fixture
def robot(tmp_path):
    return boom(tmp_path, collision=False)


def test_lever_is_the_furthest_reach_and_a_little_overtravel(robot):
    assert robot[1].tool_levers == pytest.approx([1.0 + 0.3 + 0.01, 1, 0])


def test_tree_knows_which_joints_carry_which(robot):
    tree, tool = robot[1].tree, robot[1].tool
    assert tree.are_coupled([1, 2], [0]) and not tree.are_coupled([0, 1], [2])
    assert tree.placing(["slide", "flap"], 0) == tree.placing(["pan", "flap"], tool) == {*JOINTS}
    assert tree.placing(["flap"], tool) == {"flap"}
    assert tree.load_doubt(["pan", "flap"]) == pytest.approx([9.81 * 0.8] * 2 + [0], abs=1e-6)


def test_derived_acceleration_is_each_joint_s_own_effort_over_its_inertia(robot):
    derived = robot[0].derived
    assert derived.acceleration["flap"] == pytest.approx(6 / SPIN)
    assert derived.acceleration["slide"] == pytest.approx(40)
    assert derived.shared_acceleration["flap"] == 8


def test_slope_of_an_effort_covers_the_inertia_times_the_jerk(robot):
    rates = np.zeros((3, 1, 3))
    rates[2, 0, 2] = 10
    assert robot[1].slopes(list(rates))[0] == pytest.approx([0, 0, 10 * SPIN, 0])


@pytest.mark.parametrize("seed", range(3))
def test_no_load_changes_faster_than_its_slope(robot, seed):
    body, step = robot[1], 1e-6
    for position, *rates in np.random.default_rng(seed).uniform(-2, 2, (40, 4, 1, 3)):
        position[0, 1] = 0.6 + position[0, 1] / 5
        state = np.array([position, *rates[:2]])
        change = body.loads(*(state + step * np.array(rates))) - body.loads(*state)
        assert (np.abs(change) / step <= body.slopes(list(np.abs(rates))) + 1e-3).all()


def searched(load, slope=15.0):
    """Over ten spans of 0.1 s, with a limit of 1: the peak, its time, and each round's samples."""
    curve, rounds = curve_through(np.arange(1, 11) / 10, *[{}] * 10), []

    def loads(times):
        rounds.append(len(times))
        return load(times)[:, None]

    def slopes(rates):
        return np.full((len(rates[0]), 1), slope)

    (peak,), (time,) = peak_loads(curve, [0, 1, 2], np.zeros((3, 3)), slopes, loads, np.ones(1))
    return peak, time, rounds


def test_peak_between_two_samples_is_found_in_a_few_more():
    peak, time, rounds = searched(lambda t: np.maximum(1.2 - 15 * np.abs(t - 0.5), 0))
    assert peak == pytest.approx(1.2, rel=0.01) and time == pytest.approx(0.5, abs=0.002)
    assert sum(rounds) < 100


def test_load_at_its_limit_fails_and_one_below_passes_after_one_split():
    assert searched(lambda t: 0 * t + 0.99999)[0] > 1
    peak, _, rounds = searched(lambda t: 0 * t + 0.94)
    assert peak == 0.94 and len(rounds) == 2


def test_jump_in_velocity_takes_the_effort_of_one_control_period(robot):
    profile, body = robot
    curve = curve_through([1, 2], {"pan": 0.1}, {"pan": 0.5}, smooth=False)
    start = curve.state(0) * [[1], [0], [0]]
    path = Path(curve, start, Limits.of(profile, JOINTS), 100, True, sweep_along(body, curve, HOME))
    (excess,) = Torque(profile.limits).of_path(path)
    needed = 0.4 * 100 * (SPIN + 0.01 + 0.5**2)
    assert (excess.finding.joint, excess.finding.time) == ("pan", 2)
    assert (excess.finding.value, excess.slow_down) == pytest.approx((needed, needed / 15))


def test_stream_bears_the_load_of_another_stream_s_motion(robot):
    rates = np.array([[2.0, 9.0], [0.0, 9.0]])
    other = Line(("pan", "no_link"), np.zeros(2), np.ones(2), rates)
    way = way_to_rest(robot[1], HOME, ["slide"], [0.0], [0.5], [other], [0.0])
    assert way.loads[1] == pytest.approx(2.0**2 * 0.5)


def test_way_to_rest_leaves_out_joints_with_no_link_or_no_position(robot):
    names, ends = ["slide", "flap", "no_link"], [0.6, math.nan, 1.0]
    way = way_to_rest(robot[1], HOME | {"no_link": 0.0}, names, [1.0] * 3, ends)
    assert way.line.joints == ("slide",)


def test_effort_in_a_trajectory_needs_a_limit_and_keeps_to_it():
    limits = Limits.of(profile_with(joint={"max_effort": None}), ["a", "b"])
    for efforts, found in ([1, 0], {"effort"}), ([0, 20], set()), ([0, -21], {"effort"}):
        way = replace(move(0.1), efforts=np.array(efforts, float)[:, None])
        assert quantities(TrajectoryCheck(limits, np.zeros((3, 2))).examine(way)[0]) == found


@pytest.mark.parametrize(("velocity", "found"), [(0.025, set()), (0.05, {"acceleration"})])
def test_noise_in_the_measured_velocity_is_no_jump(velocity, found):
    limits, start = Limits.of(profile_with(), ["a", "b"]), np.array([[0, 0], [velocity, 0], [0, 0]])
    still = Trajectory.from_arrays(["a", "b"], [1], [[0, 0]])
    assert quantities(TrajectoryCheck(limits, start).examine(still)[0]) == found


@pytest.mark.parametrize("first", [0.9, 1.1])
def test_only_a_joint_that_is_outside_its_range_is_told_to_move_back_in(first):
    limits, start = Limits.of(profile_with(), ["a", "b"]), np.array([[first, 0], [0, 0], [0, 0]])
    verdict = TrajectoryCheck(limits, start).examine(move(1.2))[0]
    assert quantities(verdict) == {"position"} and ("back in" in verdict.message) == (first > 1)


def test_velocity_that_passes_its_limit_only_between_the_points_is_said_to():
    limits, points = Limits.of(profile_with(), ["a", "b"]), [[0.3, 0], [0.6, 0]]
    for velocity, is_between in (0, True), (2.5, False):
        way = Trajectory.from_arrays(["a", "b"], [0.2, 0.4], points, [[velocity, 0], [0, 0]])
        findings = TrajectoryCheck(limits, np.zeros((3, 2))).examine(way)[0].findings
        assert any("between the points" in each.message for each in findings) == is_between
