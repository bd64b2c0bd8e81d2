"""Move the robot's tool in a straight line. This only proposes: the guard plans and checks it."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.tool_goal import ToolGoal, quaternion_of
from meta_agent_ros.robot.protocol import arm_joints
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.moving import moving, require_completed
from meta_agent_ros.tools.quantities import Quantity, read, show
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset

Three = Annotated[list[Quantity], Field(min_length=3, max_length=3)]


@tool(risk="low", timeout=300, traced=True)
def move_tool(
    context: ToolContext,
    xyz: Three,
    relative: bool,
    rpy: Three | None = None,
    link: str = "",
    speed: Annotated[float, Field(gt=0, le=1, description="A share of the limits")] = 0.5,
) -> dict[str, Any]:
    """Move the tool (hand, end effector) in a straight line, to a pose or by an offset.

    In the root link's frame, z up. 5 cm up: xyz ["0 m", "0 m", "5 cm"], relative true.
    Without rpy it keeps its orientation, if the arm has six joints or more.
    """
    turn = quaternion_of([read("rpy", angle, "rad") for angle in rpy]) if rpy else []
    return _move(context, ToolGoal(_metres("xyz", xyz), turn, relative, link), speed)


@tool(risk="low", timeout=300, traced=True, tags="circle draw square trace curve waypoints")
def move_tool_along(
    context: ToolContext,
    relative: bool,
    points: list[Three] | None = None,
    centre: Three | None = None,
    angle: Quantity = "360 deg",
    axis: tuple[float, float, float] = (0, 0, 1),
    link: str = "",
    speed: Annotated[float, Field(gt=0, le=1, description="A share of the limits")] = 0.5,
) -> dict[str, Any]:
    """Move the tool in one motion from where it is: through points, or on an arc about a centre.

    In the root link's frame, z up; if relative, all are offsets from the tool's start. Bends over
    40 deg stay corners. An arc turns by angle about axis, by the right-hand rule.
    """
    if points and not centre:
        *via, last = (_metres("points", point) for point in points)
        goal = ToolGoal(last, (), relative, link, via=[x for point in via for x in point])
    elif centre and not points and any(axis):
        size = read("angle", angle, "rad") / math.hypot(*axis)
        goal = ToolGoal(_metres("centre", centre), (), relative, link, arc=[size * x for x in axis])
    else:
        raise InputError("give either points, or a centre and an axis that is not 0")
    return _move(context, goal, speed)


def _metres(name: str, point: Three) -> list[float]:
    return [read(name, length, "m") for length in point]


def _move(context: ToolContext, goal: ToolGoal, speed: float) -> dict[str, Any]:
    profile = context.connected_robot.profile
    with moving(context, arm_joints(profile)) as robot:
        motion = robot.move_tool(
            goal, speed=speed, watch=lambda _: context.cancellation.reason or None
        )
        require_completed(motion)
        states = robot.state()
    moved = [name for name in motion.recording.joints if name in states]
    return {"measured": {n: show(states[n].position, profile.joints[n].unit()) for n in moved}}


def _tools(context: ToolContext) -> Iterator[Tool]:
    profile = context.robot.profile if context.robot else None
    if profile and profile.urdf and arm_joints(profile):
        yield from (move_tool, move_tool_along)


TOOLSET = Toolset(_tools, (Mode.ROBOTICS, Mode.CAMPAIGN))
