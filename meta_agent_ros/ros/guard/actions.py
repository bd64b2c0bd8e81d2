"""`guard/execute_trajectory`, `guard/move_joints` and `guard/move_tool`."""

import math
from functools import partial
from typing import Any

from trajectory_msgs.msg import JointTrajectoryPoint

import meta_agent_ros.action as action
import meta_agent_ros.msg as msg
from meta_agent_ros.guard import inputs
from meta_agent_ros.guard.run import Run, refused
from meta_agent_ros.hardware.motion.tool_goal import ToolGoal
from meta_agent_ros.hardware.motion.trajectory import malformed
from meta_agent_ros.ros.convert import time_message, trajectory_message
from meta_agent_ros.ros.guard.goals import Goals
from meta_agent_ros.ros.guard.remote import RemoteGuard


class MotionActions(Goals):
    def __init__(self, node: Any, guard: RemoteGuard) -> None:
        super().__init__(node, guard)
        execute = action.ExecuteTrajectory
        for action_type, name, start in (
            (execute, "execute_trajectory", self._start_trajectory),
            (execute, "exact/execute_trajectory", partial(self._start_trajectory, exact=True)),
            (action.MoveJoints, "move_joints", self._start_move),
            (action.MoveTool, "move_tool", self._start_tool_move),
        ):
            self.serve(action_type, f"guard/{name}", start, partial(_Answers, action_type))

    def _start_trajectory(self, goal: Any, exact: bool = False) -> Run:
        options = {"hold_others": goal.hold_others, "commander": goal.commander, "exact": exact}
        return inputs.take_trajectory(self._guard, goal.trajectory, goal.controller, **options)

    def _start_move(self, goal: Any) -> Run:
        if not len(set(goal.joints)) == len(goal.joints) == len(goal.positions):
            return refused(malformed("name each joint once, and give one position for each"))
        targets = dict(zip(goal.joints, goal.positions, strict=True))
        return self._guard.move(targets, goal.speed, goal.commander)

    def _start_tool_move(self, goal: Any) -> Run:
        tool_goal = ToolGoal(*(getattr(goal, field) for field in ToolGoal._fields))
        return self._guard.move_tool(tool_goal, goal.speed, goal.commander)


class _Answers:
    def __init__(self, action_type: Any, run: Run, verdict: Any) -> None:
        self._type, self._run, self._verdict = action_type, run, verdict or msg.Verdict()
        self._progress = msg.Progress()
        if run.outcome is None or not math.isnan(run.started):
            is_planned = action_type is not action.ExecuteTrajectory or run.is_rewritten
            self._progress = _progress(run, is_planned)

    def feedback(self) -> Any:
        return self._type.Feedback(progress=self._present())

    def result(self) -> Any:
        reason, self._progress.ending = self._run.reason, int(self._run.ending or 0)
        fields = {"verdict": self._verdict, "progress": self._present()}
        return self._type.Result(completed=not reason, reason=reason, **fields)

    def _present(self) -> Any:
        if not math.isnan((run := self._run).started):
            self._progress.started, self._progress.elapsed = time_message(run.started), run.elapsed
        return self._progress


def _progress(run: Run, planned: bool) -> Any:
    assert run.trajectory and run.curve
    position, velocity, acceleration = run.curve.state(0).tolist()
    progress = msg.Progress(
        duration=run.trajectory.duration,
        joint_names=list(run.trajectory.joints),
        start=JointTrajectoryPoint(
            positions=position, velocities=velocity, accelerations=acceleration
        ),
    )
    if planned:
        progress.planned = trajectory_message(run.trajectory)
    return progress
