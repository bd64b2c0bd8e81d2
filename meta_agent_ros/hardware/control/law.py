"""What a ros2_control PID does besides its three gains."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class ControlLaw:
    """command = clamp(kp e + clamp(ki ∫e) + kd de/dt) + feed-forward, as ros2_control has it."""

    commands: str = "effort"  # or velocity; the gains act on no other interface
    velocity_feedforward: float = 0.0  # times the reference's rate of change
    reference_feedforward: float = 0.0  # times the reference itself
    integral_clamp: tuple[float, float] = (-math.inf, math.inf)
    output_clamp: tuple[float, float] = (-math.inf, math.inf)
    antiwindup: str = "legacy"
    tracking_time: float = 0.0  # of the back_calculation strategy; 0 takes it from the gains
    deadband: float = 0.0  # an error within it is not integrated

    @property
    def max_output(self) -> float:
        """What the PID may put out in either direction."""
        return min(-self.output_clamp[0], self.output_clamp[1])
