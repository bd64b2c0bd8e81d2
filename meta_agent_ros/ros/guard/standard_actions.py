"""The controllers' own actions, guarded: FollowJointTrajectory, and both gripper actions."""

import math
from functools import partial
from typing import Any

from builtin_interfaces.msg import Duration

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard import standard_goals
from meta_agent_ros.guard.pipeline import Pipeline
from meta_agent_ros.guard.run import Run, refused
from meta_agent_ros.guard.trajectory.tolerances import Tracking
from meta_agent_ros.hardware.motion.grip import Grip
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.convert import time_message
from meta_agent_ros.ros.grip_messages import fill_grip
from meta_agent_ros.ros.guard.goals import Goals
from meta_agent_ros.ros.message_types import FOLLOW_JOINT_TRAJECTORY, message_class
from meta_agent_ros.validation.verdict import RejectionError


def serve_standard_actions(
    node: Any, profile: HardwareProfile, guard: Pipeline, goals: Goals
) -> None:
    for name, controller in profile.controllers.items():
        joints = tuple(controller.own_joints)
        try:
            if controller.kind == "trajectory":
                kind = message_class(FOLLOW_JOINT_TRAJECTORY)
                start = partial(standard_goals.follow, guard, name)
                answers = partial(_FollowAnswers, kind, joints)
                goals.serve(kind, f"guard/{name}/follow_joint_trajectory", start, answers)
            elif controller.kind == "gripper":
                kind = message_class(controller.message_type)
                grip = partial(_grip, guard, name, joints[0])
                goals.serve(
                    kind, f"guard/{name}/gripper_cmd", grip, partial(_GripAnswers, kind, joints)
                )
        except InputError as error:
            node.get_logger().info(f"guard/{name} has no standard action: {error}")


def _grip(guard: Pipeline, controller: str, joint: str, goal: Any) -> Run:
    try:
        return guard.grip(controller, standard_goals.grip_goal(goal, joint))
    except RejectionError as error:
        return refused(error, controller)


class _FollowAnswers:
    def __init__(self, kind: Any, joints: tuple[str, ...], run: Run, verdict: Any) -> None:
        self._kind, self._joints, self._run = kind, joints, run

    def feedback(self) -> Any:
        if not isinstance(tracking := self._run.feedback, Tracking):
            return None
        feedback = self._kind.Feedback(joint_names=list(self._joints))
        feedback.header.stamp = time_message(tracking.time)
        for name in "desired", "actual", "error":
            point = getattr(feedback, name)
            point.positions, point.velocities = getattr(tracking, name).tolist()
            point.time_from_start = time_message(self._run.elapsed, Duration)
        return feedback

    def result(self) -> Any:
        run = self._run
        text = run.reason or (run.verdict.message if run.verdict.findings else "")
        return self._kind.Result(error_code=int(standard_goals.result_code(run)), error_string=text)


class _GripAnswers:
    """These results have no text, so a rejection's reason is on `guard/verdicts` alone."""

    def __init__(self, kind: Any, joints: tuple[str, ...], run: Run, verdict: Any) -> None:
        self._kind, self._joint, self._run = kind, joints[0], run

    def feedback(self) -> Any:
        return fill_grip(self._kind.Feedback(), self._joint, self._grip)

    def result(self) -> Any:
        return fill_grip(self._kind.Result(), self._joint, self._grip)

    @property
    def _grip(self) -> Grip:
        grip = self._run.feedback
        return grip if isinstance(grip, Grip) else Grip(math.nan, math.nan)
