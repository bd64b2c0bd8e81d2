"""Imperfect sensors cause no false refusal, and a blind scanner no false acceptance."""

import math

import numpy as np
import pytest

from meta_agent_ros.guard.checks.scan import Scan
from meta_agent_ros.hardware.motion.states import JointStates
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile, load_profile
from meta_agent_ros.hardware.profile.space import Scanner
from meta_agent_ros.sim.robot import SimulatedRobot

from support.control_arm import HOME, JOINTS, described, simulated, with_continuous_waist
from support.stop_machine import with_streams

DEGREES = np.arange(360) - 180


def arm_with(kind, **options):
    profile, settings = with_streams(*described("position", **options), [kind])
    settings["controllers"][kind]["active"] = True
    return simulated(profile, settings)


def test_last_streamed_position_is_forgotten_once_a_trajectory_has_moved_the_joints():
    robot = arm_with("position")
    robot.stream("position", np.tile(HOME, (20, 1)))
    assert robot.move({"waist": 0.8}, speed=0.9).completed
    here = [robot.state()[joint].position for joint in JOINTS]
    assert robot.guard.validate_stream("position", here).accepted
    assert "velocity" in robot.guard.validate_stream("position", HOME).message


def test_last_streamed_position_is_forgotten_once_an_outsider_has_moved_the_joints():
    robot = arm_with("position")
    robot.stream("position", np.tile(HOME, (20, 1)), settle=0.3)
    there = Trajectory.from_arrays(JOINTS, [0.7], [[0.5, *HOME[1:]]], [[0, 0, 0]])
    robot.simulator.joints.controllers.follow("arm", there)
    robot.wait(0.8)
    assert not robot.guard.validate_stream("position", HOME).accepted


def test_trajectorys_end_is_no_reference_for_the_stream_that_follows():
    robot = arm_with("velocity", waist={"max_tracking_error": 0.2})
    assert robot.move({"waist": 0.3}).completed
    assert robot.stream("velocity", np.tile([0.8, 0, 0], (80, 1))).completed


def test_velocity_noise_at_rest_refuses_no_trajectory_and_no_reset():
    profile, settings = described("position")
    for joint in settings["joints"].values():
        joint |= {"velocity_noise": 0.03, "encoder_bits": None}
    robot, rest = simulated(profile, settings), np.zeros((2, 3))
    robot.wait(0.3)
    for _ in range(50):
        robot.wait(0.01)
        here = [robot.state()[joint].position for joint in JOINTS]
        gentle = Trajectory.from_arrays(JOINTS, [0, 3], [here, [1, *here[1:]]], rest, rest)
        assert robot.validate(gentle).accepted
    robot.stop("test")
    robot.wait(0.5)
    assert robot.guard.supervisor.reset() == ""


def test_encoder_that_wraps_and_gives_no_velocity_causes_no_stop(tmp_path):
    robot = simulated(*with_continuous_waist(*described("position"), tmp_path))
    update = robot.guard.robot_state.joints.update
    robot.guard.robot_state.joints.update = lambda names, positions, _, efforts, time: update(
        names, [math.remainder(positions[0], math.tau), *positions[1:]], [], efforts, time
    )
    assert robot.move({"waist": 4.0}).completed


def test_wheel_with_no_position_is_heard():
    wheel = {"type": "continuous", "max_velocity": 10, "max_acceleration": 20}
    drive = {"kind": "velocity", "topic": "drive/commands", "joints": ["wheel"]}
    data = {"name": "cart", "joints": {"wheel": wheel}, "controllers": {"drive": drive}}
    states = JointStates.of(HardwareProfile.model_validate(data))
    for positions in [], [math.nan]:
        states.clear()
        states.update(["wheel"], positions, [1.0], [], 5.0)
        assert states.fresh(5.0)["wheel"].velocity == 1.0


def drives_with(change, **scanner):
    data = load_profile("turtlebot3_burger").model_dump()
    data["base"]["scanner"] |= scanner
    robot = SimulatedRobot(HardwareProfile.model_validate(data))
    scan = robot.simulator.base.scan
    robot.simulator.base.scan = lambda scanner: change(scan())
    robot.wait(0.2)
    return robot.stream("base", np.tile([0.2, 0.0], (10, 1))).completed


@pytest.mark.parametrize(("first", "last", "drives"), [(1, 79, 0), (-50, -35, 0), (100, 150, 1)])
def test_blind_sector_in_the_way_stops_the_base(first, last, drives):
    blind = (first <= DEGREES) & (last >= DEGREES)
    assert drives_with(lambda ranges: np.where(blind, np.nan, ranges)) == drives


@pytest.mark.parametrize("own_radius", [0.0, 0.1])
def test_own_strut_is_no_obstacle_once_it_is_described(own_radius):
    def with_strut(ranges):
        return np.where(abs(DEGREES - 45) < 2, 0.07, ranges)

    assert drives_with(with_strut, own_radius=own_radius) == bool(own_radius)


@pytest.mark.parametrize("zero_is_free", [False, True])
def test_zero_for_nothing_is_blindness_unless_it_is_described(zero_is_free):
    assert drives_with(np.zeros_like, zero_is_free=zero_is_free) == zero_is_free


def test_upside_down_scanner_sees_left_as_right():
    for upside_down, side in (False, 1j), (True, -1j):
        scan = Scan.of(
            Scanner(upside_down=upside_down), np.ones(1), math.pi / 2, 0.1, 0.0, 3.5, 0.0
        )
        assert scan.points[0] == pytest.approx(side)
