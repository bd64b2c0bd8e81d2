"""`completed` means that the joints were seen to arrive, and a failure has its cause."""

import numpy as np
import pytest

from meta_agent_ros.guard.state.controllers import ControllerStatus
from meta_agent_ros.hardware.motion.outcome import Ending
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile.controller import Gains

from support.control_arm import HOME, JOINTS, described, simulated


def true(robot, joint="waist"):
    return robot.simulator.true_state()["joints"][joint]


def after(seconds, act):
    """A watch that acts once."""
    done = []

    def watch(recording):
        if not done and recording.time[-1:].sum() >= seconds:
            done.append(act())

    return watch


@pytest.fixture
def robot():
    return simulated(*described("position"))


@pytest.fixture
def controllers(robot):
    return robot.simulator.joints.controllers


def test_scaled_move_is_complete_only_when_it_has_arrived(robot, controllers):
    controllers.scale_speed("arm", 0.3)
    motion = robot.move({"waist": 1.0})
    assert motion.completed and true(robot)["position"] == pytest.approx(1.0, abs=0.01)
    seen = motion.recording
    assert seen.time[-1] > 4 and abs(seen.reference - seen.position).max() < 0.02


def test_paused_move_waits_and_then_goes_on(robot, controllers):
    run = robot.guard.move({"waist": 1.0}, 0.2)
    robot.wait(1)
    controllers.scale_speed("arm", 0.0)
    robot.wait(10)
    assert run.outcome is None and robot.guard.supervisor.moving() == ["arm"]
    controllers.scale_speed("arm", 1.0)
    robot.wait(2.2)
    assert run.ending is Ending.ARRIVED and not robot.stop_reason()


@pytest.mark.parametrize("scaling", [0.0, 0.01, 0.3, 0.7])
def test_stop_under_speed_scaling_is_short_and_stays_a_stop(robot, controllers, scaling):
    robot.guard.move({"waist": 1.9}, 0.9)
    robot.wait(0.5)
    controllers.scale_speed("arm", scaling)
    robot.wait(0.3)
    robot.simulator.joints.truth.clear()
    stopped_at = true(robot)["position"]
    robot.stop("test")
    robot.wait(0.6)
    assert robot.guard.supervisor.reset() == ""
    controllers.scale_speed("arm", 1.0)
    robot.wait(1)
    assert abs(true(robot)["position"] - stopped_at) < 0.01 + 0.35 * scaling
    assert not robot.simulator.violations()


def test_stop_that_is_paused_half_way_does_not_go_on_afterwards(robot, controllers):
    robot.guard.move({"waist": 1.9}, 0.9)
    robot.wait(0.5)
    robot.stop("test")
    robot.wait(0.1)
    controllers.scale_speed("arm", 0.0)
    robot.wait(0.5)
    paused_at = true(robot)["position"]
    assert robot.guard.supervisor.reset() == ""
    controllers.scale_speed("arm", 1.0)
    robot.wait(0.5)
    assert true(robot)["position"] == pytest.approx(paused_at, abs=1e-3)


def test_speed_scaling_above_one_is_refused_and_ends_a_move(robot, controllers):
    motion = robot.move(
        {"waist": 1.9}, watch=after(0.5, lambda: controllers.scale_speed("arm", 1.2))
    )
    assert "speed scaling of 1.2" in motion.reason and true(robot)["position"] < 1
    assert not robot.move({"waist": 0.0}).verdict.accepted


def test_inactive_controller_is_named_in_the_verdict_and_the_status(robot, controllers):
    controllers.set_active("arm", False)
    robot.wait(0.2)
    assert robot.move({"waist": 0.5}).reason == "arm is inactive, not active"
    assert robot.guard.unready() == ["arm is inactive, not active"] and not robot.sent
    controllers.set_active("arm", True)
    robot.wait(0.05)
    assert not robot.guard.unready() and robot.move({"waist": 0.5}).completed


def test_controller_deactivated_in_motion_fails_the_move(robot, controllers):
    motion = robot.move(
        {"waist": 1.5}, watch=after(0.4, lambda: controllers.set_active("arm", False))
    )
    assert not motion.ran_to_end and motion.reason == "arm is inactive, not active"
    controllers.set_active("arm", True)
    robot.wait(0.5)
    assert true(robot)["position"] < 0.6 and robot.move({"waist": 0.0}).completed


@pytest.mark.parametrize(
    "constraints",
    [{"waist.trajectory": 0.03}, {"waist.goal": 1e-4, "goal_time": 0.01}],
    ids=["path", "goal"],
)
def test_controller_that_aborts_fails_the_move(constraints):
    slow = {"velocity": [(4, 0, 0)] * 3}
    robot = simulated(*described("velocity", slow, parameters={"constraints": constraints}))
    motion = robot.move({"waist": 1.5})
    assert not motion.ran_to_end and "aborted the trajectory" in motion.reason
    assert robot.guard.unready() == robot.guard.failures() == [motion.reason]
    robot.wait(3.1)
    assert not robot.guard.unready() and robot.guard.failures()


def test_trajectory_from_someone_else_fails_the_move(robot, controllers):
    theirs = Trajectory.from_arrays(JOINTS, [2.0], [HOME], [[0, 0, 0]])
    motion = robot.move({"waist": 1.5}, watch=after(0.5, lambda: controllers.follow("arm", theirs)))
    assert "another commander" in motion.reason


def test_weak_joint_falls_short_and_is_named():
    profile, settings = described()
    settings["joints"]["elbow"]["gains"] = {"kp": 60, "kd": 4}
    robot = simulated(profile, settings)
    motion = robot.move({"elbow": 0.5})
    assert motion.ran_to_end and not motion.completed and "did not arrive: elbow" in motion.reason
    assert robot.move({"waist": 0.3}).completed


def test_with_time_to_settle_a_motion_ends_on_time_and_says_whether_it_arrived():
    robot = simulated(*described("velocity", {"velocity": [(4, 0, 0)] * 3}))
    for settle, goal, completed in (0.1, 0.5, False), (1.5, 0.0, True):
        motion = robot.execute(Trajectory.from_arrays(["waist"], [1], [goal], [0]), settle=settle)
        assert motion.ran_to_end and motion.completed == completed
        assert motion.recording.time[-1] == pytest.approx(1 + settle, abs=0.03)


def test_of_two_controllers_for_the_same_joints_the_active_one_is_used():
    profile, settings = described()
    spare = profile["controllers"]["arm"] | {"topic": "spare/joint_trajectory"}
    profile["controllers"] = {"spare": spare} | profile["controllers"]
    settings["controllers"]["spare"] = {"active": False, "parameters": {"gains.elbow.p": 1}}
    robot = simulated(profile, settings)
    assert not robot.guard.unready() and robot.move({"waist": 0.2}).completed
    assert {name for name, _ in robot.sent} == {"arm"} and robot.gains("elbow").kp == 150
    assert robot.lease_gains("elbow", Gains(160, 600, 8)).accepted
    controllers = robot.simulator.joints.controllers
    assert [controllers.gains("elbow", name).kp for name in ("spare", "arm")] == [1, 160]


def without_a_state_of(passive, **sections):
    profile, settings = described("position")
    profile["controllers"]["arm"]["joints"] = [joint for joint in JOINTS if joint != passive]
    robot = simulated(profile | sections, settings)
    states = robot.guard.robot_state.joints
    states._joints = profile["controllers"]["arm"]["joints"]
    del states.latest[passive]
    return robot


def test_unpublished_passive_joint_blocks_nothing_that_does_not_depend_on_it():
    robot = without_a_state_of("elbow", workspace={"tool": "upper_arm", "max_tool_speed": 1})
    assert not robot.guard.unready() and robot.move({"shoulder": 0.0}).completed


@pytest.mark.parametrize(
    ("passive", "sections"), [("waist", {}), ("elbow", {"workspace": {"tool": "tool"}})]
)
def test_unpublished_passive_joint_blocks_what_it_carries(passive, sections):
    robot = without_a_state_of(passive, **sections)
    assert robot.move({"shoulder": 0.0}).reason.startswith(f"{passive}: stale state")


def test_torque_check_allows_for_any_place_of_an_unpublished_joint():
    # Hanging straight down, the forearm would leave the shoulder 6.1 N m, and level 7.6.
    joints = described()[0]["joints"]
    joints["shoulder"]["max_effort"] = 7
    joints["elbow"] |= {"min_position": 0.1, "max_position": 3.04}
    robot = without_a_state_of("elbow", joints=joints)
    assert "inverse dynamics" in robot.move({"shoulder": 0.0}, speed=0.01).reason


@pytest.mark.parametrize("state_timeout", [0.1, 0.3, 1.0])
@pytest.mark.parametrize("timeouts_off", [0.8, 3])
def test_travel_that_an_inactive_controller_never_commanded_is_no_frozen_state(
    state_timeout, timeouts_off, monkeypatch
):
    # The manager's list of controllers is slow to come; only the reports stop.
    unheard = property(lambda _: "active", lambda *_: None)
    monkeypatch.setattr(ControllerStatus, "lifecycle", unheard, raising=False)
    robot = simulated(*described("position", state_timeout=state_timeout))
    joints, exact = robot.simulator.joints, robot.simulator.joints.state
    # As of a driver with no efforts, whose states repeat exactly at rest.
    joints.state = lambda: (exact()[0], *np.round(exact()[1:3], 3).tolist(), [0.0] * 3)
    controllers, run = joints.controllers, robot.guard.move({"waist": 1.9}, 1)
    robot.wait(0.4)
    controllers.set_active("arm", False)
    robot.wait(timeouts_off * state_timeout)
    controllers.set_active("arm", True)
    robot.wait(2)
    assert run.ending is Ending.INTERRUPTED and not robot.stop_reason()
    assert robot.move({"waist": 0.0}).completed
