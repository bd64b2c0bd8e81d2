"""The tolerances that a FollowJointTrajectory goal may set for itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array


class Tracking(NamedTuple):
    """Each is (2, joints): positions and velocities."""

    time: float
    desired: Array
    actual: Array
    error: Array


class Tolerance(NamedTuple):
    """0 leaves it to the profile, and infinity lifts it."""

    position: float = 0.0
    velocity: float = 0.0


@dataclass(frozen=True)
class Tolerances:
    """They can end a motion sooner, or call it arrived. No limit of the profile rests on them."""

    path: Mapping[str, Tolerance] = field(default_factory=dict)
    goal: Mapping[str, Tolerance] = field(default_factory=dict)
    goal_time: float = 0.0  # by which the joints may arrive late; 0 leaves it to the profile

    def off_the_path(self, joints: Sequence[str], tracking: Tracking) -> str:
        for name, tolerance in self.path.items():
            errors = np.abs(tracking.error[:, joints.index(name)])
            for quantity, error, most in zip(Tolerance._fields, errors, tolerance, strict=True):
                if most and error > most:
                    excess = f"{name}'s {quantity} error {error:.3g} exceeds {most:g}"
                    return f"path tolerance violated: {excess}"
        return ""
