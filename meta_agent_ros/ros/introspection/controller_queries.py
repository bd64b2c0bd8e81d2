"""Asks running controllers and their manager how they are set up. Nothing here changes them."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from rclpy.parameter import parameter_value_to_python

from meta_agent_ros.guard.state.controllers import ControllerStatus
from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.ros.client.session import get_parameters, list_parameters
from meta_agent_ros.ros.control_types import CONTROLLER_STATE


def read_settings(
    node: Any, controller_node: str, timeout: float, wanted: Callable[[str], bool] | None = None
) -> ControllerSettings:
    """All of a node's parameters, or those `wanted`. This waits, so not on the spinning thread."""
    names = list(filter(wanted, list_parameters(node, controller_node, timeout)))
    values = get_parameters(node, controller_node, names, timeout)
    return ControllerSettings(dict(zip(names, map(parameter_value_to_python, values), strict=True)))


def take_listing(status: ControllerStatus, controller: Controller, listed: Iterable[Any]) -> None:
    """From the answer to `list_controllers`. A node that it has never listed is left be."""
    own, entries = controller.node_name.rpartition("/")[2], {each.name: each for each in listed}
    was_listed = "unloaded" if status.lifecycle else ""
    status.lifecycle = entries[own].state if own in entries else was_listed
    # A GuardedController's `node` may be the pid_controller behind it, but its topic is its own.
    listener = controller.topic.rpartition("/")[0].rpartition("/")[2]
    status.chained_behind = chained_behind(listener if listener in entries else own, entries)
    status.successors = tuple(
        name
        for name, entry in entries.items()
        if name != own
        and any(claim.rpartition("/")[0] in controller.joints for claim in entry.claimed_interfaces)
    )


def chained_behind(name: str, entries: Mapping[str, Any]) -> str:
    """The controller that has claimed this one's references, which then ignores its own topic."""
    if name not in entries or not entries[name].is_chained:
        return ""
    claims = ((n, claim) for n, entry in entries.items() for claim in entry.claimed_interfaces)
    return next((n for n, claim in claims if claim.startswith(f"{name}/")), "another controller")


def reporting_listener(node: Any, topic: str) -> str:
    """The name of a joint_trajectory_controller that subscribes to the topic, or an empty one."""
    for info in node.get_subscriptions_info_by_topic(topic):
        with suppress(RuntimeError):  # its node has gone, or it is plain DDS and has none
            published = node.get_publisher_names_and_types_by_node(
                info.node_name, info.node_namespace
            )
            if any(CONTROLLER_STATE in types for _, types in published):
                return f"{info.node_namespace.rstrip('/')}/{info.node_name}"
    return ""
