"""Finds message classes by name, and builds streamed commands of a controller's type."""

import importlib
import re
from array import array
from collections.abc import Callable, Sequence
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.profile.controller import Controller


def message_class(name: str) -> Any:
    package, _, message = name.split("/")
    try:
        return getattr(importlib.import_module(f"{package}.msg"), message)
    except (ImportError, AttributeError) as error:
        raise InputError(f"the message type {name} is not installed") from error


def full_type_name(name: str) -> str:
    """`std_srvs/Trigger` is `std_srvs/srv/Trigger`. It must be of a package of ROS interfaces."""
    from ament_index_python import get_resource, has_resource

    match = re.fullmatch(r"(\w+)/(?:(msg|srv|action)/)?(\w+)", name.strip(), re.ASCII)
    if not match:
        raise InputError(f"{name[:80]!r} is not a type such as std_msgs/msg/Float64")
    package, kinds = match[1], [match[2]] if match[2] else ["msg", "srv", "action"]
    if has_resource("rosidl_interfaces", package):
        files = get_resource("rosidl_interfaces", package)[0].split()
        for kind in kinds:
            if f"{kind}/{match[3]}.idl" in files:
                return f"{package}/{kind}/{match[3]}"
    raise InputError(f"the type {name} is not installed")


def interface_class(name: str) -> Any:
    """Of a message, a service or an action."""
    package, kind, leaf = full_type_name(name).split("/")
    try:
        return getattr(importlib.import_module(f"{package}.{kind}"), leaf)
    except (ImportError, AttributeError) as error:
        raise InputError(f"the type {name} is not installed for Python") from error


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
            twist.linear.x, twist.angular.z = map(float, values)
        return message

    return build
