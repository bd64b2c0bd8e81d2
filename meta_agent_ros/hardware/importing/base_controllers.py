"""Reads a mobile base's limits from its controller's parameters."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from meta_agent_ros.hardware.profile.joint import Joint

# By the plugin's class: the topics of its commands and of its odometry.
BASE_TOPICS = {
    "DiffDriveController": ("cmd_vel", "odom"),
    "TricycleController": ("cmd_vel", "odom"),
    "OmniWheelDriveController": ("cmd_vel", "odom"),
    "MecanumDriveController": ("reference", "odometry"),
    "AckermannSteeringController": ("reference", "odometry"),
    "BicycleSteeringController": ("reference", "odometry"),
    "TricycleSteeringController": ("reference", "odometry"),
}
_SIDEWAYS = "MecanumDriveController", "OmniWheelDriveController"
_FORWARD_ONLY = {  # each is the forward one unless it is stated
    "max_reverse_velocity": "max_linear_velocity",
    "max_linear_deceleration": "max_linear_acceleration",
    "max_reverse_acceleration": "max_linear_acceleration",
    "max_reverse_deceleration": "max_linear_acceleration",
}


def base_limits(
    plugin: str, own: Mapping[str, Any], steering_range: float | None
) -> dict[str, Any]:
    """The keys of the profile's `base`. Those that are needed but not stated are None."""

    def least(axis: str, quantity: str, *names: str, zero: bool = False) -> float | None:
        values = [own.get(f"{axis}.{name}") for name in names]
        sizes = [abs(v) for v in values if isinstance(v, int | float) and math.isfinite(v)]
        is_on = own.get(f"{axis}.has_{quantity}_limits", True)
        return min((size for size in sizes if is_on and (size or zero)), default=None)

    def both_ways(axis: str) -> tuple[float | None, float | None]:
        changes = "max_acceleration", "min_acceleration", "max_deceleration"
        return (
            least(axis, "velocity", "max_velocity", "min_velocity"),
            least(axis, "acceleration", *changes, *(f"{name}_reverse" for name in changes)),
        )

    forward = "linear.x", "acceleration"
    base: dict[str, Any] = {
        "max_linear_velocity": least("linear.x", "velocity", "max_velocity"),
        "max_linear_acceleration": least(*forward, "max_acceleration"),
    }
    base["max_angular_velocity"], base["max_angular_acceleration"] = both_ways("angular.z")
    slowing = least(*forward, "max_deceleration", "min_acceleration")
    others = {
        "max_reverse_velocity": least("linear.x", "velocity", "min_velocity", zero=True),
        "max_linear_deceleration": slowing,
        "max_reverse_acceleration": least(*forward, "max_acceleration_reverse", "min_acceleration"),
        "max_reverse_deceleration": least(*forward, "max_deceleration_reverse") or slowing,
    }
    if any(value not in (None, base[_FORWARD_ONLY[key]]) for key, value in others.items()):
        base |= {key: value for key, value in others.items() if value is not None}
    if plugin in _SIDEWAYS:
        base["max_sideways_velocity"], base["max_sideways_acceleration"] = both_ways("linear.y")
    elif "Steering" in plugin or plugin == "TricycleController":
        angle = least("steering", "position", "max_position", "min_position") or steering_range
        base["wheelbase"] = own.get("wheelbase") or None
        base["max_steering_angle"] = angle and min(angle, math.pi / 2)
    return base


def wheel_contradictions(
    own: Mapping[str, Any], base: Mapping[str, Any], joints: Mapping[str, Joint]
) -> Iterator[str]:
    """Where a differential drive's limits ask more of its wheels than their own limits allow."""
    radius, track = own.get("wheel_radius"), own.get("wheel_separation")
    sides = (own.get(f"{side}_wheel_names") for side in ("left", "right"))
    names = [str(name) for side in sides if isinstance(side, list) for name in side]
    wheels = [
        (most, name) for name in names if name in joints and (most := joints[name].max_velocity)
    ]
    if not (wheels and isinstance(radius, float) and isinstance(track, float) and radius > 0):
        return
    most, wheel = min(wheels)
    for key, lever in ("max_linear_velocity", 1.0), ("max_angular_velocity", track / 2):
        if (needed := base[key] * lever / radius) > most:
            yield (
                f"base.{key} of {base[key]:g} takes {needed:.3g} rad/s of {wheel}, whose"
                f" max_velocity is {most:g}; correct one of the two"
            )


def steering_joints(own: Mapping[str, Any]) -> list[str]:
    names = own.get("steering_joints_names") or own.get("front_wheels_names") or []
    names = names if isinstance(names, list) else [names]
    return [str(name) for name in (*names, own.get("steering_joint_name")) if name]
