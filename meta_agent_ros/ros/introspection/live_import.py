"""Reads a running robot's description, controllers and parameters. Nothing here changes them."""

import importlib.util
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from rclpy.action import get_action_server_names_and_types_by_node
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from meta_agent_ros.documents import Document
from meta_agent_ros.errors import MetaAgentError, RobotError
from meta_agent_ros.hardware.importing.parameter_files import MANAGER
from meta_agent_ros.hardware.importing.running import RunningNode, RunningRobot, StateTopic
from meta_agent_ros.hardware.motion.messages import seconds_of
from meta_agent_ros.hardware.profile.collision import PlanningSceneSource
from meta_agent_ros.hardware.profile.controller import MESSAGE_TYPES
from meta_agent_ros.ros.client.session import DISCOVERY_TIMEOUT, call_service, wait_until
from meta_agent_ros.ros.control_types import list_controllers_class
from meta_agent_ros.ros.introspection.controller_queries import chained_behind, read_settings
from meta_agent_ros.ros.runtime import LATCHED, any_publisher

_TIMEOUT = 3.0
_STATES = 8  # of each topic, from which its rate is taken
_ANNOUNCEMENT = 3.5  # seconds in which Fast DDS announces every node again
_MOVEIT_LIMITS, _MOVEIT_SRDF = (
    "robot_description_planning.joint_limits.",
    "robot_description_semantic",
)


@dataclass
class LiveRobot:
    urdf: str
    controllers: list[Document] = field(default_factory=list)
    limits: list[Document] = field(default_factory=list)
    srdf: str = ""
    running: RunningRobot = field(default_factory=RunningRobot)
    warnings: list[str] = field(default_factory=list)


def read_robot(node: Any) -> LiveRobot:
    """The one in the node's namespace. This waits, so not on the spinning thread."""
    heard: list[Any] = []
    topic = node.create_subscription(String, "robot_description", heard.append, LATCHED).topic_name
    if not wait_until(lambda: heard, DISCOVERY_TIMEOUT):
        raise RobotError(f"nothing has published {topic}; is the robot up, and in this namespace?")
    robot = LiveRobot(heard[-1].data)
    wait_until(lambda: any(name.endswith(MANAGER) for name in _nodes(node)), _TIMEOUT)
    nodes, sections = _all_nodes(node), {}

    def read(name: str, wanted: Callable[[str], bool] | None = None) -> dict[str, Any]:
        try:
            return dict(read_settings(node, name, _TIMEOUT, wanted).parameters)
        except MetaAgentError as error:
            robot.warnings.append(f"{name}: its parameters could not be read: {error}")
            return {}

    for manager in (name for name in nodes if name.rpartition("/")[2] == MANAGER):
        own = read(manager, lambda name: name == "update_rate" or name.endswith(".type"))
        listed = _listing(node, manager)
        own |= {f"{name}.type": entry.type for name, entry in listed.items()}
        for key in [key for key in own if key.endswith(".type")]:
            leaf = key.removesuffix(".type")
            if (name := manager.removesuffix(MANAGER) + leaf) not in nodes:
                robot.warnings.append(f"{name}: it is not loaded; skipped")
                del own[key]
                continue
            sections[name] = read(name)
            found = robot.running.controllers[name] = _channels(node, name)
            found.is_active = leaf not in listed or listed[leaf].state == "active"
            found.chained_behind = chained_behind(leaf, listed)
        sections[manager] = own
    _add_grippers_and_states(node, nodes, robot.running)
    if sections:
        data = {name: {"ros__parameters": own} for name, own in sections.items()}
        robot.controllers.append(Document("the running controllers", data))
    else:
        robot.warnings.append(f"no {MANAGER} is running in {node.get_namespace()}")
    if not (planners := [name for name in nodes if name.rpartition("/")[2] == "move_group"]):
        robot.warnings.append("no move_group was found, so MoveIt's limits and scene are not used")
    for name in planners:
        _add_moveit(robot, read(name, lambda n: n.startswith((_MOVEIT_LIMITS, _MOVEIT_SRDF))))
        _add_planning_scene(node, robot)
    return robot


def _all_nodes(node: Any) -> list[str]:
    """Once a whole round of announcements has brought no new one."""
    known, until = set(_nodes(node)), time.monotonic() + DISCOVERY_TIMEOUT
    while wait_until(lambda: {*_nodes(node)} - known, _ANNOUNCEMENT) and time.monotonic() < until:
        known.update(_nodes(node))
    return _nodes(node)


def _nodes(node: Any) -> list[str]:
    """Those in the node's namespace and below it, by their names from there."""
    prefix = node.get_namespace().rstrip("/") + "/"
    every = (f"{space.rstrip('/')}/{name}" for name, space in node.get_node_names_and_namespaces())
    return sorted({name.removeprefix(prefix) for name in every if name.startswith(prefix)})


def _listing(node: Any, manager: str) -> dict[str, Any]:
    """Empty without controller_manager_msgs."""
    if (service := list_controllers_class()) is None:
        return {}
    name = f"{manager}/list_controllers"
    if not wait_until(lambda: node.count_services(node.resolve_service_name(name)), _TIMEOUT):
        return {}
    answer = call_service(node, service, name, repeatable=True)
    return {entry.name: entry for entry in answer.controller}


def _channels(node: Any, name: str) -> RunningNode:
    space, _, leaf = node.resolve_topic_name(name).rpartition("/")
    prefix = node.get_namespace().rstrip("/") + "/"

    def named(ask: Callable[[str, str], Any]) -> dict[str, str]:
        with suppress(RuntimeError):  # it has gone
            return {each.removeprefix(prefix): types[0] for each, types in ask(leaf, space or "/")}
        return {}

    return RunningNode(
        named(node.get_subscriber_names_and_types_by_node),
        named(node.get_publisher_names_and_types_by_node),
        named(partial(get_action_server_names_and_types_by_node, node)),
    )


def _add_grippers_and_states(node: Any, nodes: list[str], running: RunningRobot) -> None:
    for name in (name for name in nodes if name not in running.controllers):
        found = _channels(node, name)
        is_a_guard = any(kind.startswith("meta_agent_ros/") for kind in found.served.values())
        found.served = {a: k for a, k in found.served.items() if k in MESSAGE_TYPES["gripper"]}
        if found.served and not is_a_guard:
            running.grippers[name] = found
    drivers = {n: each for n, each in running.controllers.items() if each.is_active}
    sources = {
        topic: name
        for name, each in (drivers | running.grippers).items()
        for topic, kind in each.published.items()
        if kind == "sensor_msgs/msg/JointState"
    }
    heard: dict[str, list[Any]] = {topic: [] for topic in sources}
    for topic, messages in heard.items():
        node.create_subscription(JointState, topic, messages.append, any_publisher(_STATES))
    wait_until(lambda: all(len(messages) >= _STATES for messages in heard.values()), _TIMEOUT)
    for topic, name in sources.items():
        if messages := heard[topic][:]:
            gaps = np.diff([seconds_of(message.header.stamp) for message in messages])
            joints = dict.fromkeys(joint for message in messages for joint in message.name)
            period = float(np.median(gaps)) if len(gaps) else 0.0
            running.states[topic] = StateTopic(name, tuple(joints), period)


def _add_planning_scene(node: Any, robot: LiveRobot) -> None:
    """By their names, since move_group's helper nodes own them, and not move_group itself."""
    source = PlanningSceneSource()
    topic, service = (
        node.resolve_topic_name(source.topic),
        node.resolve_service_name(source.service),
    )
    if not (node.count_publishers(topic) and node.count_services(service)):
        cause = f"{topic} or {service} is not served"
    elif not importlib.util.find_spec("moveit_msgs"):
        cause = "moveit_msgs is not installed"
    else:
        robot.running.planning_scene = source.model_dump()
        return
    robot.warnings.append(
        f"{cause}, so MoveIt's objects are NOT checked: see collision.planning_scene"
    )


def _add_moveit(robot: LiveRobot, parameters: dict[str, Any]) -> None:
    robot.srdf = parameters.get(_MOVEIT_SRDF) or ""
    limits: dict[str, dict[str, Any]] = {}
    for name, value in parameters.items():
        if name.startswith(_MOVEIT_LIMITS) and value is not None:
            joint, _, key = name.removeprefix(_MOVEIT_LIMITS).rpartition(".")
            limits.setdefault(joint, {})[key] = value
    if limits:
        robot.limits.append(Document("move_group's parameters", {"joint_limits": limits}))
