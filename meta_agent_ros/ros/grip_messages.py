"""Between the core's grips and the messages of GripperCommand and ParallelGripperCommand."""

import math
from typing import Any

from meta_agent_ros.hardware.motion.grip import Grip, GripGoal


def goal_message(action_type: Any, joint: str, goal: GripGoal) -> Any:
    message = action_type.Goal()
    command, (position, effort, velocity) = message.command, map(float, goal)
    if hasattr(command, "max_effort"):
        command.position, command.max_effort = position, effort
    else:
        command.name, command.position = [joint], [position]
        command.effort, command.velocity = [effort], [velocity]
    return message


def fill_grip(message: Any, joint: str, grip: Grip) -> Any:
    """A result or a feedback."""
    if hasattr(message, "state"):
        state = message.state
        state.name, state.position, state.effort = [joint], [grip.position], [grip.effort]
    else:
        message.position, message.effort = grip.position, grip.effort
    if hasattr(message, "stalled"):
        message.stalled, message.reached_goal = grip.stalled, grip.reached_goal
    return message


def grip_of(result: Any, failure: str) -> Grip:
    if hasattr(result, "state"):
        arrays = result.state.position, result.state.effort
        position, effort = (next(iter(values), math.nan) for values in arrays)
    else:
        position, effort = result.position, result.effort
    return Grip(position, effort, result.stalled, result.reached_goal, failure)
