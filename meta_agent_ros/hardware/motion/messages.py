"""Reads ROS messages by their fields alone, so those from rclpy, bags and files are all alike."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from meta_agent_ros.hardware.motion.readings import SensorReading
from meta_agent_ros.hardware.motion.trajectory import Trajectory, Waypoint, check_size, malformed
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.validation.verdict import Finding, RejectionError


def seconds_of(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


def measured_at(header: Any, now: float) -> float:
    """A message is as old as its stamp says, and never newer than its arrival."""
    return min(seconds_of(header.stamp) or now, now)


def start_delay(header: Any, now: float) -> float:
    stamp = seconds_of(header.stamp)
    return stamp - now if stamp else 0.0


def trajectory_of(message: Any, controller: Controller | None = None) -> Trajectory:
    """Raises RejectionError if it is malformed. It may name joints as its `controller` does."""
    check_size(message.joint_names, len(message.points))
    points = [
        Waypoint(
            seconds_of(p.time_from_start), p.positions, p.velocities, p.accelerations, p.effort
        )
        for p in message.points
    ]
    names = controller.profile_names(message.joint_names) if controller else message.joint_names
    return Trajectory.from_points(list(names), points)


def values_of(message: Any, controller: Controller, sideways: bool = False) -> Sequence[float]:
    """A streamed command's values, in the controller's order. Raises RejectionError."""
    if controller.field:
        return _makers_values(message, controller.field, controller.fixed_fields)
    name = controller.message_type.rpartition("/")[2]
    if name == "Float64MultiArray":
        values: list[float] = message.data.tolist()
        return values
    if name == "Float64":
        return [message.data]
    if name == "MultiDOFCommand":
        names = controller.profile_names(message.dof_names) or controller.joints
        if sorted(names) != sorted(controller.joints) or len(message.values) != len(names):
            raise malformed(f"give one value for each of {', '.join(controller.joints)}")
        if len(message.values_dot):
            raise malformed("values_dot cannot be checked; leave it empty")
        return [float(message.values[names.index(joint)]) for joint in controller.joints]
    twist = message.twist if name == "TwistStamped" else message
    linear, angular = twist.linear, twist.angular
    if linear.z or angular.x or angular.y:
        raise malformed("a base moves in the plane: linear.z, angular.x and angular.y must be 0")
    if linear.y and not sideways:
        raise malformed("a base without max_sideways_velocity takes only linear.x and angular.z")
    return [linear.x, angular.z, linear.y] if sideways else [linear.x, angular.z]


def _makers_values(message: Any, field: str, fixed: Mapping[str, object]) -> list[float]:
    try:
        if wrong := [path for path, value in fixed.items() if field_of(message, path) != value]:
            raise malformed(f"its {wrong[0]} must be {fixed[wrong[0]]}")
        found = field_of(message, field)
        return [float(each) for each in found] if isinstance(found, Iterable) else [float(found)]
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise malformed(f"its {field} cannot be read as numbers: {error}") from error


def require_recent(message: Any, now: float, timeout: float) -> None:
    """Raises RejectionError for a stamped command that has been too long on its way."""
    if hasattr(message, "header") and (age := now - measured_at(message.header, now)) > timeout:
        cause = "by its stamp; do the sender and the guard share a clock?"
        raise RejectionError(
            Finding(cause, quantity="command_age", value=age, limit=timeout, unit="s")
        )


def field_of(message: Any, path: str) -> Any:
    """Follow a path such as `wrench.force.z` or `data.0`."""
    for part in path.split("."):
        message = message[int(part)] if part.isdigit() else getattr(message, part)
    return message


def reading_of(message: Any, field: str, now: float) -> SensorReading:
    """A field that is absent or no number reads as NaN, which stops the robot."""
    try:
        value = float(field_of(message, field))
    except (AttributeError, IndexError, TypeError, ValueError):
        value = math.nan
    return SensorReading(
        value, measured_at(message.header, now) if hasattr(message, "header") else now
    )
