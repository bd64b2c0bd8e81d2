"""The guard before our model of GuardedController, in one process."""

import re
from pathlib import Path

import numpy as np
import pytest

from meta_agent_ros.guard.handover import ACTIVE, is_active, memory_of
from meta_agent_ros.hardware.control.guarded import PLUGIN, Mode
from meta_agent_ros.sim import simulator
from meta_agent_ros.sim.arm import Arm

from support.adapting import arrivals, lag_of, wave
from support.control_arm import HOME, JOINTS, guarded, simulated

KINDS = "position", "velocity", "effort"


def command(robot, kind, time):
    """What a sender streams to follow `wave`, twice as fast."""
    wanted, ahead = wave(np.array([2 * time, 2 * time + 0.002]))
    velocity = (ahead - wanted) / 0.001
    if kind != "effort":
        return (wanted if kind == "position" else velocity).tolist()
    position, speed = robot.simulator.joints.controllers.measured
    weight = robot.simulator.joints.arm.holding_effort()
    return (weight + [60, 80, 15] * (wanted - position) + [8, 10, 2] * (velocity - speed)).tolist()


def stream(robot, kind, start, end, rate=100):
    verdicts = []
    for time in np.arange(start, end, 1 / rate).tolist():
        verdicts.append(robot.guard.stream("arm", command(robot, kind, time)))
        robot.wait(1 / rate)
    return verdicts


def without_the_guard(robot, seconds):
    for _ in range(round(seconds / robot.simulator.period)):
        robot.simulator.cycle()


def true_state(robot):
    return robot.simulator.joints.arm.link_state()


def mode(robot):
    return robot.guard.robot_state.controllers["arm"].guarded.mode


@pytest.mark.parametrize("kind", KINDS)
def test_joints_come_to_rest_within_their_limits_when_the_guard_is_gone(kind):
    robot = simulated(*guarded(kind))
    assert all(verdict.accepted for verdict in stream(robot, kind, 0, 0.7))
    assert abs(true_state(robot)[1, 0]) > 1
    without_the_guard(robot, 1.0)
    assert np.abs(true_state(robot)[1]).max() < 0.01 and not robot.simulator.violations()


@pytest.mark.parametrize("kind", KINDS)
def test_stop_ends_at_rest_and_the_next_stream_sets_out_from_there(kind):
    robot = simulated(*guarded(kind, adapt=True))
    stream(robot, kind, 0, 0.7)
    robot.stop("test")
    robot.wait(1.0)
    assert np.abs(true_state(robot)[1]).max() < 0.01 and not robot.guard.supervisor.reset()
    stream(robot, kind, 0.9, 1.6)
    assert mode(robot) is Mode.PLAYING and np.abs(true_state(robot)[1]).max() > 0.3
    assert not robot.stop_reason() and not robot.simulator.violations()


def test_efforts_that_the_controller_does_not_play_are_warned_of_once(monkeypatch):
    robot, said = simulated(*guarded("effort", adapt=True)), []
    monkeypatch.setattr(robot.guard.supervisor, "_report", lambda _, verdict: said.append(verdict))
    stream(robot, "effort", 0, 0.4)
    assert not said
    monkeypatch.setattr(robot.simulator.joints.controllers, "take_step", lambda *_: None)
    stream(robot, "effort", 0.4, 1.0)
    assert [finding.quantity for verdict in said for finding in verdict.findings] == ["controller"]


@pytest.mark.parametrize("stall", [0.03, 0.08])
def test_policy_goes_on_smoothly_after_a_stall_of_the_guard(stall):
    robot = simulated(*guarded("position", adapt=True))
    stream(robot, "position", 0, 0.7, rate=25)
    without_the_guard(robot, stall)
    stream(robot, "position", 0.7 + stall, 1.2, rate=25)
    assert not robot.guard.robot_state.controllers["arm"].guarded.refused_steps
    assert true_state(robot)[1, 0] < -0.5
    assert not robot.stop_reason() and not robot.simulator.violations()


def test_after_lost_steps_the_guard_goes_on_from_where_the_controller_is():
    robot = simulated(*guarded("position", adapt=True))
    controllers = robot.simulator.joints.controllers
    stream(robot, "position", 0, 0.5, rate=25)
    controllers._loss = 1.0
    stream(robot, "position", 0.5, 0.74, rate=25)
    controllers._loss = 0.0
    stream(robot, "position", 0.74, 1.4, rate=25)
    robot.wait(2.0)
    assert true_state(robot)[0] == pytest.approx(command(robot, "position", 1.38), abs=1e-3)
    assert not robot.stop_reason() and not robot.simulator.violations()


def test_joints_whose_controller_refuses_every_step_are_not_taken_for_frozen(monkeypatch):
    robot = simulated(*guarded("position", adapt=True))
    stream(robot, "position", 0, 0.3, rate=25)
    monkeypatch.setattr(
        robot.simulator.joints.controllers.guarded["arm"], "_is_far", lambda *_: True
    )
    stream(robot, "position", 0.3, 3.0, rate=25)
    assert robot.guard.robot_state.controllers["arm"].guarded.refused_steps
    assert not robot.stop_reason()


def test_policy_lags_no_more_than_on_a_plain_controller():
    lags = []
    for unprotected in True, False:
        robot, rows = simulated(*guarded("position", adapt=True, unprotected=unprotected)), []
        began = robot.now()
        for due, target in arrivals(wave, 3, 30, jitter=0.005):
            robot.wait(began + due - robot.now())
            robot.guard.stream("arm", target.tolist())
            rows.append([robot.now() - began, *true_state(robot)[0]])
        lags.append(lag_of(np.array(rows), wave))
    assert lags[1] <= lags[0]


@pytest.mark.parametrize("rate", [100, 80, 50])
def test_exact_stream_is_followed_at_its_own_pace_and_ends_at_its_last_position(rate):
    robot = simulated(*guarded("position"))
    for share in (1 - np.cos(np.linspace(0, np.pi, 100))) / 2:
        assert robot.guard.stream("arm", [0.5 * share, *HOME[1:]]).accepted
        robot.wait(1 / rate)
    robot.wait(1.0)
    waist = robot.simulator.true_state()["joints"]["waist"]
    reference = robot.guard.robot_state.controllers["arm"].guarded.positions
    assert reference[0] == pytest.approx(0.5, abs=1e-6) and waist["max_position"] < 0.501
    assert waist["max_acceleration"] < 3.5


def test_velocity_stays_in_force_between_the_commands_of_a_slow_sender():
    robot = simulated(*guarded("velocity", ramp=True))
    for _ in range(20):
        robot.guard.stream("arm", [0.3, 0.0, 0.0])
        robot.wait(0.01)
    speeds = []
    for _ in range(20):
        robot.wait(0.01)
        speeds.append(true_state(robot)[1, 0])
    assert speeds == pytest.approx([0.3] * 20, abs=0.02)


def test_effort_joints_are_held_with_the_guard_idle():
    robot = simulated(*guarded("effort"))
    stream(robot, "effort", 0, 0.1)
    robot.wait(1.5)
    sent, held = len(robot.sent), true_state(robot)[0]
    robot.wait(1.0)
    assert len(robot.sent) == sent and true_state(robot)[0] == pytest.approx(held, abs=2e-3)


@pytest.mark.parametrize("factor", [0.2, 30])
def test_urdf_whose_inertias_are_guessed_does_not_make_a_stop_swing(factor, tmp_path, monkeypatch):
    profile, settings = guarded("effort", adapt=True)
    true = Path(profile["urdf"])
    monkeypatch.setattr(simulator, "Arm", lambda profile, _, world: Arm(profile, true, world))
    text = true.read_text()
    profile["urdf"] = tmp_path / "guessed.urdf"
    moments = re.compile(r'(?<=i(?:xx|yy|zz)=")[^"]+')
    profile["urdf"].write_text(moments.sub(lambda found: str(factor * float(found[0])), text))
    robot = simulated(profile, settings)
    stream(robot, "effort", 0, 0.7)
    assert abs(true_state(robot)[1, 0]) > 0.5
    robot.stop("test")
    robot.wait(1.5)
    assert np.abs(true_state(robot)[1]).max() < 0.01 and not robot.simulator.violations()


def test_stopped_effort_joint_stays_where_a_hand_leaves_it():
    robot = simulated(*guarded("effort"))
    stream(robot, "effort", 0, 0.1)
    robot.stop("test")
    robot.wait(1.0)
    data, start = robot.simulator.joints.arm._data, true_state(robot)[0]
    for step in range(500):
        data.qpos[0], data.qvel[0] = start[0] + 0.001 * step, 0.5
        robot.wait(0.002)
    robot.wait(1.0)
    assert true_state(robot)[0] == pytest.approx(start + np.array([0.5, 0, 0]), abs=0.03)


@pytest.mark.parametrize("unprotected", [False, True])
def test_only_an_unprotected_stream_makes_the_backup_end_a_silent_guard(unprotected):
    robot = simulated(*guarded("velocity", unprotected=unprotected))
    stream(robot, "velocity", 0, 0.1)
    assert is_active(robot.guard) and memory_of(robot.guard)[ACTIVE] == unprotected


def test_plain_controller_gets_no_stream_but_is_still_stopped():
    profile, settings = guarded("velocity")
    settings["controllers"]["arm"] = {"guarded": False}
    robot = simulated(profile, settings)
    refusal = robot.guard.stream("arm", [0.01, 0.0, 0.0]).message
    assert PLUGIN in refusal and "controllers.arm.unprotected: true" in refusal
    assert not robot.sent and PLUGIN in robot.guard.unready()[0]
    robot.simulator.command("arm", [0.5] + [0.0] * (len(JOINTS) - 1))
    robot.wait(0.5)
    robot.stop("test")
    robot.wait(1.0)
    assert true_state(robot)[0, 0] > 0.2 and abs(true_state(robot)[1, 0]) < 0.01
