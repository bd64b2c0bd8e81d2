"""Tune joints by experiment."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.moving import moving
from meta_agent_ros.tools.quantities import Quantity, check_joints, read
from meta_agent_ros.tools.tool import RejectedError, Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset


@tool(risk="low", timeout=1800, traced=True)
def tune(
    context: ToolContext,
    joints: list[str],
    max_overshoot: Annotated[Quantity | None, Field(description='Such as "5 %"')] = None,
    max_settling_time: Quantity | None = None,
) -> dict[str, Any]:
    """Tune the joints' PID gains by experiment, within the profile's limits and gain bounds."""
    from meta_agent_ros.tuning import run as tuner
    from meta_agent_ros.tuning.request import TuneRequest

    check_joints(context.connected_robot.profile, joints)
    assert context.store is not None
    settling = (
        None if max_settling_time is None else read("max_settling_time", max_settling_time, "s")
    )
    overshoot = None if max_overshoot is None else read("max_overshoot", max_overshoot, "%") / 100
    with moving(context, joints) as robot:
        result = tuner.tune(
            robot,
            TuneRequest(tuple(joints), max_overshoot=overshoot, max_settling_time=settling),
            experience=context.store,
            hooks=context.hooks,
            emit=context.emit,
            cancelled=context.cancellation.event,
            approve=context.approve,
            task_id=context.task_id,
        )
    if not result.success:
        raise RejectedError(result.message)
    if result.report_path:
        context.trace.wrote(Path(result.report_path))
    brief = ("joint", "changed", "trials", "before", "after")
    found = [{key: joint.to_dict()[key] for key in brief} for joint in result.joints]
    return {"message": result.message, "joints": found, "report": result.report_path}


def _tools(context: ToolContext) -> Iterator[Tool]:
    controllers = context.robot.profile.controllers.values() if context.robot else ()
    if context.store and any(controller.gains for controller in controllers):
        yield tune


TOOLSET = Toolset(_tools, (Mode.ROBOTICS, Mode.CAMPAIGN))
