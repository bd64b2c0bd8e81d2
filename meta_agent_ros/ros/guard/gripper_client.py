"""The guard's way to a gripper's own action."""

import math
import uuid
from collections.abc import Callable
from typing import Any

from action_msgs.msg import GoalStatus
from action_msgs.srv import CancelGoal

from meta_agent_ros.hardware.motion.grip import Grip, GripGoal
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.ros.grip_messages import goal_message, grip_of
from meta_agent_ros.ros.message_types import message_class


class GripperClient:
    """It calls the action's services itself, since rclpy's client cannot cancel others' goals."""

    def __init__(self, node: Any, controller: Controller, may_command: Callable[[], bool]) -> None:
        self._type, self._controller = message_class(controller.message_type), controller
        self._may_command = may_command
        self._cancels = 0
        self._send, self._result, self._cancel = (
            node.create_client(service, f"{controller.topic}/_action/{name}")
            for service, name in (
                (self._type.Impl.SendGoalService, "send_goal"),
                (self._type.Impl.GetResultService, "get_result"),
                (CancelGoal, "cancel_goal"),
            )
        )

    def is_heard(self) -> bool:
        return all(client.service_is_ready() for client in (self._send, self._result, self._cancel))

    def send(self, goal: GripGoal, done: Callable[[Grip], None]) -> None:
        name, request, cancels = (
            self._controller.topic,
            self._send.srv_type.Request(),
            self._cancels,
        )
        request.goal_id.uuid = list(uuid.uuid4().bytes)
        request.goal = goal_message(self._type, self._controller.own_joints[0], goal)

        def answered(answer: Any) -> None:
            if not answer.result().accepted:
                done(Grip(math.nan, math.nan, failure=f"{name} refused the goal; see its log"))
                return
            if cancels != self._cancels:  # the cancel may have overtaken this goal
                self._call_cancel(CancelGoal.Request(), request.goal_id)
            asking = self._result.srv_type.Request(goal_id=request.goal_id)
            self._result.call_async(asking).add_done_callback(ended)

        def ended(answer: Any) -> None:
            response, failure = answer.result(), ""
            if response.status != GoalStatus.STATUS_SUCCEEDED:
                failure = "it stalled" if response.result.stalled else f"{name} ended the goal"
            done(grip_of(response.result, failure))

        if self._may_command():
            self._send.call_async(request).add_done_callback(answered)

    def cancel(self) -> None:
        """Every goal, whoever sent it."""
        self._cancels += 1
        self._call_cancel(CancelGoal.Request())

    def _call_cancel(self, request: Any, goal_id: Any = None) -> None:
        if goal_id is not None:
            request.goal_info.goal_id = goal_id
        if self._cancel.service_is_ready() and self._may_command():
            self._cancel.call_async(request)
