"""The simulated GuardedControllers, on the topics of the real ones."""

from collections.abc import Callable
from functools import partial
from typing import Any

from std_msgs.msg import Bool

from meta_agent_ros import msg
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros import guarded_messages as messages
from meta_agent_ros.ros.convert import time_message
from meta_agent_ros.ros.runtime import LATCHED, any_publisher
from meta_agent_ros.sim.controllers import Controllers

STATE_PERIOD = 0.02


class GuardedTopics:
    def __init__(
        self,
        node: Any,
        profile: HardwareProfile,
        controllers: Controllers,
        catch_up: Callable[[], None],
    ) -> None:
        self._controllers, self._catch_up = controllers, catch_up
        self._profile_hash = ""
        self._publishers = {}
        for name in controllers.guarded:
            controller, take = profile.controllers[name], partial(self._take_step, name)
            topic = messages.steps_topic(controller)
            node.create_subscription(msg.GuardedStep, topic, take, messages.STEPS_QOS)
            topic, take = messages.model_topic(controller), partial(self._take_model, name)
            node.create_subscription(msg.GuardedModel, topic, take, any_publisher(1))
            topic = messages.state_topic(controller)
            self._publishers[name] = node.create_publisher(msg.GuardedState, topic, 10)
        node.create_subscription(msg.GuardLimits, messages.LIMITS_TOPIC, self._take_limits, LATCHED)
        node.create_subscription(msg.GuardStatus, "guard/status", self._take_status, LATCHED)
        for qos in (any_publisher(), LATCHED) if profile.safety.estop_topic else ():
            node.create_subscription(Bool, profile.safety.estop_topic, self._take_estop, qos)

    def publish_states(self, stamp: float) -> None:
        header = {"stamp": time_message(stamp), "profile_hash": self._profile_hash}
        for name, state in self._controllers.guarded_states().items():
            joints = list(self._controllers.guarded[name].joints)
            self._publishers[name].publish(
                messages.state_message(state, joint_names=joints, **header)
            )

    def _take_step(self, name: str, message: Any) -> None:
        self._catch_up()
        self._controllers.take_step(name, messages.step_of(message))

    def _take_model(self, name: str, message: Any) -> None:
        self._catch_up()
        self._controllers.guarded[name].new_model = messages.model_of(message)

    def _take_limits(self, message: Any) -> None:
        self._profile_hash = message.profile_hash
        for controller in self._controllers.guarded.values():
            controller.take_limits(messages.limits_of(message))

    def _take_status(self, message: Any) -> None:
        self._catch_up()
        for controller in () if message.shadow else self._controllers.guarded.values():
            controller.latched = bool(message.stop_reason)

    def _take_estop(self, message: Any) -> None:
        self._catch_up()
        for controller in self._controllers.guarded.values():
            controller.estop = message.data
