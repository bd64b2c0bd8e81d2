import math

import numpy as np
import pytest

from meta_agent_ros.guard.checks.scan import Scan
from meta_agent_ros.hardware.profile import HardwareProfile, find_profile, load_profile
from meta_agent_ros.hardware.profile.space import Scanner
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.sim.settings import SimSettings, load_sim_settings

from support.guard_bench import Bench, profile_with, quantities

HOLD = {"hold": {joint: {"kp": 40, "kd": 3} for joint in "ab"}}


def stream(bench, values):
    """Send values for joint a at the command rate, up to the first that is rejected."""
    for value in values:
        verdict = bench.guard.stream("arm", [value, 0.0])
        if not verdict.accepted:
            break
        bench.wait(0.01)
    return verdict


def streamed_elbow(kind, **controller):
    data = load_profile("bench_arm").model_dump()
    data["joints"]["elbow"] |= {"max_jerk": None, "max_position": 1.5, "max_tracking_error": None}
    data["controllers"] = {
        "elbow": {"kind": kind, "topic": "e/in", "joints": ["elbow"], **controller}
    }
    data["controllers"]["elbow"] |= {"gravity_compensated": False} if kind == "effort" else {}
    data["safety"] = {}
    return SimulatedRobot(HardwareProfile.model_validate(data), SimSettings())


@pytest.mark.parametrize("kind", ["position", "velocity", "effort"])
@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([0.0], "1 values"),
        ([], "0 values"),
        ([0, math.nan], "b: the command is nan"),
        ([math.inf, 0], "a: the command is inf"),
    ],
)
def test_malformed_values_are_rejected_with_their_cause(kind, values, cause):
    bench = Bench(profile_with(kind, controller=HOLD))
    assert cause in bench.guard.stream("arm", values).message
    assert not bench.sent


@pytest.mark.parametrize(
    ("kind", "values", "quantity"),
    [
        ("position", [0.5], "velocity"),
        ("position", [0.0, 0.005], "acceleration"),
        ("velocity", [0.5], "acceleration"),
        ("velocity", np.arange(0, 3, 0.09), "velocity"),
        ("effort", [21.0], "effort"),
    ],
)
def test_stream_past_a_limit_is_rejected(kind, values, quantity):
    assert quantities(stream(Bench(profile_with(kind, controller=HOLD)), values)) == {quantity}


def test_smooth_stream_is_sent_unchanged():
    bench, values = (
        Bench(profile_with("position")),
        (0.3 * (1 - np.cos(np.arange(300) * 0.03))).tolist(),
    )
    assert stream(bench, values).accepted
    assert [row[0] for row in bench.sent] == values


def test_jerk_of_a_stream_is_limited():
    bench = Bench(profile_with("velocity", joint={"max_jerk": 100}))
    assert quantities(stream(bench, [0.0, 0.05])) == {"jerk"}


@pytest.mark.parametrize(("kind", "step"), [("position", 0.0004), ("velocity", 0.09)])
def test_flood_of_small_steps_cannot_outrun_real_time(kind, step):
    bench = Bench(profile_with(kind))
    verdicts = [bench.guard.stream("arm", [step * n, 0.0]) for n in range(1, 10)]
    assert "rate" in quantities(next(verdict for verdict in verdicts if not verdict.accepted))


def test_silent_velocity_stream_is_ramped_to_an_explicit_zero():
    bench = Bench(profile_with("velocity"))
    stream(bench, np.arange(0, 1, 0.1))
    bench.wait(0.5)
    speeds = [row[0] for row in bench.sent]
    assert speeds[-1] == 0
    assert np.abs(np.diff(speeds)).max() <= 0.3
    assert "fell silent" in bench.reports[0]
    assert not bench.supervisor.moving()


def test_efforts_that_could_not_be_stopped_are_not_allowed():
    assert "hold gains" in stream(Bench(profile_with("effort")), [0.0]).message
    unsaid = {"hold": {name: {"kp": 1, "kd": 1} for name in "ab"}, "gravity_compensated": None}
    bench = Bench(profile_with("effort", controller=unsaid))
    assert "who carries the weight" in stream(bench, [0.0]).message


def test_velocity_may_lead_back_in_but_not_further_out():
    bench = Bench(profile_with("velocity"), at=1.1)
    assert not stream(bench, [0.05]).accepted
    assert stream(bench, [-0.05]).accepted


RAMP = np.minimum(np.arange(400) * 0.05, 2.0)


@pytest.mark.parametrize(
    ("kind", "values", "controller"),
    [
        ("velocity", RAMP, {}),
        ("position", np.cumsum(RAMP) / 100, {}),
        (
            "effort",
            np.full(400, 0.0),
            {"hold": {"elbow": {"kp": 8, "kd": 0.7}}, "unprotected": True},
        ),
    ],
)
def test_stream_driven_at_a_limit_comes_to_rest_before_it(kind, values, controller):
    robot = streamed_elbow(kind, **controller)
    motion = robot.stream("elbow", values[:, None])
    robot.wait(3)
    elbow = robot.simulator.true_state()["joints"]["elbow"]
    assert "no room to brake" in motion.reason
    assert 0.7 < elbow["max_position"] <= 1.5
    assert abs(elbow["velocity"]) < 0.01


def test_effort_stream_ends_in_a_hold_that_carries_the_arm():
    robot = streamed_elbow("effort", hold={"elbow": {"kp": 8, "kd": 0.7}})
    assert robot.stream("elbow", np.full((20, 1), -1.47)).completed
    robot.wait(3)
    assert abs(robot.state()["elbow"].position) < 0.02
    assert robot.sent[-1][1][0] == pytest.approx(-1.47, abs=0.1)


@pytest.mark.parametrize("command", [(0.22, 0.0), (-0.22, 0.0), (0.22, 0.15), (0.2, -0.2)])
def test_base_driven_at_a_wall_stops_short_of_it(command):
    robot = SimulatedRobot.load("turtlebot3_burger")
    motion = robot.stream("base", np.tile(command, (400, 1)))
    robot.wait(0.5)
    assert "no room to brake" in motion.reason
    assert not robot.simulator.violations()
    assert 0.1 < robot.simulator.base.scan().min() < 0.35
    assert robot.stream("base", np.tile(np.negative(command), (10, 1))).completed


def test_base_without_a_scanner_hits_the_wall_which_the_simulator_notices():
    profile = load_profile("turtlebot3_burger")
    blind = profile.model_copy(update={"base": profile.base.model_copy(update={"scanner": None})})
    robot = SimulatedRobot(blind, load_sim_settings(find_profile("turtlebot3_burger")))
    robot.stream("base", np.tile((0.22, 0.0), (160, 1)))
    assert [finding.quantity for finding in robot.simulator.violations()] == ["collision"]


def test_ramp_slews_a_jump_but_never_lets_a_speed_past_its_limit():
    robot = SimulatedRobot.load("turtlebot3_burger")
    assert robot.guard.stream("base", [0.0, 2.8]).accepted
    assert robot.sent[0][1] == pytest.approx([0.0, 0.9 * 3.2 / 20])
    assert "linear: velocity 0.3 m/s exceeds 0.22" in robot.guard.stream("base", [0.3, 0]).message


@pytest.mark.parametrize(
    ("ranges", "age", "speed", "cause"),
    [
        (np.full(181, np.inf), 0, 0.1, "accepted"),
        (np.full(181, np.inf), 0, -0.1, "does not see that way"),
        (np.full(181, np.nan), 0, 0.1, "does not see that way"),
        (np.zeros(181), 0, 0.1, "does not see that way"),
        (np.full(181, -np.inf), 0, 0.1, "no room to brake"),
        (np.full(181, np.inf), 1, 0.1, "stale"),
    ],
)
def test_base_moves_only_where_a_fresh_scan_shows_free_space(ranges, age, speed, cause):
    robot = SimulatedRobot.load("turtlebot3_burger")
    robot.guard.robot_state.scans[0] = Scan.of(
        Scanner(), ranges, -np.pi / 2, np.pi / 180, 0.1, 3.5, robot.now() - age
    )
    assert cause in robot.guard.stream("base", [speed, 0.0]).message
