"""A stop brakes what is seen to move, whoever commanded it, and repeats until rest is seen."""

import numpy as np
import pytest

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.stop.machine import PortState
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import load_profile
from meta_agent_ros.sim.robot import SimulatedRobot

from support.control_arm import JOINTS, described, simulated
from support.guard_bench import Bench, profile_with
from support.stop_machine import command_for, smooth_way, with_streams

KINDS = "arm", "position", "velocity", "effort"
GOAL = np.array([1.8, -0.5, 1.0])


def arm(kind, interface="position", **safety):
    profile, settings = with_streams(*described(interface, **safety))
    settings["controllers"]["arm"]["active"] = False
    settings["controllers"][kind]["active"] = True
    return simulated(profile, settings)


def true(robot):
    return robot.simulator.joints.arm.link_state().copy()


def drive(robot, kind, seconds=1.2, from_outside=False):
    """Part of the way to GOAL."""
    controllers, start = robot.simulator.joints.controllers, true(robot)[0]
    if kind == "arm":
        way = Trajectory.from_arrays(JOINTS, [3.0], [GOAL], [[0, 0, 0]])
        controllers.follow("arm", way) if from_outside else robot.guard.submit(way)
        robot.wait(seconds)
    for step in range(round(seconds / 0.01) * (kind != "arm")):
        wanted = smooth_way(start, GOAL, 3.0, step * 0.01)
        values = command_for(kind, robot.guard.body, wanted, controllers.measured)
        controllers.command(kind, values) if from_outside else robot.guard.stream(kind, values)
        robot.wait(0.01)
    assert true(robot)[1, 0] > 0.3


def assert_comes_to_rest(robot, within=0.45):
    before = true(robot)[0, 0]
    robot.wait(2)
    assert np.abs(true(robot)[1]).max() < 0.01 and true(robot)[0, 0] - before < within
    assert not robot.guard.supervisor.latch.unrest(robot.now())


@pytest.mark.parametrize("kind", KINDS)
def test_own_motion_is_braked_within_the_acceleration_limit(kind):
    robot = arm(kind)
    drive(robot, kind)
    robot.stop("test")
    assert robot.guard.ports[kind].state is PortState.BRAKING
    assert_comes_to_rest(robot)
    assert not robot.simulator.violations()


@pytest.mark.parametrize("kind", KINDS)
def test_motion_of_an_outside_commander_is_braked(kind):
    robot = arm(kind)
    drive(robot, kind, from_outside=True)
    robot.stop("test")
    assert_comes_to_rest(robot)
    # How far a position drive lags another's commands is not known, so taking over is a step.
    allowed = 12 if kind == "position" else 0
    assert all(
        f.quantity == "acceleration" and f.value < allowed for f in robot.simulator.violations()
    )


@pytest.mark.parametrize("kind", ["arm", "velocity", "effort"])
def test_new_guard_brakes_what_the_last_one_left_running(kind):
    robot = arm(kind)
    drive(robot, kind)
    robot.guard = Guard(robot.profile, robot.now, robot._wiring)
    robot.wait(0.1)
    robot.stop("test")
    assert_comes_to_rest(robot)


@pytest.mark.parametrize("kind", KINDS)
def test_stop_is_repeated_until_it_arrives(kind):
    robot = arm(kind)
    drive(robot, kind)
    robot.simulator.joints.controllers._loss = 1.0
    robot.stop("test")
    robot.wait(0.3)
    robot.simulator.joints.controllers._loss = 0.0
    assert_comes_to_rest(robot)
    assert true(robot)[0, 0] < 1.4


@pytest.mark.parametrize("seconds", [0.06, 0.15])
def test_position_stop_does_not_leap_after_its_first_commands_were_lost(seconds):
    robot = arm("position")
    drive(robot, "position", 1.5)
    speed, controllers = true(robot)[1, 0], robot.simulator.joints.controllers
    controllers._loss = 1.0
    robot.stop("test")
    robot.wait(seconds)
    controllers._loss = 0.0
    robot.simulator.forget_motion()
    assert_comes_to_rest(robot)
    assert robot.simulator.true_state()["joints"]["waist"]["max_velocity"] < speed


@pytest.mark.parametrize("kind", ["arm", "velocity", "effort"])
def test_motion_that_begins_while_latched_is_braked(kind):
    robot = arm(kind)
    controllers = robot.simulator.joints.controllers
    robot.stop("test")
    robot.wait(1)
    if kind == "arm":
        controllers.follow("arm", Trajectory.from_arrays(JOINTS, [3.0], [GOAL], [[0, 0, 0]]))
    else:
        here = controllers.measured
        controllers.command(
            kind, np.add(command_for(kind, robot.guard.body, here, here), [1, 0, 0])
        )
    assert_comes_to_rest(robot, within=0.1)


def test_base_that_another_drives_is_braked_by_its_odometry():
    robot = SimulatedRobot(load_profile("turtlebot3_burger"))
    robot.simulator.base.command(0.2, 1.0)
    robot.wait(0.1)
    robot.stop("test")
    assert "still" in robot.guard.supervisor.reset()
    robot.wait(0.39)  # the base's own timeout has not run out
    assert np.abs(robot.simulator.base.velocity).max() < 0.2


def test_failure_of_one_brake_holds_up_no_other(monkeypatch):
    profile, settings = with_streams(*described("position"), ["velocity"])
    profile["controllers"]["arm"]["joints"] = ["waist"]
    profile["controllers"]["velocity"]["joints"] = ["elbow"]
    settings["controllers"]["velocity"]["active"] = True
    robot = simulated(profile, settings)
    robot.guard.move({"waist": 1.8}, 0.3)
    for _ in range(30):
        robot.guard.stream("velocity", [-0.3])
        robot.wait(0.01)
    monkeypatch.setattr(robot._wiring, "send_values", lambda *_: 1 / 0)
    robot.stop("test")
    robot.wait(1)
    assert abs(true(robot)[1, 0]) < 0.01
    assert "velocity" in robot.guard.supervisor.latch.unrest(robot.now())
    assert any("velocity could not be braked" in report for report in robot._reports)


@pytest.mark.parametrize("kind", ["arm", "effort"])
def test_joint_that_is_moved_by_hand_while_latched_is_not_pulled_back(kind):
    robot = arm(kind, "effort")
    drive(robot, kind)
    robot.stop("test")
    robot.wait(2)
    data, start = robot.simulator.joints.arm._data, true(robot)[0, 0]
    for step in range(750):
        data.qpos[0], data.qvel[0] = start - 0.6 * step / 750, -0.4
        robot.wait(0.002)
    for _ in range(300):
        data.qpos[0], data.qvel[0] = start - 0.6, 0.0
        robot.wait(0.002)
    robot.wait(2)
    assert true(robot)[0, 0] == pytest.approx(start - 0.6, abs=0.05)


def test_effort_joint_whose_states_are_lost_is_braked_without_them():
    robot = arm("effort")
    drive(robot, "effort")
    robot.guard.robot_state.joints.update = lambda *_: None
    robot.wait(2)
    assert "stale state" in robot.stop_reason() and abs(true(robot)[1, 0]) < 0.05
    assert "not heard" in robot.guard.supervisor.latch.unrest(robot.now())


def test_earlier_effort_hold_does_not_pull_back_a_joint_that_another_has_moved():
    robot = arm("effort")
    here = true(robot)
    robot.stream(
        "effort", np.array([command_for("effort", robot.guard.body, here, here)]), settle=1
    )
    robot.simulator.joints.controllers.command, deliver = (
        lambda *_: None,
        robot.simulator.joints.controllers.command,
    )
    for step in range(130):
        wanted = smooth_way(here[0], GOAL, 3.0, step * 0.01)
        deliver("effort", command_for("effort", robot.guard.body, wanted, true(robot)))
        robot.wait(0.01)
    robot.simulator.joints.controllers.command, left_at = deliver, true(robot)[0, 0]
    robot.stop("test")
    assert_comes_to_rest(robot)
    assert true(robot)[0, 0] > left_at > 0.4 and not robot.simulator.violations()


def test_effort_hold_does_not_oscillate_on_states_that_are_late_but_not_stale():
    robot = arm("effort")
    drive(robot, "effort")
    update, late = robot.guard.robot_state.joints.update, []

    def delay(*state):
        late.append(state)
        if robot.now() - late[0][-1] > 0.085:
            update(*late.pop(0))

    robot.guard.robot_state.joints.update = delay
    robot.stop("test")
    robot.wait(4)
    assert np.abs(true(robot)[1]).max() < 0.05
    assert {finding.quantity for finding in robot.simulator.violations()} <= {"acceleration"}


@pytest.mark.parametrize("parked_at", [1.0, 1.995])
def test_reference_all_but_ceases_to_gain_speed_at_a_stop_wherever_another_joint_is_parked(
    parked_at,
):
    robot = arm("arm")
    assert robot.move({"elbow": parked_at}).completed
    robot.guard.move({"waist": 1.9}, 0.8)
    robot.wait(0.1)
    robot.stop("test")
    speeds = []
    for _ in range(200):
        robot.wait(0.002)
        speeds.append(robot.simulator.joints.controllers.loaded["arm"].reference[1, 0])
    # Going on for one latency would gain 0.19 rad/s.
    assert speeds[3] > 0.3 and max(speeds) < speeds[3] + 0.04 and speeds[-1] == 0


@pytest.mark.parametrize("stops", [False, True])
def test_limit_that_anyone_exceeds_is_reported_and_may_stop(stops):
    robot = arm("velocity", stop_on_any_breach=stops)
    robot.simulator.command("velocity", [2.5, 0, 0])
    robot.wait(0.3)
    assert "waist: velocity" in robot.guard.supervisor.breaches.present[0].message
    assert ("waist: velocity" in robot.stop_reason()) == stops


def test_ramp_of_the_guards_own_keeps_to_the_acceleration_limit_in_the_true_motion():
    robot = arm("velocity")
    assert robot.stream("velocity", np.tile([1.5, 0, 0], (30, 1))).completed
    assert not robot.simulator.violations()


@pytest.mark.parametrize("is_active", [True, False])
def test_breach_stops_by_default_unless_no_controller_drives_the_joint(is_active):
    bench = Bench(profile_with("velocity"), at=0.9)
    bench.guard.robot_state.controllers["arm"].lifecycle = "active" if is_active else "inactive"
    for step in range(20):
        bench.place(0.9 + step / 100, velocity=1.0)
    assert ("exceeds 1 rad" in bench.supervisor.stop_reason) == is_active
    assert any("exceeds 1 rad" in report for report in bench.reports)


@pytest.mark.parametrize(("seconds", "reports_velocity"), [(1.4, True), (1.0, True), (0.8, False)])
def test_stop_of_a_sender_that_ignores_the_limits_goes_no_further_than_its_goal(
    seconds, reports_velocity
):
    soft = {"max_acceleration": 0.8, "max_velocity": 1.5}
    robot = simulated(*described("position", waist=soft))
    joints, exact = robot.simulator.joints, robot.simulator.joints.state
    if not reports_velocity:
        joints.state = lambda: (*exact()[:2], [0.0] * 3, exact()[3])
    robot.wait(0.2)
    goal = [1.6, *true(robot)[0, 1:]]
    joints.controllers.follow("arm", Trajectory.from_arrays(JOINTS, [seconds], [goal], [[0] * 3]))
    robot.wait(4)
    assert "velocity" in robot.stop_reason() and 0.3 < true(robot)[0, 0] < 1.6
