"""What a trajectory controller says on `~/controller_state` that it is doing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from meta_agent_ros.hardware.motion.messages import measured_at, seconds_of
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Controller


@dataclass(frozen=True, eq=False)
class ControllerReport:
    stamp: float  # on the controller's clock
    time: float  # the same moment, on ours
    reference: Array  # (2, joints): the position and velocity that it is asking for
    elapsed: float  # along its trajectory, which speed scaling slows
    speed_scaling: float = 1.0

    @classmethod
    def of(cls, message: Any, controller: Controller, heard_at: float) -> "ControllerReport | None":
        """In the order of its joints. None if it lacks one of them, or a number."""
        joints, point = controller.joints, message.reference
        names = controller.profile_names(message.joint_names)
        if len(point.positions) != len(names) or not set(joints) <= set(names):
            return None
        velocities = point.velocities if len(point.velocities) == len(names) else [0.0] * len(names)
        reference = np.array([point.positions, velocities])[:, [names.index(j) for j in joints]]
        # Before speed scaling, the message had no such field.
        scaling = getattr(message, "speed_scaling_factor", 1.0)
        if not np.isfinite(reference).all() or not scaling >= 0:
            return None
        stamp, time = seconds_of(message.header.stamp), measured_at(message.header, heard_at)
        return cls(stamp, time, reference, seconds_of(point.time_from_start), scaling)
