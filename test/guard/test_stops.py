"""The guard's own stops keep to the limits, also when they reach the controller late."""

import numpy as np
import pytest

from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile, load_profile
from meta_agent_ros.sim.robot import SimulatedRobot

from support.guard_bench import START, Bench, move, profile_with

# With every joint at zero the tool is 0.65 m from the waist's axis, and meets this at 1.03 rad.
WALL = {"min": [0, 0.65 * np.sin(1.03), 0], "max": [1, 1, 1]}


def arm_nearing_a_wall():
    data = load_profile("bench_arm").model_dump()
    data["workspace"] = {"tool": "tool", "keep_out": {"wall": WALL}}
    robot = SimulatedRobot(HardwareProfile.model_validate(data))
    assert robot.guard.move({"waist": 1.0}, 0.9).verdict.accepted
    robot.wait(0.45)
    return robot


def follow(bench, curve, started, seconds):
    for _ in range(round(seconds / 0.01)):
        bench.place(*curve.state(bench.time + 0.01 - started)[:2, 0])


def bench_nearing_the_end_of_its_range(seconds_left=0.3):
    bench = Bench()
    run = bench.guard.move({"a": 0.98}, 1.0)
    follow(bench, run.curve, run.started + START, START + run.curve.duration - seconds_left)
    return bench, run


@pytest.mark.parametrize("states_lost", [False, True])
def test_stop_does_not_carry_the_tool_into_a_zone(states_lost):
    robot = arm_nearing_a_wall()
    if states_lost:
        robot.guard.robot_state.joints.clear()
    robot.stop("test")
    assert "still braking" in robot.guard.supervisor.reset()
    robot.wait(2)
    assert 0.9 < robot.simulator.true_state()["joints"]["waist"]["max_position"] < 1.03
    assert robot.guard.supervisor.reset() == ""


@pytest.mark.parametrize("seconds_left", [0.15, 0.2, 0.25, 0.3])
def test_stop_is_not_aimed_at_the_very_end_of_a_range(seconds_left):
    bench, run = bench_nearing_the_end_of_its_range(seconds_left)
    bench.supervisor.stop("test")
    assert run.reason == "stopped: test"
    assert len(bench.sent) == 2
    assert bench.sent[1].values[0, 0, -1] <= 0.99


@pytest.mark.parametrize("trouble", ["off the path", "too much effort"])
def test_joint_in_trouble_is_stopped_at_once_however_little_room_there_is(trouble):
    bench, _ = bench_nearing_the_end_of_its_range()
    if trouble == "off the path":
        bench.position[1] = 0.5
    else:
        bench.effort[0] = 25.0
    bench.wait(0.01)
    bench.supervisor.stop("test")
    assert len(bench.sent) == 2


def test_stop_goes_out_at_once_though_a_joint_is_at_the_end_of_its_range():
    bench = Bench()
    bench.place(0.992)
    creep = Trajectory.from_arrays(["a", "b"], [8], [[1, 0.9]], [[0, 0]], [[0, 0]])
    run = bench.guard.submit(creep)
    bench.place(0.992, 0.05)
    bench.supervisor.stop("test")
    assert run.verdict.accepted and len(bench.sent) == 2
    assert bench.sent[1].values[0, 0].max() <= 1


def test_trajectory_after_a_halt_is_not_ended_by_that_halt():
    bench, first = bench_nearing_the_end_of_its_range()
    follow(bench, first.curve, first.started, 0.2)
    bench.supervisor.halt("test", controllers=("arm",))
    bench.place(bench.position[0])
    second = bench.guard.submit(move(0.0, 3))
    follow(bench, second.curve, second.started, 3.1)
    assert (second.reason, len(bench.sent)) == ("", 3)


def test_stop_that_arrives_late_allows_for_the_speed_gained_meanwhile():
    bench = Bench(profile_with(safety={"latency": 0.1}))
    run = bench.guard.move({"a": 0.9}, 1.0)
    bench.supervisor.stop("test")
    curve = Curve.through(bench.sent[1], run.curve.state(0.1))
    assert np.abs(curve.sample(np.linspace(0, curve.duration, 500), 2)).max() <= 10


@pytest.mark.parametrize("moment", [0.6, 0.7, 0.8, 0.9])
def test_stop_that_arrives_late_near_the_end_of_a_range_brakes_within_the_limit(moment):
    bench = Bench(profile_with(joint={"max_position": 0.58}, safety={"latency": 0.15}))
    run = bench.guard.submit(move(0.55, 1.3))
    follow(bench, run.curve, run.started, moment)
    bench.supervisor.stop("test")
    while len(bench.sent) == 1:
        follow(bench, run.curve, run.started, 0.01)
    curve = Curve.through(bench.sent[1], run.curve.state(bench.time + 0.15 - run.started))
    assert np.abs(curve.sample(np.linspace(0, curve.duration, 500), 2)).max() <= 10
