"""Move through waypoints and record meanwhile. The guard checks the motion like any other."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from meta_agent_ros.diagnosis.finding import ranked
from meta_agent_ros.diagnosis.joints import JointMotion, Limits, joint_findings
from meta_agent_ros.errors import InputError, MetaAgentError, RobotError
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.recordings.series import Series
from meta_agent_ros.robot.protocol import Recording
from meta_agent_ros.tools import experiment_files as files
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.experiment import MAX_SECONDS, conduct, since, through
from meta_agent_ros.tools.moving import moving
from meta_agent_ros.tools.permissions import RejectedError
from meta_agent_ros.tools.quantities import Quantity, read, read_positions, show
from meta_agent_ros.tools.sets.signals import keep_plot
from meta_agent_ros.tools.text import as_text
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset

_LEAST_HOLD = 0.1
_ALWAYS = re.compile(rf"(.*joint_states[/.])?({'|'.join(files.QUANTITIES)})(\[.*\])?")


@tool(
    risk="low",
    timeout=2 * MAX_SECONDS + 60,
    traced=True,
    tags="record while moving oscillate overshoot tracking step response torque csv bag plot",
)
def run_experiment(
    context: ToolContext,
    waypoints: Annotated[list[dict[str, Quantity]], Field(min_length=1, max_length=100)],
    signals: Annotated[list[str], Field(max_length=8)] | None = None,
    speed: Annotated[float, Field(gt=0, le=0.9, description="A share of the limits")] = 0.5,
    hold: Quantity = "2 s",
    save_as: Literal["csv", "bag"] = "csv",
    plot: bool = False,
) -> dict[str, Any]:
    """Move through waypoints such as [{"elbow": "30 deg"}], hold at each, and record meanwhile.

    Every joint and profile sensor is recorded; `signals` adds others, as /wrench/wrench.force.z.
    It gives tracking errors, faults seen, and a file for summarise_signal.
    """
    profile = context.connected_robot.profile
    goals = [read_positions(profile, waypoint) for waypoint in waypoints]
    if (pause := read("hold", hold, "s")) < _LEAST_HOLD:
        raise InputError(f"hold: at least {_LEAST_HOLD:g} s")
    with (
        _listening(context, signals or []) as heard,
        moving(context, {name for goal in goals for name in goal}) as robot,
    ):
        trajectory = through(robot, goals, speed, pause)
        done = conduct(robot, trajectory, pause, lambda: context.cancellation.reason)
        motion, recording = done.motion, done.motion.recording
        if not motion.verdict.accepted:
            raise RejectedError(motion.verdict.message)
        if not len(recording.time):
            raise RobotError(f"nothing was recorded: {motion.reason}")
        others = {**done.sensors, **since(done.origin, heard())}
    recordings = [recording, done.others] if len(done.others.time) else [recording]
    joints = [joint for each in recordings for joint in _motions(profile, each)]
    result: dict[str, Any] = {
        "joints": {joint.name: _figures(joint) for joint in joints[: len(recording.joints)]},
        "findings": [f.to_dict() for f in ranked(joint_findings(*joints))],
        "duration": show(recording.time[-1], "s"),
        **_save(context, recordings, others, save_as),
    }
    if plot:
        from meta_agent_ros.tools.signal_plot import draw_experiment

        result["plot"] = str(keep_plot(context, draw_experiment(recording, others)))
    if not motion.ran_to_end:
        raise RobotError(
            f"the motion was cut short: {motion.reason}. Until then: {as_text(result)}"
        )
    return result | ({"fell_short": motion.reason} if motion.reason else {})


@contextmanager
def _listening(
    context: ToolContext, signals: Sequence[str]
) -> Iterator[Callable[[], Mapping[str, Series]]]:
    sensors, graph = context.connected_robot.profile.sensors, context.graph
    wanted = [name for name in signals if name not in sensors and not _ALWAYS.fullmatch(name)]
    if not wanted:
        yield dict
        return
    if graph is None:
        raise InputError(f"signals: there are no ROS topics here, such as {wanted[0]}")
    names = [name for signal in wanted for name in graph.elements(signal)]
    with graph.recording(names) as so_far:
        yield lambda: dict(zip(names, so_far(), strict=True))


def _motions(profile: HardwareProfile, recording: Recording) -> Iterator[JointMotion]:
    tables = recording.position, recording.velocity, recording.effort, recording.reference
    for column, name in enumerate(recording.joints):
        position, velocity, effort, reference = (table[:, column] for table in tables)
        limits = Limits.of(profile, name) if name in profile.joints else Limits()
        yield JointMotion(name, recording.time, position, velocity, effort, reference, limits)


def _figures(joint: JointMotion) -> dict[str, str]:
    error, unit = joint.reference - joint.position, joint.limits.unit
    return {
        "final_position": show(joint.position[-1], unit),
        "final_error": show(error[-1], unit),
        "peak_error": show(np.abs(error).max(), unit),
        "peak_velocity": show(np.abs(joint.velocity).max(), f"{unit}/s"),
        "peak_effort": show(np.abs(joint.effort).max(), joint.limits.effort_unit),
    }


def _save(
    context: ToolContext, recordings: Sequence[Recording], others: Mapping[str, Series], kind: str
) -> dict[str, Any]:
    """The robot has moved, so a file that cannot be written must not lose the figures."""
    place = f"experiments/{context.trace.id}"
    try:
        if kind == "bag":
            for name, content in files.as_bag(recordings, others).items():
                context.files.write(f"{place}/{name}", content)
            names = ["/joint_states/position[JOINT]", "velocity and effort likewise"]
            names += ["/reference/position[JOINT]", *(f"{files.topic_of(n)}/data" for n in others)]
        else:
            series = {k: v for each in recordings for k, v in files.joint_series(each).items()}
            context.files.write(place := f"{place}.csv", files.as_csv(series | dict(others)))
            names = [*(f"{quantity}[JOINT]" for quantity in files.QUANTITIES), *others]
    except MetaAgentError as error:
        return {"not_saved": str(error)}
    context.trace.wrote(context.files.readable(place))
    return {"source": place, "signals": names}


def _tools(context: ToolContext) -> list[Tool]:
    controllers = context.robot.profile.controllers.values() if context.robot else ()
    return [run_experiment] if any(each.kind == "trajectory" for each in controllers) else []


TOOLSET = Toolset(_tools, (Mode.ROBOTICS, Mode.CAMPAIGN))
