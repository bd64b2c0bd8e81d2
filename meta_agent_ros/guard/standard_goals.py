"""control_msgs' goals and result codes, read by their fields alone."""

import math
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from meta_agent_ros.guard import inputs
from meta_agent_ros.guard.pipeline import Pipeline
from meta_agent_ros.guard.run import Run, refused
from meta_agent_ros.guard.trajectory.tolerances import Tolerance, Tolerances
from meta_agent_ros.hardware.motion.grip import GripGoal
from meta_agent_ros.hardware.motion.messages import seconds_of
from meta_agent_ros.hardware.motion.outcome import Ending
from meta_agent_ros.hardware.motion.trajectory import malformed
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.validation.verdict import Finding, RejectionError

_NO_TOLERANCE = -1.0


class ResultCode(IntEnum):
    """FollowJointTrajectory's."""

    SUCCESSFUL = 0
    INVALID_GOAL = -1
    INVALID_JOINTS = -2
    OLD_HEADER_TIMESTAMP = -3
    PATH_TOLERANCE_VIOLATED = -4
    GOAL_TOLERANCE_VIOLATED = -5


# As joint_trajectory_controller gives them. It too calls a cancelled goal successful.
_RESULT_CODES = {
    Ending.ARRIVED: ResultCode.SUCCESSFUL,
    Ending.CANCELLED: ResultCode.SUCCESSFUL,
    Ending.FELL_SHORT: ResultCode.GOAL_TOLERANCE_VIOLATED,
    Ending.REJECTED: ResultCode.INVALID_GOAL,
    Ending.UNSENT: ResultCode.INVALID_GOAL,
    Ending.REPLACED: ResultCode.INVALID_GOAL,
    Ending.INTERRUPTED: ResultCode.PATH_TOLERANCE_VIOLATED,
    Ending.GUARD_DIED: ResultCode.PATH_TOLERANCE_VIOLATED,
}


def follow(guard: Pipeline, controller: str, goal: Any) -> Run:
    """Take a FollowJointTrajectory goal for the controller."""
    settings = guard.profile.controllers[controller]
    try:
        if goal.multi_dof_trajectory.points:
            raise malformed("multi_dof_trajectory cannot be checked; leave it empty")
        named = [each.name for each in (*goal.path_tolerance, *goal.goal_tolerance)]
        for name in settings.profile_names([*goal.trajectory.joint_names, *named]):
            if name not in settings.joints:
                cause = f"not one of {controller}'s joints"
                raise RejectionError(Finding(cause, joint=name[:100], quantity="joint"))
        if (goal_time := seconds_of(goal.goal_time_tolerance)) < 0:
            goal_time = 0.0
        on_path, at_goal = (_read(t, settings) for t in (goal.path_tolerance, goal.goal_tolerance))
        own = Tolerances(on_path, at_goal, goal_time)
    except RejectionError as error:
        return refused(error, controller)
    return inputs.take_trajectory(guard, goal.trajectory, controller, tolerances=own)


def result_code(run: Run) -> ResultCode:
    quantities = {finding.quantity for finding in run.verdict.violations}
    if "joint" in quantities:
        return ResultCode.INVALID_JOINTS
    if "old_stamp" in quantities:
        return ResultCode.OLD_HEADER_TIMESTAMP
    return _RESULT_CODES[run.ending or Ending.ARRIVED]


def grip_goal(goal: Any, joint: str) -> GripGoal:
    """Of a GripperCommand or a ParallelGripperCommand. Raises RejectionError."""
    command = goal.command
    if hasattr(command, "max_effort"):
        return GripGoal(command.position, command.max_effort)
    if list(command.name) not in ([], [joint]) or len(command.position) != 1:
        raise malformed(f"give one position, for {joint}")
    effort, velocity = (next(iter(values), 0.0) for values in (command.effort, command.velocity))
    return GripGoal(command.position[0], effort, velocity)


def _read(tolerances: Iterable[Any], controller: Controller) -> dict[str, Tolerance]:
    read = {}
    for each in tolerances:
        values = [math.inf if v == _NO_TOLERANCE else v for v in (each.position, each.velocity)]
        if not all(value >= 0 for value in values):
            raise malformed(f"the tolerance of {each.name} must be above 0, or 0 or -1")
        read[controller.profile_names([each.name])[0]] = Tolerance(*values)
    return read
