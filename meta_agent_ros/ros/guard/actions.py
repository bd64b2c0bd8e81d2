"""`guard/execute_trajectory` and `guard/move_joints`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from trajectory_msgs.msg import JointTrajectoryPoint

import meta_agent_ros.action as action
import meta_agent_ros.msg as msg
from meta_agent_ros.guard import inputs
from meta_agent_ros.guard.channels.trajectory.run import Run, refused
from meta_agent_ros.guard.judging import Judging
from meta_agent_ros.ros.convert import time_message, trajectory_message
from meta_agent_ros.ros.guard.offload import Announcing, Offload, at_once
from meta_agent_ros.validation.verdict import Finding, Verdict

_RESULT_SECONDS = 10  # for which a result is kept for a client that has not yet asked for it


class MotionActions:
    """Every goal is accepted, because only a result can say why a command was rejected."""

    def __init__(
        self, node: Any, guard: Judging, reports: Announcing, offload: Offload = at_once
    ) -> None:
        self._node, self._guard, self._reports, self._offload = node, guard, reports, offload
        self._running: dict[bytes, tuple[Run, Callable[[], None]]] = {}
        for action_type, name, start in (
            (action.ExecuteTrajectory, "execute_trajectory", self._start_trajectory),
            (action.MoveJoints, "move_joints", self._start_move),
        ):
            ActionServer(
                node,
                action_type,
                f"guard/{name}",
                partial(self._execute, action_type, start),
                callback_group=ReentrantCallbackGroup(),
                cancel_callback=self._cancel,
                result_timeout=_RESULT_SECONDS,
            )

    def publish_feedback(self) -> None:
        for _, publish in self._running.values():
            publish()

    def _start_trajectory(self, goal: Any) -> Run:
        options = {"hold_others": goal.hold_others, "commander": goal.commander}
        return inputs.take_trajectory(self._guard, goal.trajectory, goal.controller, **options)

    def _start_move(self, goal: Any) -> Run:
        if not len(set(goal.joints)) == len(goal.joints) == len(goal.positions):
            cause = "name each joint once, and give one position for each"
            return Run(Verdict((Finding(cause, quantity="format"),)), outcome=cause)
        targets = dict(zip(goal.joints, goal.positions, strict=True))
        return self._guard.move(targets, goal.speed, goal.commander)

    def _cancel(self, handle: Any) -> Any:
        if running := self._running.get(bytes(handle.goal_id.uuid)):
            self._guard.cancel(running[0])
        return CancelResponse.ACCEPT

    async def _judge(self, start: Callable[[Any], Run], handle: Any) -> Run:
        try:
            judged = self._offload(
                partial(start, handle.request), lambda: bool(handle.is_cancel_requested)
            )
            if not judged.done():
                done, schedule = Future(), self._node.executor.create_task
                judged.add_done_callback(lambda _: schedule(partial(done.set_result, None)))
                await done
            return judged.result()
        except Exception as error:
            return refused(error)

    async def _execute(self, action_type: Any, start: Callable[[Any], Run], handle: Any) -> Any:
        if handle.is_cancel_requested:
            handle.canceled()
            return action_type.Result(reason="cancelled")
        run = await self._judge(start, handle)
        result = action_type.Result(verdict=self._reports.verdict(run.controller, run.verdict))
        if run.outcome is None or not math.isnan(run.started):
            result.progress = progress = _progress(run, action_type is action.MoveJoints)

            def publish() -> None:
                if run.under_way:
                    progress.started, progress.elapsed = time_message(run.started), run.elapsed
                    handle.publish_feedback(action_type.Feedback(progress=progress))

            await self._follow(run, handle, publish)
            if not math.isnan(run.started):
                progress.started, progress.elapsed = time_message(run.started), run.elapsed
        result.completed, result.reason = not run.outcome, run.outcome
        if handle.is_cancel_requested:
            handle.canceled()
        elif result.completed:
            handle.succeed()
        else:
            handle.abort()
        return result

    async def _follow(self, run: Run, handle: Any, publish: Callable[[], None]) -> None:
        ended, key = Future(), bytes(handle.goal_id.uuid)
        run.on_end, run.on_milestone = lambda: ended.set_result(None), publish
        self._running[key] = run, publish
        publish()
        if handle.is_cancel_requested:  # just as it was being sent
            self._guard.cancel(run)
        if run.outcome is None:
            await ended
        del self._running[key]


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
