"""Tells every GuardedController its limits, and listens to those that the guard streams to."""

from functools import partial
from typing import Any

from meta_agent_ros import msg
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.loop_limits import loop_limits
from meta_agent_ros.hardware.motion.messages import seconds_of
from meta_agent_ros.ros import guarded_messages as messages
from meta_agent_ros.ros.runtime import LATCHED, any_publisher


def serve_guarded_controllers(node: Any, guard: Guard) -> None:
    profile = guard.profile
    estop = profile.safety.estop_topic and node.resolve_topic_name(profile.safety.estop_topic)
    publisher = node.create_publisher(msg.GuardLimits, messages.LIMITS_TOPIC, LATCHED)
    publisher.publish(messages.limits_message(loop_limits(profile), profile.hash, estop or ""))
    for name, controller in profile.controllers.items():
        if controller.is_guarded:
            take, topic = partial(_take_state, guard, name), messages.state_topic(controller)
            node.create_subscription(msg.GuardedState, topic, take, any_publisher(1))


def _take_state(guard: Guard, name: str, message: Any) -> None:
    status, joints = guard.robot_state.controllers[name], guard.profile.controllers[name].joints
    if guard.profile.controllers[name].joint_prefix:  # it finds its limits by its joints' names
        status.unknown = f"{name}: a GuardedController cannot have a joint_prefix"
        return
    if tuple(message.joint_names) != joints:
        status.unknown = f"{name} has the joints {', '.join(message.joint_names)}: list the same"
        status.unknown += " in the profile, in that order"
        return
    now = guard.clock()
    # The controller's clock need not be ours, so its stamp counts only if it is plausible.
    stamp = seconds_of(message.stamp)
    is_ours = 0 <= now - stamp < guard.profile.safety.state_timeout
    status.unknown, status.guarded = "", messages.state_of(message)
    status.guarded_at = stamp if is_ours else now
