"""The bounds on levers and loads, against figures that are worked out by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest

from meta_agent_ros.guard.checks.body import Body
from meta_agent_ros.guard.checks.derived import completed, derivations
from meta_agent_ros.guard.checks.interface import Path
from meta_agent_ros.guard.checks.joint_limits import check_curve
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.checks.loads import peak_loads
from meta_agent_ros.guard.checks.space.movements import Line
from meta_agent_ros.guard.checks.sweeps import sweep_along, way_to_rest
from meta_agent_ros.guard.checks.torque import Torque
from meta_agent_ros.guard.checks.trajectory import TrajectoryCheck
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile

from support.boom import HOME, JOINTS, SPIN, TURNING, boom, curve_through
from support.guard_bench import move, profile_with, quantities
from support.shaped_arm import LINKS, shaped


@pytest.fixture
def robot(tmp_path):
    return boom(tmp_path, collision=False)


def test_lever_is_the_furthest_reach_from_the_axis_and_a_little_overtravel(tmp_path):
    robot = boom(tmp_path, workspace={"tool": "tool", "tool_offset": [0, 0, 2]})
    assert robot[1].tool_levers == pytest.approx([1.0 + 0.3 + 0.01, 1, 0])


def test_tree_knows_which_joints_carry_which(robot):
    tree, tool = robot[1].tree, robot[1].tool
    assert (
        tree.are_coupled([1, 2], [0])
        and tree.are_coupled([0], [1, 2])
        and not tree.are_coupled([0, 1], [2])
    )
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
    curve = curve_through([0.5, 1, 2], {"pan": 0.05}, {"pan": 0.1}, {"pan": 0.5}, smooth=False)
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


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize(
    ("goal", "seconds", "quantity", "slow_down"),
    [(0.9, 0.6, "velocity", 2.25 / 2), (0.1, 0.1, "acceleration", 6**0.5)],
)
def test_rate_is_bounded_either_way_with_the_least_slow_down(
    goal, seconds, quantity, slow_down, side
):
    roomy = profile_with(joint={"max_acceleration": 100} if quantity == "velocity" else {})
    way = Trajectory.from_arrays(["a", "b"], [seconds], [[side * goal, 0]], [[0, 0]])
    verdict = TrajectoryCheck(Limits.of(roomy, ["a", "b"]), np.zeros((3, 2))).examine(way)[0]
    assert quantities(verdict) == {quantity}
    assert verdict.slow_down == pytest.approx(slow_down, abs=0.011)


def test_limits_that_are_not_stated_are_filled_in_on_the_safe_side():
    endless = {"type": "continuous", "min_position": None, "max_position": None}
    limits = Limits.of(profile_with(joint=endless), ["a"])
    assert (limits.low[0], limits.high[0], limits.crawl[0]) == (-math.inf, math.inf, 0.1)
    hand = profile_with("gripper", {"max_acceleration": None}, {"joints": ["a"]})
    assert Limits.of(hand, ["a"]).acceleration == pytest.approx([2 / 0.2])


def test_all_joints_can_brake_at_once_within_their_efforts(tmp_path):
    data = shaped(tmp_path, collision=False)[0]
    data["joints"] = {name: TURNING | {"max_effort": 40} for name in LINKS}
    profile = completed(HardwareProfile.model_validate(data))
    body, shared = Body(profile, profile.urdf), list(profile.derived.shared_acceleration.values())
    level = {"lift": math.pi / 2}
    weights = np.abs(list(body.gravity(level).values()))
    needed = np.abs(body.inertia(level, body.joints)) @ body.braking + weights
    assert 30 < needed.max() <= 40 and min(shared) < 8


def test_stated_acceleration_that_the_motor_cannot_give_is_named(tmp_path):
    profile, _ = boom(tmp_path, more_joints={"flap": TURNING | {"max_effort": 1.5}})
    (note,) = derivations(profile)
    assert note.startswith("flap:") and "only 5 rad" in note


def test_joints_that_a_curve_does_not_move_rest_at_their_pose(robot):
    curve = curve_through([1], {"pan": 1})
    curve = type(curve)(("pan",), curve.knots, curve.coefficients[:, :1])
    sweep, middle = sweep_along(robot[1], curve, HOME), np.array([0.5])
    assert sweep.motion(middle)[0] == pytest.approx([0.5, 0.5, 0])
    assert sweep.motion(middle, 1)[0] == pytest.approx([1.5, 0, 0])


def test_curve_s_joints_that_the_urdf_lacks_are_left_out(robot):
    curve = curve_through([1], {"pan": 1})
    curve = type(curve)(("pan", "no_link", "flap"), curve.knots, curve.coefficients)
    assert sweep_along(robot[1], curve, HOME).curve.joints == ("pan", "flap")


def test_weights_are_gravity_s_efforts_at_the_pose_itself(tmp_path):
    profile = HardwareProfile.model_validate(shaped(tmp_path, collision=False)[0])
    body, pose = Body(profile, profile.urdf), {"lift": 0.7}
    efforts, slopes = body.weights(pose, ["lift", "elbow"])
    assert efforts[0] == pytest.approx(body.gravity(pose)["lift"], abs=1e-9)
    assert slopes[0, 0] == pytest.approx(efforts[0] / math.tan(0.7), rel=1e-3)


def test_jump_in_velocity_is_named_and_slowed_by_the_worst_joint():
    limits = Limits.of(profile_with(), ["a", "b"])
    way = Trajectory.from_arrays(["a", "b"], [1, 2], [[0, 0], [0.2, 0.9]])
    verdict = TrajectoryCheck(limits, np.zeros((3, 2)), rate=100).examine(way)[0]
    assert verdict.slow_down == pytest.approx(9, abs=0.011)
    assert all("give every point velocities" in each.message for each in verdict.findings)
    last = Trajectory.from_arrays(["a", "b"], [1, 2, 3], [[0.05, 0], [0.15, 0], [0.3, 0]])
    verdict = TrajectoryCheck(limits, np.zeros((3, 2)), rate=100).examine(last)[0]
    assert verdict.findings[0].time == 3 and "give every point velocities" in verdict.message


def test_jump_in_acceleration_is_slowed_by_its_square_root():
    limits = Limits.of(profile_with(joint={"max_jerk": 15}), ["a", "b"])
    curve = Curve.through(way := move(0.1), start := np.zeros((3, 2)))
    assert not check_curve(curve, start, limits, 100, may_recover=True)
    curve = Curve.through(replace(way, given=np.array([2])), start)
    (excess,) = check_curve(curve, start, limits, 100, may_recover=True)
    assert (excess.finding.value, excess.slow_down) == pytest.approx((60, 2))
    assert "is not 0" not in excess.finding.message
