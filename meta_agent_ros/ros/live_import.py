"""Reads a running robot's description, controllers and parameters. Nothing here changes them."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from std_msgs.msg import String

from meta_agent_ros.documents import Document
from meta_agent_ros.errors import MetaAgentError, RobotError
from meta_agent_ros.hardware.importing.parameter_files import MANAGER
from meta_agent_ros.ros.client import DISCOVERY_TIMEOUT, wait_until
from meta_agent_ros.ros.controller_queries import read_settings
from meta_agent_ros.ros.runtime import LATCHED

_PATIENCE = 3.0
_MORE_NODES = 1.0  # seconds in which the rest of the graph is found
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
    warnings: list[str] = field(default_factory=list)


def read_robot(node: Any) -> LiveRobot:
    """The one in the node's namespace. This waits, so not on the spinning thread."""
    heard: list[Any] = []
    topic = node.create_subscription(String, "robot_description", heard.append, LATCHED).topic_name
    if not wait_until(lambda: heard, DISCOVERY_TIMEOUT):
        raise RobotError(f"nothing has published {topic}; is the robot up, and in this namespace?")
    robot = LiveRobot(heard[-1].data)
    wait_until(lambda: any(name.endswith(MANAGER) for name in _nodes(node)), _PATIENCE)
    time.sleep(_MORE_NODES)
    nodes, sections = _nodes(node), {}

    def read(name: str, wanted: Callable[[str], bool] | None = None) -> dict[str, Any]:
        try:
            return dict(read_settings(node, name, _PATIENCE, wanted).parameters)
        except MetaAgentError as error:
            robot.warnings.append(f"{name}: its parameters could not be read: {error}")
            return {}

    for manager in (name for name in nodes if name.rpartition("/")[2] == MANAGER):
        own = read(manager, lambda name: name == "update_rate" or name.endswith(".type"))
        for key in [key for key in own if key.endswith(".type")]:
            name = manager.removesuffix(MANAGER) + key.removesuffix(".type")
            if name in nodes:
                sections[name] = read(name)
            else:
                robot.warnings.append(f"{name}: it is not loaded; skipped")
                del own[key]
        sections[manager] = own
    if sections:
        data = {name: {"ros__parameters": own} for name, own in sections.items()}
        robot.controllers.append(Document("the running controllers", data))
    else:
        robot.warnings.append(f"no {MANAGER} is running in {node.get_namespace()}")
    if "move_group" in nodes:
        _add_moveit(
            robot, read("move_group", lambda n: n.startswith((_MOVEIT_LIMITS, _MOVEIT_SRDF)))
        )
    return robot


def _nodes(node: Any) -> list[str]:
    """Those in the node's namespace and below it, by their names from there."""
    prefix = node.get_namespace().rstrip("/") + "/"
    every = (f"{space.rstrip('/')}/{name}" for name, space in node.get_node_names_and_namespaces())
    return sorted({name.removeprefix(prefix) for name in every if name.startswith(prefix)})


def _add_moveit(robot: LiveRobot, parameters: dict[str, Any]) -> None:
    robot.srdf = parameters.get(_MOVEIT_SRDF) or ""
    limits: dict[str, dict[str, Any]] = {}
    for name, value in parameters.items():
        if name.startswith(_MOVEIT_LIMITS) and value is not None:
            joint, _, key = name.removeprefix(_MOVEIT_LIMITS).rpartition(".")
            limits.setdefault(joint, {})[key] = value
    if limits:
        robot.limits.append(Document("move_group's parameters", {"joint_limits": limits}))
