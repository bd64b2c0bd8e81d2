"""Move joints and drive. These only propose: the guard checks every command."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.robot.waiting import settle
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.moving import moving, require_completed
from meta_agent_ros.tools.quantities import Quantity, read, read_positions, show
from meta_agent_ros.tools.sets.tuning import tune as tune  # its released place
from meta_agent_ros.tools.tool import RejectedError, Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset

MAX_DRIVE_SECONDS = 120.0
MAX_SETTLE_SECONDS = 2.0
DRIVE_SHARE = 0.5  # of the base's limits


@tool(risk="low", timeout=300, traced=True)
def move_joints(
    context: ToolContext,
    targets: dict[str, Quantity],
    relative: bool = False,
    speed: Annotated[float, Field(gt=0, le=1, description="A share of the limits")] = 0.5,
) -> dict[str, Any]:
    """Move joints to positions, or by amounts if relative. Example: {"elbow": "45 deg"}"""
    profile = context.connected_robot.profile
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
) -> dict[str, str]:
    """Drive the base, then halt. Forward and left are positive; both at once make an arc.

    The velocities are top speeds, by default half of the limits. There is no position feedback.
    """
    profile = context.connected_robot.profile
    base = profile.base
    name, controller = next((n, c) for n, c in profile.controllers.items() if c.kind == "base")
    assert base is not None
    amounts = np.array([read("distance", distance, "m"), read("turn", turn, "rad")])
    speeds = np.array(
        [
            _top_speed("linear_velocity", linear_velocity, base.max_linear_velocity, "m/s"),
            _top_speed("angular_velocity", angular_velocity, base.max_angular_velocity, "rad/s"),
        ]
    )
    limits = np.array([base.max_linear_acceleration, base.max_angular_acceleration])
    rows = drive_rows(amounts, speeds, limits * DRIVE_SHARE, controller.command_rate)
    with moving(context, [name]) as robot:
        require_completed(
            robot.stream(name, rows, watch=lambda _: context.cancellation.reason or None)
        )
    return {"commanded_distance": show(amounts[0], "m"), "commanded_turn": show(amounts[1], "rad")}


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
        yield drive


TOOLSET = Toolset(_tools, (Mode.ROBOTICS, Mode.CAMPAIGN))
