"""Finds message classes by name, and builds streamed commands of a controller's type."""

import importlib
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.messages import field_of
from meta_agent_ros.hardware.profile.controller import Controller

FOLLOW_JOINT_TRAJECTORY = "control_msgs/action/FollowJointTrajectory"


def message_class(name: str) -> Any:
    package, kind, message = name.split("/")
    try:
        return getattr(importlib.import_module(f"{package}.{kind}"), message)
    except (ImportError, AttributeError) as error:
        raise InputError(f"the message type {name} is not installed") from error


def command_topic(controller: str, exact: bool = False) -> str:
    """Where the guard takes a controller's commands. Those on the exact one are never adapted."""
    return f"guard/exact/{controller}/command" if exact else f"guard/{controller}/command"


def sent_topic(controller: str) -> str:
    """Where the guard repeats what it has sent to a controller."""
    return f"guard/sent/{controller}"


def command_builder(controller: Controller, clock: Any = None) -> Callable[[Sequence[float]], Any]:
    """The inverse of `values_of`. It fills in one message again and again: publish it at once.

    One that has a header is stamped by the node's `clock`, if that is given.
    """
    message = message_class(controller.message_type)()
    name, field = type(message).__name__, controller.field
    for path, value in controller.fixed_fields.items():
        _set_field(message, path, value)
    if field:
        _set_field(message, field, [0.0] * len(controller.joints))
    elif name == "MultiDOFCommand":
        message.dof_names = controller.own_joints
    is_stamped = clock and hasattr(message, "header")

    def build(values: Sequence[float]) -> Any:
        if is_stamped:
            message.header.stamp = clock.now().to_msg()
        if field:
            _set_field(message, field, list(map(float, values)))
        elif name == "Float64MultiArray":
            message.data = array("d", values)
        elif name == "MultiDOFCommand":
            message.values = array("d", values)
        elif name == "Float64":
            message.data = float(values[0])
        else:
            twist = message.twist if name == "TwistStamped" else message
            twist.linear.x, twist.angular.z, twist.linear.y = map(float, [*values, 0.0][:3])
        return message

    return build


def _set_field(message: Any, path: str, value: Any) -> None:
    """A list of one value also fits a field that is no array."""
    owner_path, _, leaf = path.rpartition(".")
    try:
        owner = field_of(message, owner_path) if owner_path else message
        if isinstance(value, list) and not isinstance(getattr(owner, leaf), Iterable):
            (value,) = value
        setattr(owner, leaf, value)
    except (AssertionError, AttributeError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{type(message).__name__} cannot take {value} as its {path}") from error
