"""An overloaded machine delays the loop that the guard closes round an effort controller."""

from collections import deque

import numpy as np
import pytest
from control_arm import described, simulated
from stop_machine import command_for, smooth_way, with_streams

from meta_agent_ros.guard.stop.hold_feedback import HoldFeedback

GOAL = np.array([1.8, -0.5, 1.0])


def stopped_late(delay=0.0, tick_gap=0.0, payload=False):
    """Its highest speed, its speed at the end, how far it went, and the guard's warnings."""
    profile, settings = with_streams(*described("position"))
    settings["controllers"]["arm"]["active"] = False
    settings["controllers"]["effort"]["active"] = True
    settings |= {"payload": {"link": "tool", "mass": 0.5}} if payload else {}
    robot, chance = simulated(profile, settings), np.random.default_rng(0)
    joints, supervisor = robot.simulator.joints, robot.guard.supervisor
    start = joints.arm.link_state()[0].copy()
    for step in range(120):
        wanted = smooth_way(start, GOAL, 3.0, step * 0.01)
        efforts = command_for("effort", robot.guard.body, wanted, joints.controllers.measured)
        robot.guard.stream("effort", efforts)
        robot.wait(0.01)

    under_way, reports, states, tick_due = deque(), [], [], 0.0
    deliver, tick = robot.simulator.command, supervisor.tick

    def post(*command):
        under_way.append((robot.now() + delay * chance.uniform(0.5, 1), command))

    def tick_if_due():
        nonlocal tick_due
        if robot.now() >= tick_due:
            tick_due = robot.now() + tick_gap * chance.uniform(0.3, 1)
            tick()

    robot.simulator.command, supervisor.tick = post, tick_if_due
    supervisor._report = lambda _, verdict: reports.append(verdict.message)
    robot.stop("test")
    for _ in range(2500):
        robot.wait(0.002)
        while under_way and under_way[0][0] <= robot.now():
            deliver(*under_way.popleft()[1])
        states.append(joints.arm.link_state().copy())
    positions, speeds = np.array(states)[:, 0], np.abs(states)[:, 1]
    warnings = [report for report in reports if "swung" in report]
    return speeds.max(), speeds[-250:].max(), np.abs(positions - positions[0]).max(), warnings


def test_commands_a_tenth_of_a_second_late_stop_the_arm_within_its_velocity_limit():
    fastest, at_the_end, travel, _ = stopped_late(delay=0.1)
    assert fastest < 2 and at_the_end < 0.03 and travel < 0.3


@pytest.mark.parametrize("lateness", [{"delay": 0.1}, {"tick_gap": 0.2}], ids=str)
def test_late_hold_comes_to_rest_under_a_load_that_the_urdf_lacks(lateness):
    fastest, at_the_end, travel, _ = stopped_late(**lateness, payload=True)
    assert fastest < 4 and at_the_end < 0.03 and travel < 1


def test_hold_that_had_to_be_softened_much_is_reported_once():
    fastest, at_the_end, _, warnings = stopped_late(delay=0.2)
    assert fastest < 6 and at_the_end < 0.3
    assert len(warnings) == 1 and "safety.latency" in warnings[0]


@pytest.mark.parametrize("payload", [False, True])
def test_timely_stop_is_not_reported(payload):
    fastest, at_the_end, travel, warnings = stopped_late(delay=0.02, payload=payload)
    assert fastest < 1.2 and at_the_end < 0.03 and travel < 0.2 and not warnings


def feedback():
    return HoldFeedback(np.array([100.0]), np.array([10.0]), np.array([0.03]), latency=0.03)


def effort(loop, now, error=0.0, speed_error=0.0, rests=False):
    return loop.efforts(np.array([error]), np.array([speed_error]), np.zeros(1), [rests], now)[0]


@pytest.mark.parametrize(
    ("speeds", "pause", "pace"),
    [
        ([1.0, -0.5, 0.25, -0.1], 0.1, 1),
        ([0.08, -0.08, 0.08], 0.1, 1),
        ([1.0, -1.0, 1.0], 1.5, 1),
        ([1.0, -1.0, -2.0], 0.1, 0.5),
        ([1.0, -1.0, -5.0], 0.1, 0.25),
        ([1.0, -1.0] * 9, 0.1, 0.125),
    ],
    ids=["dying away", "noise", "far apart", "lasting", "growing fast", "endless"],
)
def test_only_swings_that_do_not_die_away_soften_the_hold(speeds, pause, pace):
    loop = feedback()
    for index, speed in enumerate(speeds):
        effort(loop, index * pause, speed_error=speed)
    assert loop.gain_scales == [pace]


def test_load_stays_carried_while_the_hold_softens_and_recovers():
    loop = feedback()
    assert effort(loop, 0.0, error=0.05, rests=True) == pytest.approx(5)
    for now, speed in (0.1, 1.0), (0.2, -1.0):
        effort(loop, now, error=0.05, speed_error=speed)
    assert loop.gain_scales == [0.5]
    assert effort(loop, 0.3, error=0.06) == pytest.approx(5.25)
    resting = [effort(loop, 1.0 + second, error=0.05, rests=True) for second in range(11)]
    assert resting == pytest.approx([5] * 11) and loop.gain_scales == [1]
