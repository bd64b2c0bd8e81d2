"""The simulated controllers as nodes, with the parameters and topics of the real ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from builtin_interfaces.msg import Duration
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from std_srvs.srv import SetBool

from meta_agent_ros.hardware.control.terms import parameter_name, term_bounds
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import GAIN_NAMES, Controller
from meta_agent_ros.ros.control_types import controller_state_class, speed_scaling_class
from meta_agent_ros.ros.convert import time_message
from meta_agent_ros.ros.runtime import any_publisher
from meta_agent_ros.sim.controllers import Controllers


class ControllerNodes:
    def __init__(
        self,
        node: Any,
        profile: HardwareProfile,
        controllers: Controllers,
        catch_up: Callable[[], None],
    ) -> None:
        """`catch_up` brings the simulation to the present, before anything is changed."""
        self.nodes: dict[str, Any] = {}
        self._node, self._controllers, self._catch_up = node, controllers, catch_up
        self._states = {}
        for name in controllers.loaded:
            controller = profile.controllers[name]
            node.create_service(SetBool, f"sim/{name}/set_active", partial(self._set_active, name))
            if controller.node_name and (controller.gains or controller.kind == "trajectory"):
                self._declare_parameters(name, controller)
            if controller.node_name and controller.kind == "trajectory":
                topic, kind = f"{controller.node_name}/controller_state", controller_state_class()
                state = kind(joint_names=list(controller.joints))
                self._states[name] = node.create_publisher(kind, topic, 1), state
                topic, scale = f"{controller.node_name}/speed_scaling_input", self._scale_speed
                node.create_subscription(
                    speed_scaling_class(), topic, partial(scale, name), any_publisher()
                )

    def publish_states(self, stamp: float) -> None:
        for name, report in self._controllers.reports(stamp).items():
            if name in self._states:
                publisher, state = self._states[name]
                state.header.stamp = time_message(stamp)
                state.reference.positions, state.reference.velocities = report.reference.tolist()
                state.reference.time_from_start = time_message(report.elapsed, Duration)
                if hasattr(state, "speed_scaling_factor"):
                    state.speed_scaling_factor = report.speed_scaling
                publisher.publish(state)

    def _set_active(self, name: str, request: Any, response: Any) -> Any:
        self._catch_up()
        self._controllers.set_active(name, request.data)
        response.success = True
        return response

    def _scale_speed(self, name: str, message: Any) -> None:
        self._catch_up()
        self._controllers.scale_speed(name, message.factor)

    def _declare_parameters(self, name: str, controller: Controller) -> None:
        full_name = self._node.resolve_topic_name(controller.node_name)
        if full_name not in self.nodes:
            namespace, _, leaf = full_name.rpartition("/")
            self.nodes[full_name] = Node(
                leaf, namespace=namespace, context=self._node.context, use_global_arguments=False
            )
        node, simulated = self.nodes[full_name], self._controllers.loaded[name]
        meanings = {
            parameter: (joint, gain)
            for joint in simulated.pids
            for parameter, gain in zip(
                controller.gain_parameters.names(joint), GAIN_NAMES, strict=True
            )
        }
        for joint in controller.gains.keys() & simulated.pids.keys():
            terms = term_bounds(controller.gains[joint])
            meanings |= {parameter_name(joint, term): (joint, term) for term in terms}
        for parameter, value in simulated.settings.parameters.items():
            if not node.has_parameter(parameter):
                fixed = ParameterDescriptor(read_only=parameter not in meanings)
                node.declare_parameter(parameter, value, fixed)

        def apply(parameters: list[Any]) -> None:
            self._catch_up()
            for parameter in parameters:
                if parameter.name in meanings:
                    joint, gain = meanings[parameter.name]
                    pid = simulated.pids[joint]
                    if gain in GAIN_NAMES:
                        pid.gains = replace(pid.gains, **{gain: parameter.value})
                    else:
                        simulated.set_terms(joint, ((gain, parameter.value),))

        node.add_post_set_parameters_callback(apply)
