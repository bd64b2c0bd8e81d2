import math

import numpy as np
import pytest

from support.adapting import (
    adapting_arm,
    adapting_robot,
    arrivals,
    beyond_the_limits,
    lag_of,
    play,
    wave,
)
from support.control_arm import HOME, simulated
from support.guard_bench import Bench, profile_with, quantities

HOLD = {name: {"kp": 10, "kd": 1} for name in "ab"}


@pytest.mark.parametrize("rate", [10, 50])
def test_a_jittery_stream_is_followed_a_period_and_a_half_behind(rate):
    robot = adapting_robot("position")
    verdicts, rows = play(robot, arrivals(wave, 4, rate, jitter=0.02), rate)
    assert {verdict.message for verdict in verdicts} == {"accepted"}
    assert lag_of(rows, wave) <= 1.5 / rate + 0.03  # with the jitter's own 10 ms
    assert len(robot.sent) > 3.8 * 100 and not robot.simulator.violations()


@pytest.mark.parametrize("waist", [{}, {"max_jerk": 40}, {"max_acceleration": None}])
def test_wild_targets_slide_along_the_limits(waist):
    robot = adapting_robot("position", waist=waist)
    verdicts, rows = play(robot, arrivals(beyond_the_limits, 7, 30, 0.02), 30)
    assert all(verdict.accepted for verdict in verdicts)
    assert any("waist is brought within its range" in verdict.message for verdict in verdicts)
    assert not any("held back" in verdict.message for verdict in verdicts)
    assert rows[:, 1].max() > 1.85 and rows[:, 1].min() < -1.85
    assert not robot.stop_reason() and not robot.simulator.violations()


def test_a_lone_outlier_moves_nothing():
    robot = adapting_robot("position")
    stream = arrivals(lambda times: HOME + np.zeros((len(times), 3)), 1, 20)
    stream[8] = stream[8][0], stream[8][1] + 1
    assert np.ptp(play(robot, stream, 20)[1][:, 1:], axis=0).max() < 1e-3


@pytest.mark.parametrize("key", ["adapt", "ramp"])
def test_one_far_target_is_reached_and_then_the_stream_ends(key):
    robot = adapting_robot("position", key=key)
    assert robot.stream("arm", np.array([[1.5, 0, 0]])).completed
    assert robot.state()["waist"].position == pytest.approx(1.5, abs=1e-3)
    assert not robot.guard.supervisor.moving() and not robot.simulator.violations()
    assert robot.guard.stream("arm", [2.05, 0, 0]).accepted == (key == "adapt")
    assert "far outside its range" in robot.guard.stream("arm", [90, 0, 0]).message or key == "ramp"


@pytest.mark.parametrize("how", ["halt", "stop", "nan"])
def test_the_way_to_a_target_is_not_taken_up_again_after_a_brake(how):
    robot = adapting_robot("position")
    robot.guard.stream("arm", [1.9, -0.5, 1])
    robot.wait(0.2)
    if how == "nan":
        assert quantities(robot.guard.stream("arm", [math.nan, 0, 0])) == {"format"}
    else:
        getattr(robot, how)("enough")
    robot.wait(1.5)
    assert robot.state()["waist"].position < 0.5 and not robot.simulator.violations()


def test_an_exact_stream_is_checked_at_its_own_rate():
    robot = adapting_robot("position")
    assert not robot.stream("arm", np.array([[1.5, 0, 0]]), exact=True).completed
    assert robot.stream("arm", np.array([[0.2, -0.5, 1]])).completed
    rows = wave(np.arange(100) / 100) + np.array([0.2, 0, 0])
    assert robot.stream("arm", rows, exact=True).completed


def test_a_stream_halts_short_of_a_zone_and_can_leave_again():
    profile, settings = adapting_arm("position")
    wall = {"min": [-1, 0.2, -1], "max": [1, 1, 2]}
    profile["workspace"] = {"tool": "tool", "keep_out": {"wall": wall}}
    robot = simulated(profile, settings)
    motion = robot.stream("arm", np.tile([1.5, -0.5, 1], (300, 1)))
    assert motion.completed and "held back" in motion.verdict.message
    assert 0.25 < robot.state()["waist"].position < 0.5
    assert robot.stream("arm", np.array([HOME])).completed
    assert abs(robot.state()["waist"].position) < 1e-3 and not robot.simulator.violations()


def test_velocities_are_scaled_together_and_each_joint_slides_along_its_limit():
    robot = adapting_robot("velocity")
    motion = robot.stream("arm", np.tile([8.0, -2.0, 0.0], (500, 1)))
    assert motion.completed and "scaled to 23%" in motion.verdict.message
    velocity = motion.recording.velocity[np.searchsorted(motion.recording.time, 0.5)]
    assert velocity[0] == pytest.approx(-4 * velocity[1], rel=0.05)
    assert motion.recording.position[-1, :2] == pytest.approx([2, -2], abs=0.02)
    assert not robot.simulator.violations()


def test_a_silent_velocity_stream_is_braked():
    robot = adapting_robot("velocity")
    robot.guard.stream("arm", [1.0, 0.0, 0.0])
    robot.wait(1.0)
    assert 0.1 < robot.state()["waist"].position < 0.4 and not robot.guard.supervisor.moving()


def test_efforts_are_clipped_at_once():
    bench = Bench(profile_with("effort", controller={"adapt": True, "hold": HOLD}))
    assert "the effort of a is clipped" in bench.guard.stream("arm", [-50, 3]).message
    assert bench.sent == [[pytest.approx(-20, abs=0.1), 3]]


@pytest.mark.parametrize("kind", ["position", "velocity", "effort"])
def test_without_adapt_a_rejection_says_what_would_cure_it(kind):
    guard = Bench(profile_with(kind, controller={"hold": HOLD})).guard
    assert "adapt: true" in guard.stream("arm", [50, 0]).message
    assert "adapt" not in guard.stream("arm", [math.inf, 0]).message


def test_stale_states_end_an_adapted_stream():
    bench = Bench(profile_with("position", controller={"adapt": True}))
    bench.states_arrive = False
    bench.wait(0.2)
    assert quantities(bench.guard.stream("arm", [0.5, 0])) == {"state_age"} and not bench.sent
