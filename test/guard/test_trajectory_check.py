import math

import numpy as np
import pytest

from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.checks.trajectory import TrajectoryCheck
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import MAX_POINTS, Trajectory, Waypoint
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.validation.verdict import RejectionError

from support.guard_bench import JOINT, START, Bench, move, profile_with, quantities
from support.trajectory_oracle import INSIDE, UNSAFE, judge_case


def judge(points, start=None, **limits):
    profile = HardwareProfile(name="one", joints={"a": JOINT | limits})
    state = None if start is None else np.array([[start[0]], [start[1]], [0.0]])
    waypoints = [Waypoint(time, *([value] for value in values)) for time, *values in points]
    check = TrajectoryCheck(Limits.of(profile, ["a"]), state)
    return check.examine(Trajectory.from_points(["a"], waypoints))[0]


@pytest.mark.parametrize("block", [2, 512])
def test_verdicts_agree_with_an_independent_dense_oracle(monkeypatch, block):
    monkeypatch.setattr("meta_agent_ros.hardware.motion.curve.BLOCK", block)
    cases = [judge_case(seed) for seed in range(400)]
    unsafe, safe = [c for c in cases if c.excess > UNSAFE], [c for c in cases if c.excess < -INSIDE]
    assert min(len(unsafe), len(safe)) > 80
    assert not any(case.accepted for case in unsafe)
    assert all(case.accepted for case in safe)
    assert all(case.slow_down_holds for case in cases)


def test_curve_that_leaves_limits_between_waypoints_is_rejected():
    (finding,) = judge([(2.0, 0.9, 0.0)], start=(0.9, 1.0)).violations
    assert (finding.joint, finding.quantity, finding.limit) == ("a", "position", 1.0)
    assert finding.value == pytest.approx(0.9 + 8 / 27, rel=1e-5)
    assert finding.time == pytest.approx(2 / 3, abs=0.01)


def test_too_fast_a_move_is_told_the_slow_down_that_passes():
    verdict = judge([(0.75, 1.0, 0.0, 0.0)], start=(0, 0), max_acceleration=100)
    assert (
        verdict.message
        == "a: velocity 2.5 rad/s at t = 0.375 s exceeds 2 rad/s; 1.26 times slower would pass"
    )


def test_motion_exactly_at_its_limits_is_accepted():
    assert judge([(0.75, 1.0, 0.0)], start=(0, 0), max_acceleration=6 / 0.75**2).accepted


def test_straight_lines_jump_in_velocity_which_a_derived_limit_forbids_too():
    for limit in 10, None:
        verdict = judge([(1.0, 0.5), (2.0, 0.0)], start=(0, 0), max_acceleration=limit)
        assert "give every point velocities" in verdict.message


def test_first_point_due_at_once_must_be_where_the_joint_is():
    points = [(0.0, 0.5, 0.0), (1.0, 0.6, 0.0)]
    assert judge(points, start=(0.495, 0)).accepted
    assert quantities(judge(points, start=(0, 0))) == {"position_step"}


def test_trajectory_must_end_at_rest():
    assert "end at rest" in judge([(1.0, 0.5, 0.1)], start=(0, 0)).message


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("targets", "accepted"),
    [([0.5], True), ([1.1], True), ([1.3], False), ([1.05, 1.1], False), ([0.9, 1.1], False)],
)
def test_joint_outside_its_limits_may_only_move_back_in(side, targets, accepted):
    points = [(n + 1.0, side * target, 0.0) for n, target in enumerate(targets)]
    assert judge(points, start=(side * 1.2, 0)).accepted == accepted


def test_without_a_state_a_point_outside_is_no_recovery():
    assert quantities(judge([(1.0, 1.2, 0.0), (2.0, 0.5, 0.0)])) == {"position"}


def test_continuous_joint_takes_the_short_way_only_to_the_first_point():
    free = {"type": "continuous", "min_position": None, "max_position": None}
    assert judge([(1.0, 2 * math.pi + 0.1, 0.0)], start=(0, 0), **free).accepted
    assert not judge([(1.0, 0.1, 0.0), (2.0, 2 * math.pi, 0.0)], start=(0, 0), **free).accepted


@pytest.mark.parametrize(
    ("joints", "points", "cause"),
    [
        (["a"], [Waypoint(1, [math.nan])], "position at point 0 is nan"),
        (["a"], [Waypoint(1, [0], [math.inf])], "velocity at point 0 is inf"),
        (["a"], [Waypoint(1, [1e300])], "not a usable number"),
        (["a"], [], "no points"),
        ([], [Waypoint(1, [])], "no joint names"),
        (["a"], [Waypoint(1, [])], "0 positions for 1 joints"),
        (["a", "b"], [Waypoint(1, [0, 0], [0])], "1 velocities for 2 joints"),
        (["a"], [Waypoint(1, [0], [], [0])], "accelerations without velocities"),
        (["a", "a"], [Waypoint(1, [0, 0])], "a: repeated joint"),
        (["a"], [Waypoint(1, [0]), Waypoint(1, [0])], "times must increase"),
        (["a"], [Waypoint(-1, [0])], "has time -1"),
        (["a"], [None] * (MAX_POINTS + 1), "exceeds 2"),
    ],
)
def test_malformed_trajectory_is_rejected_with_its_cause(joints, points, cause):
    with pytest.raises(RejectionError, match=cause):
        Trajectory.from_points(joints, points)


def test_unknown_joint_and_missing_limit_mean_no_motion():
    bench = Bench(profile_with(joint={"max_velocity": None}))
    assert "must give max_velocity" in bench.guard.submit(move(0.1)).verdict.message
    stranger = Trajectory.from_arrays(["c"], [1], [0])
    assert "c: unknown joint" in bench.guard.submit(stranger).verdict.message
    assert not bench.sent


def test_mimic_joint_narrows_its_leader_and_cannot_be_commanded():
    follower = JOINT | {"mimic": {"joint": "a", "multiplier": -2, "offset": 0.2}}
    bench = Bench(profile_with(joints={"a": JOINT, "b": JOINT, "f": follower}))
    assert bench.guard.submit(move(0.7, 3)).verdict.violations[0].limit == pytest.approx(0.6)
    assert "mimic" in bench.guard.submit(Trajectory.from_arrays(["f"], [1], [0])).verdict.message
    assert bench.guard.submit(move(0.55, 3)).verdict.accepted


def test_partial_joint_list_needs_consent_and_the_others_then_hold():
    bench, partial = Bench(), Trajectory.from_arrays(["b"], [1], [0.2], [0])
    bench.place(0.3)
    assert "a: left out" in bench.guard.submit(partial).verdict.message
    assert bench.guard.submit(partial, hold_others=True).verdict.accepted
    assert bench.sent[0].joints == ("a", "b")
    assert bench.sent[0].points()[-1].positions == [0.3, 0.2]


def test_stamp_is_folded_into_the_times_that_are_checked_and_sent():
    bench = Bench()
    assert not bench.guard.submit(move(0.9, 1.0), delay=-0.8).verdict.accepted
    assert "ended 1 s ago" in bench.guard.submit(move(0.1, 1.0), delay=-2).verdict.message
    assert bench.guard.submit(move(0.9, 0.2), delay=1.0).verdict.accepted
    assert bench.sent[0].duration == pytest.approx(START + 1.2, abs=1e-3)


def test_past_stamp_that_jumps_into_the_curve_is_judged_as_that_jump():
    bench = Bench()
    curve = Trajectory.from_arrays(["a", "b"], [0, 2], [[0, 0], [0.8, 0]], np.zeros((2, 2)))
    assert "position_step" in quantities(bench.guard.submit(curve, delay=-1).verdict)
    assert bench.guard.submit(curve, delay=-0.005).verdict.accepted


@pytest.mark.parametrize("seed", range(40))
def test_planned_move_passes_the_check_and_ends_at_its_target(seed):
    random = np.random.default_rng(seed)
    limits = {
        "max_jerk": random.choice([None, 30, 5000]),
        "max_acceleration": random.choice([None, 3]),
    }
    bench = Bench(profile_with(joint=limits))
    bench.place(random.uniform(-0.9, 0.9))
    targets = {"a": random.choice([1.0, random.uniform(-1, 1)]), "b": random.choice([1e-5, -0.7])}
    run = bench.guard.move(targets, random.choice([0.05, 0.5, 1.0]))
    assert run.verdict.accepted, run.verdict.message
    assert bench.sent[0].points()[-1].positions == list(targets.values())


def test_move_beyond_a_limit_or_to_nan_is_rejected():
    bench = Bench()
    assert bench.guard.move({"a": 90}, 0.5).reason == "a: position 90 rad exceeds 1 rad"
    assert "nan" in bench.guard.move({"a": math.nan}, 0.5).reason
    assert "speed" in bench.guard.move({"a": 0.1}, 1.5).reason
    assert not bench.sent


@pytest.mark.parametrize(("position", "velocity"), [(0, 1.9), (0.85, 1.5), (0, -0.5), (0, 0)])
def test_stop_is_a_trajectory_that_ends_at_rest_inside_the_limits(position, velocity):
    bench = Bench()
    bench.guard.submit(move(0.5, 3))
    bench.place(position, velocity)
    bench.supervisor.stop("test")
    curve = Curve.through(bench.sent[-1], np.array([[position, 0], [velocity, 0], [0, 0]]))
    times = np.linspace(0, curve.duration, 500)
    assert len(bench.sent) == 2
    assert not bench.sent[-1].values[1, :, -1].any()
    assert np.abs(curve.sample(times)).max() <= 1 + 1e-9
    assert np.abs(curve.sample(times, 2)).max() <= 10


def test_joints_that_move_unreported_and_not_by_the_guard_get_no_trajectory():
    bench = Bench()
    for step in range(1, 9):
        bench.place(step * 0.01, velocity=1.0)
    assert "wait until they rest" in bench.guard.submit(move(0.5)).verdict.message
