"""Move joints and drive. These only propose: the guard checks every command."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.space import Base
from meta_agent_ros.robot.waiting import settle
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.moving import moving, require_completed
from meta_agent_ros.tools.odometry import approach, base_pose, measured_pose, shown_pose
from meta_agent_ros.tools.permissions import RejectedError
from meta_agent_ros.tools.quantities import Quantity, read, read_positions, show
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset

MAX_DRIVE_SECONDS = 120.0
MAX_SETTLE_SECONDS = 2.0
DRIVE_SHARE = 0.5  # of the base's limits


@tool(risk="low", timeout=300, traced=True, tags="rotate bend raise lower home")
def move_joints(
    context: ToolContext,
    targets: dict[str, Quantity] | str,
    relative: bool = False,
    speed: Annotated[float, Field(gt=0, le=1, description="A share of the limits")] = 0.5,
) -> dict[str, Any]:
    """Move joints to a named pose or positions, or by amounts if relative: {"elbow": "45 deg"}"""
    profile = context.connected_robot.profile
    if isinstance(targets, str):
        goals, relative = profile.pose(targets), False
    else:
        goals = read_positions(profile, targets)
    with moving(context, goals) as robot:
        if relative:
            states = robot.state()
            if stale := goals.keys() - states.keys():
                raise RejectedError(f"{min(stale)} has no fresh state")
            goals = {name: states[name].position + amount for name, amount in goals.items()}
        require_completed(
            robot.move(goals, speed=speed, watch=lambda _: context.cancellation.reason or None)
        )
        settle(robot, MAX_SETTLE_SECONDS, context.cancellation.cancelled)
        states = robot.state()
    measured = {name: states[name].position if name in states else math.nan for name in goals}
    return {"measured": {n: show(value, profile.joints[n].unit()) for n, value in measured.items()}}


@tool(risk="low", timeout=MAX_DRIVE_SECONDS + 30, traced=True)
def drive(
    context: ToolContext,
    distance: Quantity = "0 m",
    turn: Quantity = "0 deg",
    linear_velocity: Quantity | None = None,
    angular_velocity: Quantity | None = None,
) -> dict[str, Any]:
    """Drive the base, then halt. Forward and left are positive; both at once make an arc.

    The velocities are top speeds, by default half of the limits. For feedback, use drive_to.
    """
    base = _base(context)
    amounts = np.array([read("distance", distance, "m"), read("turn", turn, "rad")])
    fastest = base.velocity_limits(amounts[0])
    if not fastest[0]:
        raise RejectedError("this base does not reverse")
    speeds = [
        _top_speed("linear_velocity", linear_velocity, fastest[0], "m/s"),
        _top_speed("angular_velocity", angular_velocity, fastest[1], "rad/s"),
    ]
    _drive(context, amounts, speeds)
    return {
        "commanded_distance": show(amounts[0], "m"),
        "commanded_turn": show(amounts[1], "rad"),
        "ended_at": measured_pose(context),
    }


@tool(risk="low", timeout=900, traced=True, tags="go pose position odometry return origin")
def drive_to(
    context: ToolContext, x: Quantity, y: Quantity, heading: Quantity | None = None
) -> dict[str, str]:
    """Drive the base to a pose in the odometry frame: it turns, drives straight, and corrects.

    It plans no path round obstacles; the guard stops it before one.
    """
    base, goal = _base(context), complex(read("x", x, "m"), read("y", y, "m"))
    facing = None if heading is None else read("heading", heading, "rad")
    if base.max_curvature:
        raise RejectedError("a car-like base cannot turn on the spot: use `drive` for arcs")
    speeds = [limit * DRIVE_SHARE for limit in base.velocity_limits(1.0)[:2]]
    place, angle = approach(
        goal,
        facing,
        lambda: base_pose(context),
        lambda distance, turn: _drive(context, np.array([distance, turn]), speeds),
    )
    return shown_pose(place, angle)


def _base(context: ToolContext) -> Base:
    base = context.connected_robot.profile.base
    assert base is not None
    return base


def _drive(context: ToolContext, amounts: Array, speeds: Sequence[float]) -> None:
    base, controllers = _base(context), context.connected_robot.profile.controllers
    name, controller = next((n, c) for n, c in controllers.items() if c.kind == "base")
    way = math.copysign(1, amounts[0])
    limits = np.minimum(base.acceleration_limits(0, way), base.acceleration_limits(way, 0))[:2]
    rows = drive_rows(amounts, np.array(speeds), limits * DRIVE_SHARE, controller.command_rate)
    with moving(context, [name]) as robot:
        # Exact: a command that the guard slowed would cover less ground than it says.
        motion = robot.stream(
            name, rows, watch=lambda _: context.cancellation.reason or None, exact=True
        )
        require_completed(motion)


def drive_rows(amounts: Array, speeds: Array, accelerations: Array, rate: float) -> Array:
    """Velocities from rest to rest, one row a period, that add up to `amounts`."""
    if not amounts.any():
        raise InputError("give a distance or a turn")
    # Both axes follow one trapezoid, timed by whichever needs longer.
    cruise = float(np.max(np.abs(amounts) / speeds))
    push = float(np.max(np.abs(amounts) / accelerations))
    cruise = max(cruise, math.sqrt(push), 2 / rate)
    ramp = max(push / cruise, 1 / rate)
    if not cruise + ramp <= MAX_DRIVE_SECONDS:
        raise RejectedError(f"it would take {cruise + ramp:.4g} s; at most {MAX_DRIVE_SECONDS:g} s")
    cruise, ramp = math.ceil(cruise * rate), math.ceil(ramp * rate)
    ticks = np.arange(cruise + ramp + 1)
    shape = np.minimum(np.minimum(ticks, ticks[::-1]) / ramp, 1.0)
    rows: Array = np.clip(np.outer(shape * rate / shape.sum(), amounts), -speeds, speeds)
    return rows


def _top_speed(name: str, given: str | float | None, limit: float, unit: str) -> float:
    speed = read(name, given, unit) if given is not None else 0.0
    if speed < 0:
        raise InputError(f"{name}: must be positive; the distance or turn gives the direction")
    if speed > limit:
        raise RejectedError(f"{name} {show(speed, unit)} exceeds {show(limit, unit)}")
    return speed or limit * DRIVE_SHARE


def _tools(context: ToolContext) -> Iterator[Tool]:
    controllers = context.robot.profile.controllers.values() if context.robot else ()
    if any(controller.joints for controller in controllers):
        yield move_joints
    if any(controller.kind == "base" for controller in controllers):
        yield from (drive, drive_to)


TOOLSET = Toolset(_tools, (Mode.ROBOTICS, Mode.CAMPAIGN))
