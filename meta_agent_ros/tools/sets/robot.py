"""Read the robot, check a command without sending it, and stop."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel, ConfigDict

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.joint import LIMITS
from meta_agent_ros.harness.artifact import AGENT_STOP
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.odometry import measured_pose
from meta_agent_ros.tools.quantities import Quantity, read, read_positions, show
from meta_agent_ros.tools.text import as_text
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset
from meta_agent_ros.validation.verdict import RejectionError

_BRIEFED = "min_position", "max_position", "max_velocity", "max_effort"
_MOST_LISTED = 8  # zones, or poses


class Point(BaseModel):
    model_config = ConfigDict(extra="forbid")

    time: Quantity
    positions: dict[str, Quantity]


@tool(risk="read_only")
def get_profile(context: ToolContext) -> dict[str, Any]:
    """Read the whole hardware profile: limits, controllers, gain bounds, sensors and notes."""
    profile = context.connected_robot.profile
    rest = profile.model_dump(mode="json", exclude={"joints"}, exclude_none=True)
    return {
        "joints": _limits(profile),
        "poses": _named_poses(profile),
        "units": "bare numbers are SI",
        **rest,
    }


@tool(risk="read_only", traced=True)
def get_state(context: ToolContext) -> dict[str, Any]:
    """Read each joint's position, velocity, effort and gains, the base's pose, and any stop."""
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
            joints[name]["gains"] = {
                k: float(f"{v:.5g}") for k, v in asdict(robot.gains(name)).items()
            }
    base = {"base": measured_pose(context)} if profile.base else {}
    return {"joints": joints, **base, "stopped": robot.stop_reason() or False}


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
    context.connected_robot.stop(f"{AGENT_STOP}: {reason[:200]}")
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
        # The rest is in get_profile. For many joints it would crowd out the tools.
        brief = (f"{key} {value}" for key, value in limits.items() if key in _BRIEFED)
        lines.append(f"- {name}: {', '.join(brief)}")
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
    lines += [*_zones(profile), *_poses(profile)]
    notes = [profile.notes] if isinstance(profile.notes, str) else profile.notes
    return "\n".join([*lines, *(f"Note: {note}" for note in notes if note)])


def _zones(profile: HardwareProfile) -> Iterator[str]:
    zones: dict[str, Any] = {}
    if space := profile.workspace:
        zones |= {f"keep out of {name}": box for name, box in space.keep_out.items()}
        zones |= {"stay inside": space.box} if space.box else {}
    if profile.collision:
        zones |= {f"keep out of {n}": shape for n, shape in profile.collision.keep_out.items()}
    for name, shape in list(zones.items())[:_MOST_LISTED]:
        yield f"- {name} (m): {as_text(shape.model_dump(exclude_defaults=True))}"
    if len(zones) > _MOST_LISTED:
        yield f"- {len(zones) - _MOST_LISTED} more zones, which get_profile lists"


def _named_poses(profile: HardwareProfile) -> dict[str, dict[str, str]]:
    return {
        name: {joint: f"{at:.5g} {profile.joints[joint].unit()}" for joint, at in pose.items()}
        for name, pose in profile.poses.items()
    }


def _poses(profile: HardwareProfile) -> Iterator[str]:
    poses = list(_named_poses(profile).items())
    yield from (f"Pose {name}: {as_text(pose)}" for name, pose in poses[:_MOST_LISTED])
    if len(poses) > _MOST_LISTED:
        yield f"get_profile has {len(poses) - _MOST_LISTED} more poses"


def _tools(context: ToolContext) -> Iterator[Tool]:
    if context.robot:
        yield from (get_profile, get_state, stop)
        if context.robot.profile.sensors:
            yield read_sensors
        if context.robot.profile.joints:
            yield validate_command


TOOLSET = Toolset(_tools, (Mode.ROBOTICS, Mode.CAMPAIGN), _briefing)
