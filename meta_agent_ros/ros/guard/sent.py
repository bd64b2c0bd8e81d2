"""Repeats what the guard has sent, for the recorder and for plots.

A listener on a controller's own topic would be taken for the controller.
"""

from typing import Any

from meta_agent_ros import msg
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.message_types import message_class, sent_topic
from meta_agent_ros.ros.runtime import any_publisher

MAX_BYTES = 2**18  # of a packed trajectory; a longer one would hold up the guard


class SentCommands:
    def __init__(self, node: Any, profile: HardwareProfile) -> None:
        self._publishers = {
            name: node.create_publisher(
                msg.GuardedStep if each.is_guarded else message_class(each.message_type),
                sent_topic(name),
                any_publisher(),  # best effort, so that it never waits
            )
            for name, each in profile.controllers.items()
            if each.kind != "gripper"
        }

    def repeat(self, controller: str, message: Any) -> None:
        publisher = self._publishers[controller]
        is_long = isinstance(message, bytes) and len(message) > MAX_BYTES
        if not is_long and publisher.get_subscription_count():
            publisher.publish(message)
