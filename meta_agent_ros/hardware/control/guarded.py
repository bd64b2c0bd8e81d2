"""What the guard and a GuardedController tell each other. The messages explain each field."""

from collections.abc import Mapping, Sequence
from enum import IntEnum, IntFlag
from typing import NamedTuple

from meta_agent_ros.hardware.motion.trajectory import Array

PLUGIN = "meta_agent_ros/GuardedController"
HOLD_RATE = 65.0  # a joint is taken to have at least the inertia that its hold's kd damps so fast


class JointLimits(NamedTuple):
    min_position: float
    max_position: float
    max_velocity: float
    max_acceleration: float
    braking: float
    max_effort: float
    hold_kp: float
    hold_kd: float
    gravity_compensated: bool
    path_tolerance: float
    max_deviation: float


class GuardLimits(NamedTuple):
    joints: Mapping[str, JointLimits]
    command_timeout: float


class GuardedStep(NamedTuple):
    stamp: float
    period: float
    values: Sequence[float]
    velocities: Sequence[float]
    time_to_rest: float


class GuardedModel(NamedTuple):
    positions: Array
    weights: Array
    motion_loads: Array
    weight_slopes: Array
    inertia: Array
    inverse_inertia: Array


class Mode(IntEnum):
    NO_LIMITS = 0
    RESTING = 1
    PLAYING = 2
    BRAKING = 3
    FOLLOWING = 4


class Limited(IntFlag):
    RANGE = 1
    VELOCITY = 2
    ACCELERATION = 4
    EFFORT = 8
    NOT_FINITE = 16


class GuardedState(NamedTuple):
    mode: Mode
    stopped: bool
    positions: Sequence[float]
    velocities: Sequence[float]
    limited: Sequence[Limited]
    refused_steps: int


def ways_out(controller: str) -> str:
    """For a streamed controller that is a plain one."""
    return (
        f"nothing would stop it if the guard stalled or died: give it the type {PLUGIN}, as"
        f" `meta-agent wiring ros2_control` prints, or set"
        f" controllers.{controller}.unprotected: true"
    )
