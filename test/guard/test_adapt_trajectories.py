import numpy as np
import pytest

from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.validation.hooks import Hook, HookChain
from meta_agent_ros.validation.verdict import Finding

from support.adapting import adapting_robot, arrivals, beyond_the_limits, lag_of, play, wave
from support.control_arm import HOME, JOINTS, described, simulated
from support.guard_bench import START, Bench, profile_with, quantities
from support.trajectory_oracle import peaks

REST = np.zeros((3, 2))


def bench(adapt=True, hooks=None, **joint):
    return Bench(profile_with(joint=joint, controller={"adapt": adapt}), hooks)


def trapezoid(way=0.9, speed=2.0, push=10.0):
    """At the limits, and sampled every 0.1 s, as MoveIt's plans are."""
    ramp, end = speed / push, way / speed + speed / push
    t = np.append(np.arange(0, end - 1e-6, 0.1), end)
    up, down = np.minimum(t, ramp), np.maximum(t - end + ramp, 0)
    a = push * (up**2 - down**2) / 2 + speed * np.maximum(t - ramp, 0), push * (up - down)
    a = *a, push * ((t < ramp) * 1.0 - (down > 0))
    return Trajectory.from_arrays("ab", t, *(np.outer(row, [1, -0.5]) for row in a))


def dense(trajectory, count=4000):
    return Curve.through(trajectory, REST).sample(np.linspace(0, trajectory.duration, count))


def distance_from(points, path):
    return np.linalg.norm(points[:, None] - path, axis=2).min(axis=1).max()


CORNER = Trajectory.from_arrays("ab", [1, 2, 3], [[0.5, 0], [0.5, 0.5], [0, 0.5]])
TOO_FAST = Trajectory.from_arrays("ab", [0.3], [[0.9, -0.9]], [[0, 0]])


@pytest.mark.parametrize("jerk", [None, 100])
@pytest.mark.parametrize("asked", [trapezoid(), CORNER, TOO_FAST])
def test_a_trajectory_is_run_along_its_path_within_the_limits(asked, jerk):
    plain = bench(adapt=False, max_jerk=jerk).guard.submit(asked).verdict
    assert not plain.accepted and "with `adapt: true`" in plain.message

    robot = bench(max_jerk=jerk)
    verdict = robot.guard.submit(asked).verdict
    assert verdict.accepted and "adapted: it was retimed along its path" in verdict.message
    (sent,) = robot.sent
    points = [point for point in sent.points() if point.time]
    highest = peaks(REST, points, np.zeros(2))[2:, 0]
    assert (highest <= [2, 10, jerk or np.inf]).all()
    assert distance_from(dense(sent, 500), dense(asked)) < 0.002
    assert sent.values[0, :, -1] == pytest.approx(asked.values[0, :, -1])
    assert sent.duration >= asked.duration
    assert asked is TOO_FAST or sent.duration <= 1.1 * asked.duration + 0.3 + START


def test_what_passes_as_it_is_is_not_changed():
    robot, asked = bench(), TOO_FAST.slowed(5)
    assert robot.guard.submit(asked).verdict.message == "accepted"
    assert np.array_equal(robot.sent[0].values[:, :, 1:], asked.values)
    assert robot.sent[0].times[1:] - robot.sent[0].times[0] == pytest.approx(asked.times)


def test_an_exact_trajectory_is_rejected_instead():
    verdict = bench().guard.submit(TOO_FAST, exact=True).verdict
    assert verdict.slow_down and not verdict.adapt_would_pass


@pytest.mark.parametrize("end", [0.5, 0.97, 1.0])
def test_one_that_ends_in_motion_comes_to_rest_at_its_last_point(end):
    robot = bench()
    run = robot.guard.submit(Trajectory.from_arrays("ab", [1.5], [[end, 0]], [[1, 0]]))
    assert run.verdict.accepted and "to rest at its last point" in run.verdict.message
    assert dense(robot.sent[0])[:, 0].max() == pytest.approx(end, abs=1e-8)
    assert not robot.sent[0].values[1, :, -1].any()


def test_a_curve_that_bulges_past_the_range_is_run_straight():
    asked = Trajectory.from_arrays("ab", [1, 3], [[0.99, 0], [0.9, 0]], [[1, 0], [0, 0]])
    assert "straight lines" in bench().guard.submit(asked).verdict.message


@pytest.mark.parametrize(
    ("times", "positions", "quantity"),
    [([2], [[1.2, 0]], "position"), ([0, 2], [[0.5, 0], [0.6, 0]], "position_step")],
)
@pytest.mark.parametrize("adapt", [True, False])
def test_nonsense_is_still_rejected(times, positions, quantity, adapt):
    robot = bench(adapt)
    verdict = robot.guard.submit(Trajectory.from_arrays("ab", times, positions)).verdict
    assert quantity in quantities(verdict) and not verdict.adapt_would_pass and not robot.sent


def test_hooks_judge_what_would_be_sent():
    seen = []

    def refuse(action):
        seen.append(action.inputs["trajectory"].duration)
        return [Finding("not today")]

    robot = bench(hooks=HookChain([Hook("refuse", refuse)]))
    assert "not today" in robot.guard.submit(TOO_FAST).verdict.message
    assert seen[0] > 0.6 and not robot.sent


def test_the_tool_speed_is_kept_too():
    profile, settings = described("position")
    profile["controllers"]["arm"]["adapt"] = True
    profile["workspace"] = {"tool": "tool", "max_tool_speed": 0.2}
    robot = simulated(profile, settings)
    motion = robot.execute(Trajectory.from_arrays(["waist"], [0.5], [1.0]))
    assert motion.completed and "for its tool speed" in motion.verdict.message
    recording = motion.recording
    assert np.abs(recording.reference - recording.position).max() < 0.01


def test_chunks_of_a_policy_are_joined_without_a_stop():
    robot, began, speeds = adapting_robot(), 0.0, []
    for _ in range(8):
        times = np.arange(11) * 0.1
        chunk = Trajectory.from_arrays(JOINTS, times[1:], wave(began + times[1:]))
        assert (verdict := robot.guard.submit(chunk).verdict).accepted, verdict.message
        robot.wait(0.3)
        began += 0.3
        speeds.append(abs(robot.state()["waist"].velocity))
    assert min(speeds[1:]) > 0.2 and not robot.simulator.violations()
    assert abs(robot.state()["waist"].position - wave(began)[0]) < 0.1


def test_servo_points_are_followed_closely():
    robot = adapting_robot()
    verdicts, rows = play(robot, arrivals(wave, 3, 50), 50)
    assert all(verdict.accepted for verdict in verdicts)
    assert lag_of(rows, wave) < 0.11 and not robot.simulator.violations()


def test_wild_servo_points_pass_no_limit():
    robot = adapting_robot()
    verdicts, rows = play(robot, arrivals(beyond_the_limits, 5, 50, 0.02, 0.05), 50)
    assert all(verdict.accepted or "far outside" in verdict.message for verdict in verdicts)
    assert rows[:, 1].max() > 1.95 and np.abs(rows[:, 1:] - HOME).max() > 1
    assert not robot.stop_reason() and not robot.simulator.violations()
