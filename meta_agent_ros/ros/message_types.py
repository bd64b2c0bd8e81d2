"""Finds message classes by name, and builds streamed commands of a controller's type."""

import importlib
from array import array
from collections.abc import Callable, Sequence
from typing import Any

from meta_agent_ros.errors import InputError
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


def command_builder(controller: Controller) -> Callable[[Sequence[float]], Any]:
    """The inverse of `values_of`. It fills in one message again and again: publish it at once."""
    message = message_class(controller.message_type)()
    name = type(message).__name__
    if name == "MultiDOFCommand":
        message.dof_names = list(controller.joints)

    def build(values: Sequence[float]) -> Any:
        if name == "Float64MultiArray":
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
