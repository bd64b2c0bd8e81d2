"""Tune and identify joints by experiment."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.moving import moving
from meta_agent_ros.tools.permissions import RejectedError
from meta_agent_ros.tools.quantities import Quantity, check_joints, read, read_positions
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset

Size = Annotated[
    Quantity | None, Field(description='Top speed of the test, as "20 %" of the limit')
]


@tool(risk="low", timeout=1800, traced=True, tags="sluggish overshoot ring settle pid gain")
def tune(
    context: ToolContext,
    joints: list[str],
    max_overshoot: Annotated[Quantity | None, Field(description='Such as "5 %"')] = None,
    max_settling_time: Quantity | None = None,
    poses: Annotated[
        list[dict[str, Quantity]] | None, Field(description="Where the gains must also hold")
    ] = None,
    size: Size = None,
    undo: Annotated[bool, Field(description="Put back the gains from before instead")] = False,
) -> dict[str, Any]:
    """Tune the joints' PID gains by experiment, within the profile's limits and gain bounds."""
    profile = context.connected_robot.profile
    settling = (
        None if max_settling_time is None else read("max_settling_time", max_settling_time, "s")
    )
    return _run(
        context,
        joints,
        max_overshoot=_share("max_overshoot", max_overshoot),
        max_settling_time=settling,
        poses=tuple(read_positions(profile, pose) for pose in poses or ()),
        size=_share("size", size),
        undo=undo,
    )


@tool(
    risk="low",
    timeout=900,
    traced=True,
    tags="bandwidth crossover stability payload friction wear inertia",
)
def identify(context: ToolContext, joints: list[str], size: Size = None) -> dict[str, Any]:
    """Measure inertia, friction, gravity, delay, resonances and margins. It moves; gains stay."""
    return _run(context, joints, size=_share("size", size), identify_only=True)


def _share(name: str, given: Quantity | None) -> float | None:
    return None if given is None else read(name, given, "%") / 100


def _run(context: ToolContext, joints: list[str], **asked: Any) -> dict[str, Any]:
    from meta_agent_ros.tuning import run as tuner
    from meta_agent_ros.tuning.request import TuneRequest

    check_joints(context.connected_robot.profile, joints)
    assert context.store is not None
    request = TuneRequest(tuple(joints), **asked)
    with moving(context, [*joints, *(joint for pose in request.poses for joint in pose)]) as robot:
        result = tuner.tune(
            robot,
            request,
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
    shown = ("joint", "changed", "trials", "before", "after")
    found = [
        {key: joint.to_dict()[key] for key in shown}
        | {"figures": [figure.describe() for figure in joint.figures]}
        for joint in result.joints
    ]
    return {"message": result.message, "joints": found, "report": result.report_path}


def _tools(context: ToolContext) -> Iterator[Tool]:
    controllers = context.robot.profile.controllers.values() if context.robot else ()
    if context.store and any(controller.gains for controller in controllers):
        yield tune
        yield identify


TOOLSET = Toolset(_tools, (Mode.ROBOTICS, Mode.CAMPAIGN))
