"""Drives a base out and back through the guard, and records that as a run to calibrate from."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from meta_agent_ros.commissioning.base import Columns, Geometry, Run, measured_run
from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.space import Base
from meta_agent_ros.recordings.series import Series
from meta_agent_ros.robot.protocol import Recording, Robot

_SHARE = 0.5  # of the limits, so that the wheels do not slip
_TURNS = 1, 1, -1, -1  # half a turn after each straight leg, so that it ends where it began
_SETTLE = 0.5  # seconds
_Reader = Callable[[], Sequence[tuple[float, float]]]  # each sensor's value and its time


def drive_run(robot: Robot, columns: Columns, nominal: Geometry, distance: float) -> Run:
    """`columns` names sensors of the profile. The wheels are those that the commands ask for."""
    profile, base = robot.profile, robot.profile.base
    name = next((n for n, each in profile.controllers.items() if each.kind == "base"), "")
    if not (base and name) or base.wheelbase or base.max_sideways_velocity:
        raise InputError(f"profile {profile.name} has no differential drive")
    read, rate = _reader(robot, columns), profile.controllers[name].command_rate
    rows, readings, began = _commands(base, distance, rate), [read()], robot.now()

    def watch(_: Recording) -> None:
        readings.append(read())

    motion = robot.stream(name, rows, settle=_SETTLE, watch=watch, exact=True)
    if not motion.completed:
        raise RobotError(f"the drive was cut short: {motion.reason}")
    way, turn = np.cumsum(np.pad(rows, ((1, 0), (0, 0))), axis=0).T / rate
    time, sideways = np.arange(len(way)) / rate, turn * nominal.track / 2
    left = Series(time, (way - sideways) / nominal.left_radius)
    right = Series(time, (way + sideways) / nominal.right_radius)
    measured = []
    for values, times in np.transpose(readings, (1, 2, 0)):
        stamps, firsts = np.unique(times, return_index=True)
        if len(stamps) < 2 or not np.isfinite(values).all():
            raise RobotError("a sensor sent no numbers while the base drove")
        measured.append(Series(stamps - began, values[firsts]))
    return measured_run(left, right, measured[0], measured[1:], columns.heading_is_rate)


def _reader(robot: Robot, columns: Columns) -> _Reader:
    """The heading first. With no sensors named, only a simulator can say where the base is."""
    if not columns.heading and robot.base_pose():
        return lambda: [(each, robot.now()) for each in np.roll(robot.base_pose() or [], 1)]
    names = columns.heading, *columns.position
    if not robot.sensors().keys() >= {*names}:
        raise InputError(
            "the odometry cannot check itself: give --yaw-rate or --yaw, and perhaps --x and --y,"
            f" as sensors of the profile. Those heard are: {', '.join(robot.sensors()) or 'none'}"
        )
    return lambda: [robot.sensors()[name] for name in names]


def _commands(base: Base, distance: float, rate: float) -> Array:
    """(rows, 2): the speed and the rate of turn."""

    def pulse(amount: float, speed: float, acceleration: float) -> Array:
        seconds = max(2 * amount / speed, math.sqrt(math.tau * amount / acceleration))
        shape = np.hanning(math.ceil(seconds * rate) + 2)
        return np.asarray(shape * amount * rate / shape.sum())

    gentlest = min(base.max_linear_acceleration, base.max_linear_deceleration or math.inf)
    ahead = pulse(distance, _SHARE * base.max_linear_velocity, _SHARE * gentlest)
    about = pulse(
        math.pi, _SHARE * base.max_angular_velocity, _SHARE * base.max_angular_acceleration
    )
    legs = ((np.outer(ahead, [1, 0]), np.outer(about, [0, way])) for way in _TURNS)
    return np.vstack([part for leg in legs for part in leg])
