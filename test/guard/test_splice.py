"""A new trajectory or a stop gives no kick, however joint_trajectory_controller is set up."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.handover import memory_of, take_over
from meta_agent_ros.guard.stop import brakes
from meta_agent_ros.guard.stop.brakes import slow_along
from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.motion.outcome import Ending
from meta_agent_ros.hardware.motion.trajectory import Trajectory, Waypoint

from support.adapting import adapting_arm, arrivals, servo_point, wave
from support.control_arm import (
    HOME,
    JOINTS,
    described,
    each_joint,
    simulated,
    with_continuous_waist,
)
from support.guard_bench import Bench, move, profile_with

STILL = [0.0] * 3
FROM_DESIRED = {"interpolate_from_desired_state": True}
SETUPS = [
    ("effort", {}),
    ("effort", FROM_DESIRED),
    ("velocity", {}),
    ("velocity", FROM_DESIRED | each_joint(ff_velocity_scale=1.0)),
    ("position", {}),
    ("position", FROM_DESIRED),
    ("position", {"state_interfaces": ["position"]}),
]
FAR = {"waist": 1.9, "shoulder": 0.6, "elbow": -1.0}


class Watched:
    """A simulated arm whose commands arrive `late` s after they are sent, or are lost."""

    def __init__(self, interface="effort", parameters=None, late=0.0, arm=None):
        self.robot = robot = simulated(*(arm or described(interface, parameters=parameters)))
        self.guard, self.joints, self.late, self.to_lose = (
            robot.guard,
            robot.simulator.joints,
            late,
            0,
        )
        self._deliver, self._on_their_way, self._rows = robot._wiring.send_trajectory, [], []
        robot._wiring.send_trajectory = self._send

    def _send(self, *sent):
        self.to_lose -= 1
        if self.to_lose < 0:
            self._on_their_way.append((self.robot.now() + self.late, sent))

    def wait(self, seconds):
        for _ in range(round(seconds / 0.002)):
            while self._on_their_way and self._on_their_way[0][0] <= self.robot.now():
                self._deliver(*self._on_their_way.pop(0)[1])
            self.robot.wait(0.002)
            reference = self.joints.controllers.loaded["arm"].reference[0]
            self._rows.append([reference, *self.joints.arm.link_state(), self.joints.arm.effort])

    def measured(self):
        return [self.robot.state()[joint].position for joint in JOINTS]

    def history(self):
        """The controller's reference, and the true position, velocity and effort, by cycle."""
        return np.array(self._rows).transpose(1, 0, 2)

    def reference_acceleration(self):
        """A step of 0.1 mrad in the reference would show as 25 rad/s²."""
        return np.abs(np.diff(self.history()[0], 2, axis=0)).max() / 0.002**2


def to(positions, seconds):
    return Trajectory.from_arrays(JOINTS, [seconds], [positions], [STILL])


@pytest.mark.parametrize("through_the_guard", [True, False])
def test_hold_doubles_the_holding_torque_unless_the_guard_sends_it(through_the_guard):
    arm = Watched()
    arm.wait(0.01)
    if through_the_guard:
        assert arm.guard.submit(to(arm.measured(), 1.0)).verdict.accepted
    else:
        arm.joints.controllers.follow("arm", to(arm.measured(), 1.0))
    arm.wait(0.1)
    torque = np.abs(arm.history()[3, :, 1])
    assert torque.max() / torque[0] == pytest.approx(1 if through_the_guard else 2, abs=0.05)


@pytest.mark.parametrize("seconds", [0.0, 0.5])
@pytest.mark.parametrize(("interface", "parameters"), SETUPS)
def test_hold_resent_at_20_hz_moves_nothing(interface, parameters, seconds):
    arm = Watched(interface, parameters, late=0.01)
    for _ in range(20):
        assert arm.guard.submit(to(arm.measured(), seconds)).verdict.accepted
        arm.wait(0.05)
    assert np.ptp(arm.history()[1], axis=0).max() < 1e-3


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("interface", "parameters"), SETUPS)
def test_stop_or_replacement_keeps_to_the_limits_however_late_it_arrives(
    interface, parameters, seed
):
    chance = np.random.default_rng([seed, SETUPS.index((interface, parameters))])
    arm = Watched(interface, parameters, late=chance.uniform(0, 0.028))
    first = arm.guard.move(FAR, chance.uniform(0.5, 0.85))
    arm.wait(chance.uniform(0, first.curve.duration))
    if seed % 2:
        arm.robot.stop("test")
    else:
        second = arm.guard.move(dict(zip(JOINTS, HOME, strict=True)), 0.8)
    arm.wait(1.2 if seed % 2 else second.curve.duration + 0.8)
    assert first.reason and (seed % 2 or second.ending is Ending.ARRIVED)
    # A stop coasts from the start, so when it comes late the reference has gained on it.
    step = 8 * max(arm.late - 0.003, 0) ** 2 / 2 * (seed % 2)
    assert not arm.robot.simulator.violations()
    assert arm.reference_acceleration() < 8 + step / 0.002**2
    assert np.abs(arm.history()[2, -1]).max() < 0.03


def test_planned_move_at_full_speed_leaves_room_for_the_loops_overshoot():
    arm = Watched()
    run = arm.guard.move({"waist": 1.0}, 1.0)
    arm.wait(run.curve.duration + 0.5)
    assert run.ending is Ending.ARRIVED and not arm.robot.simulator.violations()


def test_stop_keeps_to_the_path_and_brakes_fully_after_the_latency_and_its_easing():
    arm = Watched("position")
    times = np.linspace(0.02, 3, 150)
    turn = np.pi * (1 - np.cos(np.pi * times / 3))
    rate = np.pi**2 / 3 * np.sin(np.pi * times / 3) * (times < 3)
    circle = np.array([np.sin(turn), np.cos(turn) - 1, 0 * turn]).T * 0.4 + HOME
    speeds = (np.array([np.cos(turn), -np.sin(turn), 0 * turn]) * 0.4 * rate).T
    assert arm.guard.submit(Trajectory.from_arrays(JOINTS, times, circle, speeds)).verdict.accepted
    arm.wait(1.4)
    arm.robot.stop("test")
    arm.wait(1)
    reference = arm.history()[0]
    assert np.hypot(reference[:, 0], reference[:, 1] + 0.9) == pytest.approx(0.4, abs=1e-4)
    speed = np.linalg.norm(np.diff(reference[700:], axis=0), axis=1)
    assert speed[55] < 0.85 * speed[0] and not speed[200:].any()


@pytest.mark.parametrize("moment", [0.25, 0.262, 0.268, 0.28])
@pytest.mark.parametrize("points", [1, 2])
def test_stop_on_straight_segments_does_not_swing_past_the_end_of_a_range(moment, points):
    profile, settings = described("position")
    for joint in profile["joints"].values():
        joint |= {"max_acceleration": 1e4, "max_effort": 1e4}
    profile["joints"]["waist"]["max_position"] = 0.5
    arm = Watched(arm=(profile, settings))
    there_and_back = [0.3, 0.6][:points], [[0.5, *HOME[1:]], HOME][:points]
    assert arm.guard.submit(Trajectory.from_arrays(JOINTS, *there_and_back)).verdict.accepted
    arm.wait(moment)
    arm.robot.stop("test")
    arm.wait(0.5)
    assert 0.49 < arm.history()[0, :, 0].max() <= 0.5 + 1e-9 and arm.history()[0, -1, 0] > 0.2


def test_stop_keeps_the_feed_forward_that_holds_the_arm():
    arm = Watched()
    arm.wait(0.01)
    goal, fed = [1.0, *HOME[1:]], [0.0, -5.0, 0.0]
    points = [Waypoint(1, HOME, STILL, STILL, fed), Waypoint(3, goal, STILL, STILL, fed)]
    assert arm.guard.submit(Trajectory.from_points(JOINTS, points)).verdict.accepted
    arm.wait(2)
    arm.robot.stop("test")
    arm.wait(0.6)
    assert arm.joints.controllers.loaded["arm"].reference[3] == pytest.approx(fed)


def test_dense_trajectory_from_the_measured_position_of_a_sagging_arm_is_blended_into():
    profile, settings = described()
    settings["joints"]["shoulder"]["gains"] = {"kp": 1200, "kd": 40}
    for first in 0.0, 0.01:
        arm = Watched(arm=(profile, settings))
        times = np.linspace(first, 1, 100)
        rise = 0.1 * (1 - np.cos(np.pi * times))[:, None]
        speed = 0.1 * np.pi * (np.sin(np.pi * times) * (times < 1))[:, None] * np.ones(3)
        run = arm.guard.submit(Trajectory.from_arrays(JOINTS, times, arm.measured() + rise, speed))
        arm.wait(1.3)
        assert run.verdict.accepted and run.is_over and arm.reference_acceleration() < 8


def test_trajectory_resent_from_the_present_moment_keeps_its_timing():
    arm = Watched("position", late=0.01)
    arm.wait(0.01)
    times = np.linspace(0, 2, 101)
    rise, speed = 0.5 * (1 - np.cos(np.pi * times / 2)), np.pi / 4 * np.sin(np.pi * times / 2)
    speed[-1] = 0
    whole = Trajectory.from_arrays(
        JOINTS, times, HOME + rise[:, None] * [1, 0, 0], speed[:, None] * [1, 0, 0]
    )
    run = arm.guard.submit(whole)
    arm.wait(0.3)
    began = run.started + run.trajectory.duration - 2
    for _ in range(8):
        run = arm.guard.submit(whole, delay=began - arm.robot.now())
        assert run.verdict.accepted, run.verdict.message
        arm.wait(0.1)
    arm.wait(1.2)
    assert run.ending is Ending.ARRIVED and arm.reference_acceleration() < 2
    assert run.started + run.trajectory.duration == pytest.approx(began + 2, abs=0.005)


def test_lost_stop_is_sent_again():
    arm = Watched()
    arm.guard.move(FAR, 0.5)
    arm.wait(0.6)
    arm.to_lose = 3
    arm.robot.stop("test")
    arm.wait(1)
    assert arm.history()[1, -1, 0] < 1 and np.abs(arm.history()[2, -1]).max() < 0.03
    assert not arm.robot.simulator.violations() and arm.guard.supervisor.reset() == ""


@pytest.mark.parametrize(("lost", "outcome"), [(2, ""), (99, "arm did not take the trajectory")])
def test_lost_trajectory_is_sent_again_but_not_for_ever(lost, outcome):
    arm = Watched()
    arm.to_lose = lost
    run = arm.guard.move({"waist": 0.3}, 0.5)
    arm.wait(1.5)
    assert run.reason.partition(":")[0] == outcome and not arm.guard.supervisor.moving()


def test_stop_does_not_jump_into_a_trajectory_that_never_arrived():
    arm = Watched()
    arm.to_lose = 3
    arm.guard.submit(to([1.0, *HOME[1:]], 0.9))
    arm.wait(0.35)
    arm.robot.stop("test")
    arm.wait(0.3)
    assert arm.to_lose < 0 and arm.history()[0, :, 0].max() < 0.03
    assert arm.reference_acceleration() < 8


def test_lost_replacement_fails_and_the_motion_that_it_was_to_replace_is_braked():
    arm = Watched()
    arm.guard.move(FAR, 0.5)
    arm.wait(0.5)
    arm.to_lose = 1
    run = arm.guard.move({"waist": 0.0}, 0.5)
    arm.wait(1)
    assert "did not take" in run.reason and arm.history()[1, -1, 0] < 1
    assert not arm.robot.simulator.violations()


def test_stop_brakes_a_trajectory_that_someone_else_sent():
    arm = Watched("velocity")
    arm.joints.controllers.follow("arm", to([1.9, *HOME[1:]], 2.0))
    arm.wait(0.8)
    arm.robot.stop("test")
    arm.wait(1.5)
    assert arm.history()[1, :, 0].max() < 1.1 and not arm.robot.simulator.violations()


@pytest.mark.parametrize("lost", [0, 1])
def test_motion_is_braked_if_only_the_controllers_reports_are_lost(lost):
    arm = Watched()
    run = arm.guard.move({"waist": 1.9}, 0.3)
    arm.wait(0.5)
    arm.robot._read_controllers, arm.to_lose = bool, lost
    arm.wait(0.3)
    del arm.robot._read_controllers
    arm.wait(0.6)
    assert "sends nothing on arm/controller_state" in run.reason
    assert arm.history()[1, -1, 0] < 0.6 and abs(arm.history()[2, -1, 0]) < 0.01


def test_stop_after_a_leap_of_the_clock_waits_for_a_report_however_late_that_is():
    arm = Watched()
    run = arm.guard.move({"waist": 1.9}, 0.3)
    arm.wait(0.5)
    arm.guard.supervisor._ticked -= 5
    arm.robot._read_controllers = bool
    arm.wait(0.3)
    del arm.robot._read_controllers
    arm.wait(0.6)
    assert "clock jumped" in run.reason and not arm.robot.simulator.violations()
    assert arm.history()[1, -1, 0] < 0.6 and arm.guard.supervisor.reset() == ""


def test_stop_lets_up_on_a_joint_that_is_blocked():
    profile, settings = described()
    settings["joints"]["waist"] |= {"friction": 100, "gains": {"kp": 100, "kd": 10}}
    arm = Watched(arm=(profile, settings))
    arm.guard.move({"waist": 1.5}, 0.3)
    arm.wait(0.7)
    pushing = arm.joints.arm.effort[0]
    arm.robot.stop("test")
    arm.wait(0.7)
    assert pushing > 30 and abs(arm.joints.arm.effort[0]) < 1


@pytest.mark.parametrize("interface", ["position", "effort"])
def test_continuous_joint_takes_the_short_way_with_no_step_of_a_turn(interface, tmp_path):
    arm = Watched(arm=with_continuous_waist(*described(interface), tmp_path, position=6.0))
    run = arm.guard.submit(to(HOME, 1.0))
    arm.wait(1.3)
    assert run.ending is Ending.ARRIVED and arm.reference_acceleration() < 2
    assert arm.history()[1, -1, 0] == pytest.approx(2 * np.pi, abs=0.01)


@pytest.mark.parametrize("reports", [True, False])
def test_continuous_joint_never_turns_back_in_a_long_stop(reports, tmp_path):
    slow = described("position", parameters=FROM_DESIRED, waist={"max_acceleration": 0.6})
    arm = Watched(arm=with_continuous_waist(*slow, tmp_path))
    if not reports:
        status = arm.guard.robot_state.controllers["arm"]
        status.__init__(arm.robot.profile.controllers["arm"])
        arm.robot._read_controllers = bool
    assert arm.guard.move({"waist": 60}, 0.9).verdict.accepted
    arm.wait(4.2)
    arm.robot.stop("test")
    arm.wait(5.5)
    _, position, velocity, _ = arm.history()[:, 2100:, 0]
    assert position[-1] - position[0] > np.pi and velocity.min() > -1e-3 and velocity[-1] < 1e-3


def test_controller_that_would_jump_between_points_is_sent_nothing():
    robot = simulated(*described("position", parameters={"interpolation_method": "none"}))
    assert "set its interpolation_method" in robot.move({"waist": 0.1}).reason and not robot.sent


@pytest.mark.parametrize("from_desired", [True, False])
def test_controller_whose_reports_cannot_be_read_must_start_from_its_command(from_desired):
    bench = Bench(profile_with())
    status = bench.guard.robot_state.controllers["arm"]
    parameters = {"command_interfaces": ["effort"], "interpolation_method": "splines"}
    status.settings = ControllerSettings(
        parameters | {"interpolate_from_desired_state": from_desired}
    )
    status.can_report = False
    verdict = bench.guard.submit(move(0.1)).verdict
    assert verdict.accepted == from_desired == bool(bench.sent)
    assert from_desired or "set its interpolate_from_desired_state to true" in verdict.message


def test_efforts_are_refused_for_a_controller_that_would_drop_them():
    robot = simulated(*described("velocity"))
    fed = replace(to(HOME, 1.0), efforts=np.ones((3, 1)))
    assert "commands velocity" in robot.execute(fed).reason and not robot.sent


@pytest.mark.parametrize("late", [0.05, 0.108, 0.112, 0.116, 0.12])
def test_start_that_is_late_and_so_sent_twice_is_no_abort(late):
    arm = Watched("velocity", late=late)
    run = arm.guard.move({"elbow": 0.5}, 0.5)
    arm.late = 0.02
    arm.wait(run.curve.duration + 1)
    assert run.ending is Ending.ARRIVED and not arm.guard.failures()


@pytest.mark.parametrize(("latest", "seed"), [(0.03, 3), (0.03, 8), (0.06, 7), (0.1, 1)])
def test_late_trajectories_that_begin_alike_are_told_apart(latest, seed):
    arm, runs = Watched(arm=adapting_arm(latency=0.15)), []
    for due, target in arrivals(wave, 0.6, 50, jitter=0.02, seed=seed):
        arm.late = np.random.default_rng([seed, len(runs)]).uniform(0, latest)
        arm.wait(due + 0.002 - arm.robot.now())
        runs.append(arm.guard.submit(servo_point(target, 50), "arm"))
    assert {run.reason for run in runs} == {"replaced by a newer trajectory", ""}


def test_reports_that_seem_older_than_their_stamps_put_no_step_into_the_reference():
    """So it is where the guard's clock lags the controller's, by more at one time than another."""
    arm, random = Watched(late=0.015, arm=adapting_arm()), np.random.default_rng(0)
    reports = arm.joints.controllers.reports

    def heard_early(stamp):
        return {"arm": replace(reports(stamp)["arm"], time=stamp - random.choice([0, 0.004]))}

    arm.joints.controllers.reports = heard_early
    for due, target in arrivals(wave, 1.5, 50, jitter=0.02):
        arm.wait(due + 0.002 - arm.robot.now())
        assert arm.guard.submit(servo_point(target, 50), "arm").verdict.accepted
    assert arm.reference_acceleration() < 25


@pytest.mark.parametrize("interface", ["position", "effort"])
@pytest.mark.parametrize("held_up", [0.05, 0.07, 0.15])
def test_stop_is_planned_again_if_the_guard_was_held_up_meanwhile(interface, held_up, monkeypatch):
    arm, stalls = Watched(interface), [held_up]

    def slow_along_on_a_busy_machine(*arguments):
        for _ in range(round((stalls.pop() if stalls else 0) / 0.002)):
            arm.robot.simulator.cycle()
        return slow_along(*arguments)

    monkeypatch.setattr(brakes, "slow_along", slow_along_on_a_busy_machine)
    assert arm.guard.submit(to([1.8, *HOME[1:]], 2.0), "arm").verdict.accepted
    arm.wait(0.8)
    arm.guard.supervisor.stop("pressed")
    arm.wait(1.0)
    assert not stalls and not arm.robot.simulator.violations()
    _, position, velocity, _ = arm.history()
    assert position[-1, 0] < 1.5 and abs(velocity[-1, 0]) < 0.01
    assert velocity[:, 0].min() > -0.15  # it overshoots a little, but is not pulled back


def run_unheard(arm, seconds):
    for _ in range(round(seconds / 0.002)):
        arm.robot.simulator.cycle()


def assert_braked_without_a_pull(arm):
    arm.wait(1.0)
    assert not arm.robot.simulator.violations()
    _, position, velocity, _ = arm.history()
    assert position[-1, 0] < 1.7 and abs(velocity[-1, 0]) < 0.01
    assert velocity[:, 0].min() > -0.15


@pytest.mark.parametrize("queued", [False, True])
@pytest.mark.parametrize("frozen", [0.03, 0.3, 0.7])
@pytest.mark.parametrize("interface", ["position", "effort"])
def test_guard_that_wakes_does_not_brake_from_what_it_heard_before(interface, frozen, queued):
    arm = Watched(interface)
    robot, status = arm.robot, arm.guard.robot_state.controllers["arm"]
    assert arm.guard.submit(to([1.8, *HOME[1:]], 2.0), "arm").verdict.accepted
    arm.wait(0.6)
    memory, old_report = copy.deepcopy(memory_of(arm.guard)), status.report
    robot.guard = backup = Guard(robot.profile, robot.now, robot._wiring, only_brakes=True)
    run_unheard(arm, 0.1)
    take_over(backup, memory, "frozen")
    arm.wait(frozen)
    robot.guard = arm.guard
    take_over(arm.guard, memory_of(backup), "frozen")
    if queued:
        status.take(old_report)
        arm.guard.supervisor.tick()
    assert_braked_without_a_pull(arm)


@pytest.mark.parametrize("interface", ["position", "effort"])
def test_outside_trajectory_is_not_braked_from_an_old_report(interface):
    arm = Watched(interface)
    arm.joints.controllers.follow("arm", to([1.8, *HOME[1:]], 2.0))
    arm.wait(0.2)
    run_unheard(arm, 0.7)
    arm.guard.supervisor.stop("pressed")
    assert_braked_without_a_pull(arm)


def test_backup_does_not_send_a_lost_trajectory_again():
    arm = Watched()
    arm.to_lose = 1
    assert arm.guard.submit(to([1.8, *HOME[1:]], 2.0), "arm").verdict.accepted
    robot, memory, sent = arm.robot, memory_of(arm.guard), []
    robot._wiring.send_trajectory = lambda _, trajectory: sent.append(trajectory)
    robot.guard = Guard(robot.profile, robot.now, robot._wiring, only_brakes=True)
    run_unheard(arm, 0.3)
    take_over(robot.guard, memory, "died")
    arm.wait(1.0)
    assert not [each for each in sent if each.values[0, 0, -1] > HOME[0] + 0.01]
