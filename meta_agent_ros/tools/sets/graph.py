"""Look at the ROS graph. Nothing here publishes, or sets a parameter."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from meta_agent_ros.hardware.profile.fields import RosName
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.graph import RosSystem
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset

SAMPLE_SECONDS = 3.0

Level = Annotated[
    Literal["debug", "info", "warn", "error", "fatal"],
    BeforeValidator(lambda level: str(level).lower().removesuffix("ing")),
]


@tool(risk="read_only")
def list_topics(context: ToolContext) -> Mapping[str, Sequence[str]]:
    """List the ROS topics, with their types."""
    return _system(context).topics()


@tool(risk="read_only", tags="echo message value odometry scan battery")
def sample_topic(
    context: ToolContext, topic: RosName, count: Annotated[int, Field(ge=1, le=20)] = 1
) -> Sequence[Any]:
    """Read the next messages of a topic, waiting up to 3 s. Long arrays are summarised."""
    return _system(context).sample(topic, count, SAMPLE_SECONDS)


@tool(risk="read_only")
def list_nodes(context: ToolContext) -> Sequence[str]:
    """List the ROS nodes."""
    return _system(context).nodes()


@tool(risk="read_only")
def get_parameters(context: ToolContext, node: RosName, prefix: str = "") -> Mapping[str, Any]:
    """Read a node's parameters, or those whose names start with the prefix."""
    return _system(context).parameters(node, prefix)


@tool(risk="read_only", tags="qos who publishes subscribes listens receives")
def describe_topic(context: ToolContext, topic: RosName) -> Mapping[str, Any]:
    """Who publishes and who subscribes to a topic, with what QoS, and which do not match."""
    return _system(context).topic(topic)


@tool(risk="read_only")
def describe_node(context: ToolContext, node: RosName) -> Mapping[str, Any]:
    """A node's topics, services and actions."""
    return _system(context).node(node)


@tool(risk="read_only", tags="action server")
def list_services(context: ToolContext) -> Mapping[str, Any]:
    """List the ROS services and actions, with their types and nodes."""
    return _system(context).services()


@tool(risk="read_only", tags="message definition field type")
def describe_type(context: ToolContext, name: str) -> str:
    """The definition of a message, service or action type, such as sensor_msgs/msg/Imu."""
    return _system(context).definition(name)


@tool(risk="read_only", tags="rosout logged error warning happened complain driver stopped cause")
def read_log(
    context: ToolContext,
    level: Level = "warn",
    node: str = "",
    contains: str = "",
    limit: Annotated[int, Field(ge=1, le=200)] = 30,
) -> Any:
    """The nodes' latest log lines of this level or above, since the agent started."""
    lines = _system(context).log(level, node, contains)
    return {"lines": lines[-limit:], "older_lines": max(0, len(lines) - limit)}


@tool(risk="read_only", tags="health status battery temperature")
def get_diagnostics(context: ToolContext, contains: str = "") -> Sequence[Any]:
    """The last diagnostic status of each component, from all nodes, the worst first."""
    found = _system(context).diagnostics()
    return [each for each in found if contains.lower() in each["name"].lower()]


@tool(risk="read_only", tags="active inactive hardware lifecycle claimed interface")
def list_controllers(context: ToolContext) -> Mapping[str, Any]:
    """The states of controllers, hardware and lifecycle nodes, and why one is not active."""
    return _system(context).controllers()


@tool(risk="read_only", tags="camera see picture photo image look depth colour")
def view_camera(context: ToolContext, topic: RosName | None = None) -> Mapping[str, Any]:
    """See the next image of a camera. The topic may be left out if there is only one."""
    image, facts = _system(context).image(topic or "")
    context.show(image)
    return facts


def _system(context: ToolContext) -> RosSystem:
    assert context.graph
    return context.graph


def _tools(context: ToolContext) -> Iterator[Tool]:
    if context.graph:
        yield from (list_topics, sample_topic, list_nodes, get_parameters)
        yield from (describe_topic, describe_node, list_services, describe_type)
        yield from (read_log, get_diagnostics, list_controllers, view_camera)


TOOLSET = Toolset(_tools, (Mode.ROBOTICS, Mode.CAMPAIGN))
