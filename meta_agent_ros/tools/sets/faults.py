"""Check the whole robot for faults. Plain code finds them; the model only explains."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from meta_agent_ros.diagnosis.finding import Diagnosis, Finding, ranked
from meta_agent_ros.diagnosis.joints import JointMotion, Limits, joint_findings
from meta_agent_ros.errors import RobotError
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.robot.protocol import Robot
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset

MAX_FINDINGS = 25
_SAMPLE_PERIOD = 0.004
_AT_REST = "how a joint that was at rest behaves in motion; run_experiment shows that"


@tool(
    risk="read_only",
    timeout=120,
    traced=True,
    tags="why wrong broken debug diagnose problem healthy nothing stuck slow oscillate clock",
)
def find_faults(
    context: ToolContext, seconds: Annotated[float, Field(ge=2, le=60)] = 4.0
) -> dict[str, Any]:
    """Start here when something is wrong. It listens for some seconds, moves nothing, and names
    faults of QoS, names, types, controllers, TF, clocks, rates and joints, with remedies."""
    robot, found = context.robot, []
    try:
        profile = robot.profile if robot else None
        if robot and (reason := robot.stop_reason()):
            remedy = "an operator must clear the cause and run `meta-agent reset`"
            found.append(Finding("stopped", "guard", f"a stop is latched: {reason}", remedy))
    except RobotError as error:
        profile, found = None, [Finding("guard_missing", "guard", str(error), "start it again")]
    if context.graph:
        diagnosis = context.graph.diagnose(profile, seconds, context.cancellation.cancelled)
    else:
        joints = list(_watch_joints(context, context.connected_robot, seconds))
        diagnosis = Diagnosis(joints, checked="the joints; there is no ROS graph")
    seen = {each.kind for each in diagnosis.findings}
    found = ranked([each for each in found if each.kind not in seen] + diagnosis.findings)
    if profile and profile.joints:
        diagnosis.unchecked.append(_AT_REST)
    return shown(replace(diagnosis, findings=found))


def shown(diagnosis: Diagnosis) -> dict[str, Any]:
    found = diagnosis.findings
    return {
        "findings": [finding.to_dict(diagnosis.began) for finding in found[:MAX_FINDINGS]],
        "findings_in_all": len(found),
        "nodes_report": diagnosis.reported,
        "checked": diagnosis.checked,
        "not_checked": diagnosis.unchecked,
    }


def _watch_joints(context: ToolContext, robot: Robot, seconds: float) -> Iterator[Finding]:
    samples: dict[str, dict[float, JointState]] = defaultdict(dict)
    end = robot.now() + seconds
    while robot.now() < end and not context.cancellation.cancelled():
        for name, state in robot.state().items():
            samples[name][state.time] = state
        robot.wait(_SAMPLE_PERIOD)
    motions = []
    for name in samples.keys() & robot.profile.joints.keys():
        position, velocity, effort, time = np.array(list(samples[name].values())).T
        limits = Limits.of(robot.profile, name)
        motions.append(JointMotion(name, time, position, velocity, effort, time * np.nan, limits))
    return joint_findings(*motions)


def _tools(context: ToolContext) -> list[Tool]:
    return [find_faults] if context.robot or context.graph else []


TOOLSET = Toolset(_tools, (Mode.ROBOTICS, Mode.CAMPAIGN))
