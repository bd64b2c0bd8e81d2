"""A running controller's parameters, and what they mean for the commands that it is sent."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from meta_agent_ros.hardware.control.law import ControlLaw

# What joint_trajectory_controller does with each of these on, in the releases that have it.
UNKNOWN_BEHAVIOURS = {
    "allow_trajectory_replacement": "replay the past of a stop, and so jerk backwards",
    "positions_upsampling.enable": "run another curve than the one that was checked",
}
# All that the guard needs. No release has every one.
TRAJECTORY_PARAMETERS = (
    "allow_partial_joints_goal",
    "command_interfaces",
    "interpolation_method",
    "interpolate_from_desired_state",
    "open_loop_control",
    *UNKNOWN_BEHAVIOURS,
)


@dataclass(frozen=True)
class ControllerSettings:
    """Under ros2_control's names. A node that is no such controller has none of them."""

    parameters: Mapping[str, Any] = field(default_factory=dict)

    def get(self, name: str, default: Any) -> Any:
        value = self.parameters.get(name)
        return default if value is None else value

    @property
    def follows_trajectories(self) -> bool:
        """It is joint_trajectory_controller, or derived from it."""
        return bool(self.command_interfaces and self.get("interpolation_method", ""))

    @property
    def command_interfaces(self) -> tuple[str, ...]:
        if single := self.get("command_interface", ""):  # pid_controller's name for it
            return (single,)
        return tuple(self.get("command_interfaces", ()))

    @property
    def uses_gains(self) -> bool:
        return not self.follows_trajectories or self.command_interfaces in (
            ("effort",),
            ("velocity",),
        )

    @property
    def starts_from_command(self) -> bool:
        """Otherwise a trajectory sets out from the measured state, and the last effort command."""
        names = "interpolate_from_desired_state", "open_loop_control"
        return any(self.get(name, False) for name in names)

    @property
    def interpolates(self) -> bool:
        return bool(self.get("interpolation_method", "splines") != "none")

    @property
    def feeds_reference_forward(self) -> bool:
        """Of pid_controller. From Kilted on it has no such switch, and always does."""
        # With two reference interfaces it scales `values_dot`, which the guard never sends.
        has_one = len(self.get("reference_and_state_interfaces", ())) == 1
        return has_one and bool(self.get("enable_feedforward", True))

    def tolerance(self, joint: str, kind: str) -> float:
        """The `trajectory` or `goal` error at which the controller aborts. 0 means never."""
        if kind == "goal" and not self.get("constraints.goal_time", 0.0):
            return 0.0
        return float(self.get(f"constraints.{joint}.{kind}", 0.0))

    def law(self, joint: str) -> ControlLaw:
        def gain(name: str, default: Any) -> Any:
            return self.get(f"gains.{joint}.{name}", default)

        # The deprecated i_clamp stands in for a side that is not set.
        both = gain("i_clamp", math.inf)
        low, high = gain("i_clamp_min", -math.inf), gain("i_clamp_max", math.inf)
        return ControlLaw(
            commands=next(iter(self.command_interfaces), "effort"),
            velocity_feedforward=gain("ff_velocity_scale", 0.0),
            reference_feedforward=gain("feedforward_gain", 0.0) * self.feeds_reference_forward,
            integral_clamp=(
                low if math.isfinite(low) else -both,
                high if math.isfinite(high) else both,
            ),
            output_clamp=(gain("u_clamp_min", -math.inf), gain("u_clamp_max", math.inf)),
            antiwindup=gain("antiwindup_strategy", "legacy"),
            tracking_time=gain("tracking_time_constant", 0.0),
            deadband=gain("error_deadband", 0.0),
        )
