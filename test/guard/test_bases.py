"""Bases that are not round, not differential, or not the same in both directions."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import ValidationError

from meta_agent_ros.guard import inputs
from meta_agent_ros.hardware.motion.command_files import Stamp, Twist
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.sim.settings import SimSettings

from support.guard_bench import quantities

LIMITS = {
    "max_linear_velocity": 1,
    "max_angular_velocity": 2,
    "max_linear_acceleration": 2,
    "max_angular_acceleration": 4,
}
SIDEWAYS = {"max_sideways_velocity": 0.5, "max_sideways_acceleration": 1}
CAR = {"wheelbase": 0.5, "max_steering_angle": "45 deg"}
LONG = {"footprint": "[[0.6, 0.2], [-0.6, 0.2], [-0.6, -0.2], [0.6, -0.2]]", "scanner": {}}


def robot_with(base, obstacles=(), **controller):
    drive = {"kind": "base", "topic": "cmd_vel", "type": "geometry_msgs/Twist"} | controller
    profile = HardwareProfile(name="base", base=LIMITS | base, controllers={"drive": drive})
    boxes = [{"min": box[:2], "max": box[2:]} for box in obstacles]
    return SimulatedRobot(profile, SimSettings(obstacles=boxes))


def drive(robot, values, seconds):
    for _ in range(round(seconds * 20)):
        verdict = robot.guard.stream("drive", values)
        robot.wait(0.05)
    return SimpleNamespace(verdict=verdict, velocity=robot.simulator.base.velocity)


def test_sideways_motion_needs_its_limits():
    twist = Twist(linear={"y": 0.005})
    refusal = inputs.take_streamed(robot_with({}).guard, twist, "drive")
    assert "max_sideways_velocity" in refusal.message
    robot = robot_with(SIDEWAYS, ramp=True)
    assert inputs.take_streamed(robot.guard, twist, "drive").accepted
    assert drive(robot, [0, 0, 0.4], 3).velocity == pytest.approx([0, 0, 0.4], abs=0.01)
    assert "sideways: velocity 0.6" in robot.guard.stream("drive", [0, 0, 0.6]).message
    with pytest.raises(ValidationError, match="required with max_sideways_velocity"):
        robot_with({"max_sideways_velocity": 1})


def test_each_direction_has_its_own_limits():
    slower = {"max_reverse_velocity": 0.2, "max_reverse_acceleration": 0.5}
    robot = robot_with(slower | {"max_linear_deceleration": 1})
    assert robot.guard.validate_stream("drive", [0.019, 0]).accepted
    assert quantities(robot.guard.validate_stream("drive", [-0.019, 0])) == {"acceleration"}
    robot = robot_with(slower | {"max_linear_deceleration": 1}, adapt=True)
    assert drive(robot, [-1, 1], 1).velocity == pytest.approx([-0.2, 0.2], abs=0.01)
    drive(robot, [1, 0], 1)
    robot.simulator.forget_motion()
    robot.stop("test")
    robot.wait(2)
    assert 0.6 < robot.simulator.base.peak_acceleration[0] <= 1


def test_a_scaled_command_keeps_its_curve():
    robot = robot_with({}, adapt=True)
    driven = drive(robot, [4, 2], 1)
    assert "scaled to 25%" in driven.verdict.message
    assert driven.velocity == pytest.approx([1, 0.5], abs=0.01)
    assert all(turn == pytest.approx(speed / 2) for _, (speed, turn) in robot.sent)


def test_a_car_cannot_turn_tighter_than_it_steers():
    assert "steering limit" in robot_with(CAR).guard.stream("drive", [0.001, 0.01]).message
    robot = robot_with(CAR, adapt=True)
    assert drive(robot, [0.5, 1.8], 1).velocity == pytest.approx([0.5, 1], abs=0.01)
    assert drive(robot, [-0.5, 1], 1.5).velocity == pytest.approx([-0.5, 1], abs=0.01)
    assert all(abs(turn) <= 2 * abs(speed) + 1e-9 for _, (speed, turn) in robot.sent)


def test_it_slows_before_it_stops_at_a_wall_and_can_back_away():
    robot = robot_with({"radius": 0.2, "scanner": {}}, [(2, -2, 3, 2)], adapt=True)
    driven = drive(robot, [1, 0], 7)
    speeds = np.array([values[0] for _, values in robot.sent])
    assert driven.verdict.accepted and "no room to brake" in driven.verdict.message
    assert speeds.max() > 0.9 and np.diff(speeds[speeds.argmax() :]).max() < 0.02
    assert 1.65 < robot.simulator.base.pose[0] < 1.76 and not robot.simulator.violations()
    assert drive(robot, [-0.5, 0], 1).velocity[0] == pytest.approx(-0.5, abs=0.01)


def test_a_long_base_passes_a_narrow_gap_but_does_not_turn_in_it():
    robot = robot_with(LONG, [(-2, 0.35, 5, 1), (-2, -1, 5, -0.35)], adapt=True)
    assert drive(robot, [0.8, 0], 1).velocity[0] == pytest.approx(0.8, abs=0.01)
    drive(robot, [0, 0], 1)
    assert abs(drive(robot, [0, 2], 4).velocity[1]) < 0.05
    assert 0.05 < robot.simulator.base.pose[2] < 0.2 and not robot.simulator.violations()


def test_a_sideways_obstacle_is_seen():
    robot = robot_with(LONG | SIDEWAYS, [(0.4, 1, 2, 2)], adapt=True)
    drive(robot, [0, 0, 0.5], 5)
    assert 0.6 < robot.simulator.base.pose[1] < 0.76 and not robot.simulator.violations()


def test_every_scanner_counts():
    scanners = [{"topic": "front", "x": 0.1}, {"topic": "rear", "x": -0.1, "yaw": math.pi}]
    robot = robot_with({"radius": 0.2, "scanners": scanners}, adapt=True)
    guard, header = robot.guard, SimpleNamespace(stamp=SimpleNamespace(sec=0, nanosec=0))

    def see(scanner, distance):
        fields = {"angle_min": -1.5, "angle_increment": 0.01, "range_min": 0.01, "header": header}
        fields["range_max"] = 10.0
        inputs.take_scan(guard, SimpleNamespace(ranges=[distance] * 300, **fields), scanner)

    see(0, 5.0)
    see(1, 0.3)
    assert guard.validate_stream("drive", [0.5, 0]).message == "accepted"
    assert "no room to brake" in guard.validate_stream("drive", [-0.5, 0]).message
    guard.robot_state.scans[1] = None
    assert guard.validate_stream("drive", [0.5, 0]).message.startswith("rear: stale state")


@pytest.mark.parametrize(("reach", "top"), [(0.8, (0.3, 0.7)), (10.0, (0.9, 1.0))])
def test_base_can_brake_within_its_scanner_s_range(reach, top):
    base = {"radius": 0.3, "scanner": {}, "max_linear_acceleration": 0.6}
    robot, header = robot_with(base, adapt=True), SimpleNamespace(stamp=Stamp())
    fields = {"angle_min": -math.pi, "angle_increment": math.pi / 180, "range_min": 0.1}
    scan = SimpleNamespace(ranges=[math.inf] * 360, range_max=reach, header=header, **fields)
    robot._read_sensors = lambda: inputs.take_scan(robot.guard, scan)
    robot.wait(0.1)
    assert top[0] < drive(robot, [1.0, 0], 3).velocity[0] <= top[1]
