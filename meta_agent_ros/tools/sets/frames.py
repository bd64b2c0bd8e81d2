"""The robot's shape: its URDF, its frames, and where each link is."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset

if TYPE_CHECKING:
    from meta_agent_ros.diagnosis.description import Description
    from meta_agent_ros.diagnosis.frames import FrameTree


@tool(risk="read_only", tags="urdf link mass axis length model heavy weigh")
def get_urdf(context: ToolContext, name: str = "") -> Any:
    """An outline of the robot's URDF, or the XML of the link or joint with this name."""
    if (description := _description(context)) is None:
        raise RobotError("nothing publishes robot_description, and the profile names no URDF")
    return description.element(name) if name else description.outline()


@tool(risk="read_only", tags="tf tree transform")
def list_frames(context: ToolContext) -> dict[str, Any]:
    """List the coordinate frames, each with its parent and how fresh its transform is."""
    return {source: tree.outline() for source, tree in _trees(context)}


@tool(risk="read_only", traced=True, tags="where tf transform link tool pose height far")
def locate_frame(context: ToolContext, frame: str, reference: str = "") -> dict[str, Any]:
    """Where a link or frame is now, in the reference frame, by default the root of its tree."""
    causes = []
    for source, tree in _trees(context):
        try:
            return tree.locate(frame.lstrip("/"), reference.lstrip("/")) | {"by": source}
        except InputError as error:
            causes.append(f"By {source}, {error}")
    raise InputError(". ".join(causes))


def _trees(context: ToolContext) -> Iterator[tuple[str, "FrameTree"]]:
    """TF's, then one from the URDF, for a robot that runs no robot_state_publisher."""
    from meta_agent_ros.diagnosis.frames import FrameTree

    causes = ["no URDF is known"]
    if context.graph:
        try:
            yield "TF", context.graph.frames()
            causes = []
        except RobotError as error:
            causes.append(str(error))
    if description := _description(context):
        states = context.robot.state() if context.robot else {}
        positions = {name: state.position for name, state in states.items()}
        yield "the URDF and the joint states", FrameTree(description.transforms(positions))
    elif causes:
        raise RobotError(", and ".join(causes))


def _description(context: ToolContext) -> "Description | None":
    from meta_agent_ros.diagnosis.description import Description
    from meta_agent_ros.hardware.importing.urdf import read_urdf

    if context.graph:
        with suppress(RobotError):
            if live := context.graph.description():
                return live
    path = context.robot.profile.urdf if context.robot else None
    return Description(read_urdf(path), str(path)) if path else None


def _tools(context: ToolContext) -> list[Tool]:
    has_shape = context.graph or (context.robot and context.robot.profile.urdf)
    return [get_urdf, list_frames, locate_frame] if has_shape else []


TOOLSET = Toolset(_tools, (Mode.ROBOTICS, Mode.CAMPAIGN))
