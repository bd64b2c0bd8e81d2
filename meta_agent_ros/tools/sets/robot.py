"""Read the robot, check a command without sending it, and stop."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel, ConfigDict

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.joint import LIMITS
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.quantities import Quantity, read, read_positions, show
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset
from meta_agent_ros.validation.verdict import RejectionError


class Point(BaseModel):
    model_config = ConfigDict(extra="forbid")

    time: Quantity
    positions: dict[str, Quantity]


@tool(risk="read_only")
def get_profile(context: ToolContext) -> dict[str, Any]:
    """Read the whole hardware profile: limits, controllers, gain bounds, sensors and notes."""
    profile = context.connected_robot.profile
    rest = profile.model_dump(mode="json", exclude={"joints"}, exclude_none=True)
    return {"joints": _limits(profile), "units": "bare numbers are SI", **rest}


@tool(risk="read_only", traced=True)
def get_state(context: ToolContext) -> dict[str, Any]:
    """Read each joint's position, velocity, effort and gains, and whether a stop is latched."""
    robot = context.connected_robot
    profile, states = robot.profile, robot.state()
    tunable = {joint for controller in profile.controllers.values() for joint in controller.gains}
    joints: dict[str, Any] = dict.fromkeys(profile.joints, "no fresh state")
    for name in profile.joints.keys() & states.keys():
        joints[name] = {
            quantity: show(getattr(states[name], quantity), profile.joints[name].unit(quantity))
            for quantity in ("position", "velocity", "effort")
        }
        if name in tunable:
            joints[name]["gains"] = asdict(robot.gains(name))
    return {"joints": joints, "stopped": robot.stop_reason() or False}


@tool(risk="read_only", traced=True)
def read_sensors(context: ToolContext) -> dict[str, Any]:
    """Read the profile's sensors."""
    robot = context.connected_robot
    readings, now = robot.sensors(), robot.now()
    return {
        name: {"value": show(seen.value, sensor.unit), "age": show(now - seen.time, "s")}
        if (seen := readings.get(name))
        else "no reading"
        for name, sensor in robot.profile.sensors.items()
    }


@tool(risk="read_only", traced=True)
def validate_command(context: ToolContext, points: list[Point]) -> dict[str, Any]:
    """Ask the guard if it would accept a trajectory that rests at each point. Nothing moves.

    Example point: {"time": "2 s", "positions": {"elbow": "45 deg"}}
    """
    robot = context.connected_robot
    rows = [read_positions(robot.profile, point.positions) for point in points]
    if not rows or any(row.keys() != rows[0].keys() for row in rows):
        raise InputError("points: give at least one, and the same joints in each")
    joints = list(rows[0])
    times = [read("time", point.time, "s") for point in points]
    positions = [[row[joint] for joint in joints] for row in rows]
    rest = [[0.0] * len(joints)] * len(rows)
    try:
        verdict = robot.validate(Trajectory.from_arrays(joints, times, positions, rest, rest))
    except RejectionError as error:
        verdict = error.verdict
    return {"accepted": verdict.accepted, "reason": verdict.message}


@tool(risk="low", idempotent=True, unconditional=True)
def stop(context: ToolContext, reason: str = "no reason given") -> str:
    """Brake the whole robot. It stays stopped until an operator resets it, which you cannot."""
    context.connected_robot.stop(f"the agent asked: {reason[:200]}")
    return "Stopped, until an operator resets"


def _limits(profile: HardwareProfile) -> dict[str, dict[str, str]]:
    return {
        name: {"type": joint.type}
        | {
            limit: show(value, joint.unit(limit[4:]))
            for limit in LIMITS
            if (value := getattr(joint, limit)) is not None
        }
        for name, joint in profile.limits.items()
    }


def _briefing(context: ToolContext) -> str:
    if context.robot is None:
        return "No robot is connected, so nothing can be moved or measured on one."
    profile = context.robot.profile
    lines = [f"Hardware limits of {profile.name}:"]
    for name, limits in _limits(profile).items():
        lines.append(f"- {name}: {', '.join(f'{key} {value}' for key, value in limits.items())}")
    if base := profile.base:
        speeds = show(base.max_linear_velocity, "m/s"), show(base.max_angular_velocity, "rad/s")
        lines.append(f"- base: at most {' and '.join(speeds)}")
    for name, sensor in profile.sensors.items():
        ends = (
            f"{end} {show(v, sensor.unit)}"
            for end, v in sensor
            if end in ("min", "max") and v is not None
        )
        lines.append(f"- sensor {name}: {', '.join(ends) or 'no limits'}")
    notes = [profile.notes] if isinstance(profile.notes, str) else profile.notes
    return "\n".join([*lines, *(f"Note: {note}" for note in notes if note)])


def _tools(context: ToolContext) -> Iterator[Tool]:
    if context.robot:
        yield from (get_profile, get_state, stop)
        if context.robot.profile.sensors:
            yield read_sensors
        if context.robot.profile.joints:
            yield validate_command


TOOLSET = Toolset(_tools, (Mode.ROBOTICS, Mode.CAMPAIGN), _briefing)
