"""Open and close a gripper. This only proposes: the guard checks the goal."""

from collections.abc import Iterator
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.grip import GripGoal
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.moving import moving
from meta_agent_ros.tools.permissions import RejectedError
from meta_agent_ros.tools.quantities import Quantity, read, show
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset


@tool(risk="low", timeout=60, traced=True, tags="open close grasp grip release pick")
def move_gripper(
    context: ToolContext, position: Quantity, max_effort: Quantity | None = None, gripper: str = ""
) -> dict[str, Any]:
    """Open or close a gripper: move its joint to a position. If it stalls, it holds something."""
    profile = context.connected_robot.profile
    names = [
        n for n, c in profile.controllers.items() if c.kind == "gripper" and gripper in ("", n)
    ]
    if len(names) != 1:
        known = ", ".join(n for n, c in profile.controllers.items() if c.kind == "gripper")
        raise InputError(f"gripper: name one of {known}")
    joints = profile.controllers[names[0]].joints
    unit = profile.joints[joints[0]].unit
    effort = 0.0 if max_effort is None else read("max_effort", max_effort, unit("effort"))
    goal = GripGoal(read("position", position, unit()), effort)
    with moving(context, joints) as robot:
        grip = robot.grip(names[0], goal, lambda: context.cancellation.reason or None)
    if grip.failure and not grip.stalled:
        raise RejectedError(grip.failure)
    measured = show(grip.position, unit())
    return {"measured": measured, "reached_goal": grip.reached_goal, "stalled": grip.stalled}


def _tools(context: ToolContext) -> Iterator[Tool]:
    controllers = context.robot.profile.controllers.values() if context.robot else ()
    if any(controller.kind == "gripper" for controller in controllers):
        yield move_gripper


TOOLSET = Toolset(_tools, (Mode.ROBOTICS, Mode.CAMPAIGN))
