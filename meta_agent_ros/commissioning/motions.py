"""The test motions that the measurements share. Each goes through the guard."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile import METRES_PER_RADIAN, HardwareProfile
from meta_agent_ros.robot.protocol import Motion, Recording, Robot, Watch, arm_joints

_POINTS = 24  # of one stroke
_END_MARGIN = 0.1  # of a joint's range, which is kept from each end
_LONGEST_DELAY = 0.2


class Tracking(NamedTuple):
    delay: float  # by which the joint follows its reference
    rms: float
    peak: float  # of the error that the delay does not explain


def require_arm_joints(profile: HardwareProfile, joints: Sequence[str]) -> tuple[str, ...]:
    """All that a trajectory controller has, if none is named."""
    known = arm_joints(profile)
    if unknown := [name for name in joints if name not in known]:
        raise InputError(f"{unknown[0]} is not a joint of a trajectory controller")
    if not known:
        raise InputError(f"profile {profile.name} has no trajectory controller")
    return tuple(dict.fromkeys(joints or known))


def stroke_from(profile: HardwareProfile, joint: str, position: float, radians: float) -> float:
    """A signed travel of up to this size, towards the side that has more room."""
    limits = profile.limits[joint]
    size = radians * (METRES_PER_RADIAN if limits.type == "prismatic" else 1.0)
    if limits.min_position is None or limits.max_position is None:
        return size
    margin = _END_MARGIN * (limits.max_position - limits.min_position)
    up, down = limits.max_position - position, position - limits.min_position
    return math.copysign(min(size, max(up, down) - margin), up - down)


def there_and_back(
    start: Mapping[str, float], travel: Sequence[float], seconds: float
) -> Trajectory:
    """Two cycloids of `seconds` each. The acceleration peaks at 2π travel / seconds²."""
    shares = np.arange(1, 2 * _POINTS + 1) / _POINTS
    way, phase = np.where(shares <= 1, 1.0, -1.0), math.tau * shares
    rows = (
        1 - np.abs(shares - np.sin(phase) / math.tau - 1),
        way * (1 - np.cos(phase)) / seconds,
        way * math.tau * np.sin(phase) / seconds**2,
    )
    positions, velocities, accelerations = (np.outer(row, travel) for row in rows)
    positions += list(start.values())
    return Trajectory.from_arrays(
        list(start), shares * seconds, positions, velocities, accelerations
    )


def gentle_time(profile: HardwareProfile, travel: Mapping[str, float], share: float) -> float:
    """For one cycloid, within this share of each limit."""
    needs = [0.5]
    for joint, way in travel.items():
        limits, size = profile.limits[joint], abs(way) / share
        needs.append(2 * size / (limits.max_velocity or math.inf))
        needs.append(math.sqrt(math.tau * size / (limits.max_acceleration or math.inf)))
        needs.append((math.tau**2 * size / (limits.max_jerk or math.inf)) ** (1 / 3))
    return max(needs)


def run(robot: Robot, trajectory: Trajectory, watch: Watch | None) -> Motion:
    """A rejected one is returned, for its verdict. One that is cut short raises RobotError."""
    motion = robot.execute(trajectory, settle=0.2, watch=watch, exact=True)
    if motion.verdict.accepted and not motion.ran_to_end:
        raise RobotError(f"a test motion was cut short: {motion.reason}")
    return motion


def column(recording: Recording, table: Array, joint: str) -> Array:
    return table[:, recording.joints.index(joint)]


def tracking_of(recording: Recording, joint: str) -> Tracking:
    time = recording.time
    wanted, seen = (column(recording, t, joint) for t in (recording.reference, recording.position))
    delays = np.arange(-0.02, _LONGEST_DELAY, 0.0005)
    errors = np.array([seen - np.interp(time - delay, time, wanted) for delay in delays])
    errors -= errors[:, :1]  # the sag that it stood with
    best = int(errors.std(axis=1).argmin())
    rms = float(np.std(seen - wanted))
    return Tracking(float(delays[best]), rms, float(np.abs(errors[best]).max()))
