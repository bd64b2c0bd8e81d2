"""Look at the ROS graph. Nothing here publishes, or sets a parameter."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.hardware.profile.fields import RosName
from meta_agent_ros.tools.context import Graph, ToolContext
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Mode, Toolset

SAMPLE_SECONDS = 3.0


@tool(risk="read_only")
def list_topics(context: ToolContext) -> Mapping[str, Sequence[str]]:
    """List the ROS topics, with their types."""
    return _graph(context).topics()


@tool(risk="read_only")
def sample_topic(
    context: ToolContext, topic: RosName, count: Annotated[int, Field(ge=1, le=20)] = 1
) -> Sequence[Any]:
    """Read the next messages of a topic, waiting up to 3 s. Long arrays are summarised."""
    return _graph(context).sample(topic, count, SAMPLE_SECONDS)


@tool(risk="read_only")
def list_nodes(context: ToolContext) -> Sequence[str]:
    """List the ROS nodes."""
    return _graph(context).nodes()


@tool(risk="read_only")
def get_parameters(context: ToolContext, node: RosName, prefix: str = "") -> Mapping[str, Any]:
    """Read a node's parameters, or those whose names start with the prefix."""
    return _graph(context).parameters(node, prefix)


def _graph(context: ToolContext) -> Graph:
    assert context.graph is not None
    return context.graph


TOOLSET = Toolset(
    lambda context: [list_topics, sample_topic, list_nodes, get_parameters] * bool(context.graph),
    modes=(Mode.ROBOTICS, Mode.CAMPAIGN),
)
