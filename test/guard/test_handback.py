"""A guard that wakes takes the robot back from its backup, and its own states are still old."""

import numpy as np
import pytest
from control_arm import described, simulated
from stop_machine import command_for, smooth_way, with_streams

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.handover import holds_of, memory_of, take_over

GOAL = np.array([1.8, -0.5, 1.0])


def braking(kind):
    """A robot that has just been told to stop, and its states at that moment."""
    profile, settings = with_streams(*described("position"), [kind])
    profile["controllers"] = {kind: profile["controllers"][kind]}
    settings["controllers"] = {}
    robot = simulated(profile, settings)
    joints = robot.simulator.joints
    start = joints.arm.link_state()[0].copy()
    for step in range(40):
        wanted = smooth_way(start, GOAL, 3.0, step * 0.01)
        values = command_for(kind, robot.guard.body, wanted, joints.controllers.measured)
        assert robot.guard.stream(kind, values).accepted
        robot.wait(0.01)
    states = dict(robot.guard.senses.joints.latest)
    robot.guard.supervisor.stop("the guard was frozen")
    return robot, states


def speed(robot):
    return np.abs(robot.simulator.joints.arm.link_state()[1]).max()


@pytest.mark.parametrize("kind", ["velocity", "position", "effort"])
def test_old_states_do_not_set_a_braked_robot_moving_again(kind):
    robot, old_states = braking(kind)
    assert speed(robot) > 0.15
    robot.wait(0.08)
    backup = robot.guard
    robot.guard = Guard(robot.profile, robot.now, robot._wiring)
    robot.guard.senses.joints.latest |= old_states
    take_over(robot.guard, memory_of(backup), "", holds_of(backup))
    speeds = []
    for _ in range(100):
        robot.wait(0.002)
        speeds.append(speed(robot))
    assert max(speeds) < 0.01
    assert holds_of(robot.guard).keys() == {kind}


@pytest.mark.parametrize("kind", ["velocity", "position", "effort"])
def test_stop_under_way_is_not_handed_back_as_a_hold(kind):
    robot, _ = braking(kind)
    assert not holds_of(robot.guard)
