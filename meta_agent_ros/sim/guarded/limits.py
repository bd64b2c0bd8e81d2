"""The limits that the loop keeps, as arrays over its joints."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.control.guarded import GuardLimits
from meta_agent_ros.hardware.motion.trajectory import Array

VELOCITY_SHARE, ACCELERATION_SHARE, CRAWL = 0.95, 0.8, 0.05


class Limits(NamedTuple):
    """In the order of JointLimits."""

    low: Array
    high: Array
    velocity: Array
    acceleration: Array
    braking: Array
    effort: Array
    kp: Array
    kd: Array
    gravity_compensated: Array
    tolerance: Array
    max_deviation: Array

    @classmethod
    def of(cls, heard: GuardLimits, joints: Sequence[str], kind: str) -> "Limits | None":
        """None unless they suit a controller of this kind."""
        if not heard.joints.keys() >= set(joints):
            return None
        limits = cls(*np.array([heard.joints[name] for name in joints], dtype=float).T)
        needed = [limits.velocity, limits.acceleration, limits.braking]
        needed += [limits.effort, limits.kp, limits.kd] if kind == "effort" else []
        return limits if are_usable(needed) and np.min(needed) > 0 else None


def are_usable(values: Sequence[float] | Sequence[Array] | Array) -> bool:
    return bool((np.abs(values) < 1e9).all())


def stopping_speed(distance: Array, deceleration: Array, reaction: Array | float) -> Array:
    lost = deceleration * reaction
    return np.asarray(np.sqrt(lost * lost + 2 * deceleration * np.maximum(distance, 0)) - lost)
