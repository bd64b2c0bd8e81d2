"""Weigh a payload, measure acceleration limits, and look for wear."""

from collections.abc import Iterator
from typing import Any, Literal

from meta_agent_ros.robot.protocol import Watch, arm_joints
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.moving import moving
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset


@tool(risk="low", timeout=600, traced=True, tags="mass weigh heavy holding load calibrate")
def measure_payload(context: ToolContext, link: str = "") -> dict[str, Any]:
    """Weigh what the tool carries beyond the URDF, and find its centre. The arm moves nearby."""
    from meta_agent_ros.commissioning import payload

    with moving(context, arm_joints(context.connected_robot.profile)) as robot:
        found = payload.measure_payload(robot, link, _until_cancelled(context))
    known = [figure.describe() for figure in found.figures if figure.value == figure.value]
    return {"figures": known, "to_paste": found.lines_to_paste()}


@tool(risk="low", timeout=1200, traced=True, tags="acceleration calibrate moveit")
def measure_limits(context: ToolContext, joints: list[str]) -> dict[str, Any]:
    """Find the acceleration that each joint really follows, up to the profile's. They move."""
    from meta_agent_ros.commissioning import limits

    with moving(context, joints or arm_joints(context.connected_robot.profile)) as robot:
        found = limits.measure_limits(robot, joints, _until_cancelled(context))
    said = {f.joint: f"followed {f.followed:.3g} {f.unit}; {f.cause}" for f in found}
    return {"joints": said, "to_paste": limits.lines_to_paste(found)}


@tool(risk="low", timeout=1200, traced=True, tags="wear worn friction changed since week health")
def baseline(
    context: ToolContext, action: Literal["check", "record"], joints: list[str] | None = None
) -> dict[str, Any]:
    """Check the joints' friction, inertia and tracking against their baseline, or record a new one.

    Both move the joints; a check first goes back to the baseline's pose.
    """
    from meta_agent_ros.commissioning.baseline import check_baseline, record_baseline

    assert context.store is not None
    with moving(context, arm_joints(context.connected_robot.profile)) as robot:
        given = robot, context.store, joints or (), _until_cancelled(context)
        if action == "record":
            return {j: [f.describe() for f in own] for j, own in record_baseline(*given).items()}
        found = check_baseline(*given)
    return {
        word: [each.describe() for each in found if each.has_changed is has_changed]
        for word, has_changed in (("changed", True), ("unchanged", False))
    }


def _until_cancelled(context: ToolContext) -> Watch:
    return lambda _: context.cancellation.reason or None


def _tools(context: ToolContext) -> Iterator[Tool]:
    if context.robot and arm_joints(context.robot.profile):
        yield measure_limits
        yield from [measure_payload] * bool(context.robot.profile.urdf)
        yield from [baseline] * bool(context.store)


TOOLSET = Toolset(_tools, (Mode.ROBOTICS, Mode.CAMPAIGN))
