"""Speaks to a GuardedController as the guard does, but checks nothing and sends what it is told."""

import time

from meta_agent_ros import msg
from meta_agent_ros.guard.loop_limits import loop_limits
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros import guarded_messages as messages
from meta_agent_ros.ros.runtime import LATCHED

from support.ros_graph import eventually


class GuardStandIn:
    def __init__(self, graph, profile, controller="arm"):
        node, profile = graph.node, HardwareProfile.model_validate(profile)
        self._limits = node.create_publisher(msg.GuardLimits, messages.LIMITS_TOPIC, LATCHED)
        self._status = node.create_publisher(msg.GuardStatus, "guard/status", LATCHED)
        topic = f"{controller}/steps"
        self._steps = node.create_publisher(msg.GuardedStep, topic, messages.STEPS_QOS)
        topic = f"{controller}/model"
        self._models = node.create_publisher(msg.GuardedModel, topic, messages.STEPS_QOS)
        estop = profile.safety.estop_topic and node.resolve_topic_name(profile.safety.estop_topic)
        self._limits.publish(
            messages.limits_message(loop_limits(profile), profile.hash, estop or "")
        )
        eventually(self._steps.get_subscription_count)
        time.sleep(0.3)  # the subscriber's side of the match cannot be seen from here

    def send(self, step):
        self._steps.publish(messages.step_message(step))

    def send_model(self, model):
        self._models.publish(messages.model_message(model))

    def latch(self, latched):
        self._status.publish(msg.GuardStatus(stop_reason="a test" * latched))
