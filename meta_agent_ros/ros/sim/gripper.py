"""A simulated gripper's action."""

from collections.abc import Callable
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from meta_agent_ros.guard.standard_goals import grip_goal
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.grip_messages import fill_grip
from meta_agent_ros.ros.message_types import message_class
from meta_agent_ros.sim.gripper_controller import GripperController


def serve_gripper(
    node: Any,
    profile: HardwareProfile,
    name: str,
    gripper: GripperController,
    catch_up: Callable[[], None],
) -> None:
    """Raises InputError without control_msgs."""
    controller = profile.controllers[name]
    kind, (joint,) = message_class(controller.message_type), controller.joints

    async def execute(handle: Any) -> Any:
        catch_up()
        goal, ended = grip_goal(handle.request, joint), Future()
        speed = goal.max_velocity or profile.limits[joint].max_velocity or 0.0
        gripper.send(goal._replace(max_velocity=speed), ended.set_result)
        grip = await ended
        if handle.is_cancel_requested:
            handle.canceled()
        elif grip.failure:
            handle.abort()
        else:
            handle.succeed()
        return fill_grip(kind.Result(), joint, grip)

    def cancel(handle: Any) -> Any:
        catch_up()
        gripper.cancel()
        return CancelResponse.ACCEPT

    group = ReentrantCallbackGroup()
    ActionServer(
        node, kind, controller.topic, execute, callback_group=group, cancel_callback=cancel
    )
