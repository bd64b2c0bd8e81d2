"""Where a new trajectory sets out from, and the form in which its controller gets it."""

import math
from dataclasses import dataclass

import numpy as np

from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory


@dataclass(frozen=True, eq=False)
class OutgoingTrajectory:
    trajectory: Trajectory
    curve: Curve
    lead_time: float = 0.0  # of what comes before the sender's part
    skipped: float = 0.0  # seconds left out of its lead


@dataclass(frozen=True, eq=False)
class StartState:
    """With no controller, as in `check`. A `Splice` is one on a controller's reference."""

    state: Array | None  # (3, joints); None for rest at the trajectory's first point
    held: Array  # the positions of joints that the trajectory leaves out
    valid_until: float = math.inf  # joints that move will be elsewhere after this
    wait: float = 0.0  # from when it was taken until the new trajectory sets out

    def ways_into(self, trajectory: Trajectory, named: np.ndarray) -> list[Trajectory]:
        """Forms of the trajectory to send, the best first. `named` marks the sender's joints."""
        return [trajectory]
