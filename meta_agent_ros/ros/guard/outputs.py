"""Publishes checked commands, and reads and writes gains as parameters."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import astuple
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from rcl_interfaces.msg import Parameter, ParameterType, ParameterValue
from rcl_interfaces.srv import GetParameters, SetParametersAtomically

from meta_agent_ros import msg
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.control.guarded import GuardedModel, GuardedStep
from meta_agent_ros.hardware.control.terms import (
    parameter_name,
    plain,
    term_bounds,
    terms_of,
    with_terms,
)
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.ros.convert import trajectory_message
from meta_agent_ros.ros.guard.gripper_client import GripperClient
from meta_agent_ros.ros.guard.sent import SentCommands
from meta_agent_ros.ros.guarded_messages import (
    STEPS_QOS,
    model_message,
    model_topic,
    step_message,
    steps_topic,
)
from meta_agent_ros.ros.message_types import FOLLOW_JOINT_TRAJECTORY, command_builder, message_class
from meta_agent_ros.validation.verdict import Finding, RejectionError

_DOUBLE = ParameterType.PARAMETER_DOUBLE
_MAX_UNANSWERED = 64
_ECHOES_KEPT = 1000


class Charge(Protocol):
    """Which of the guard's processes commands the robot. It is asked before all that acts on it."""

    def can_reach(self, controller: str) -> bool: ...

    def may_command(self) -> bool: ...

    def may_write_gains(self) -> bool: ...


class RosOutputs:
    def __init__(
        self,
        node: Any,
        profile: HardwareProfile,
        tunable_controller: Callable[[str], str],
        charge: Charge,
        sender: Any = None,
    ) -> None:
        """`tunable_controller` says whose gains a joint's are.

        Trajectories go out through the node `sender`, if there is one.
        """
        # Trajectories that the checker has serialized, which takes 40 µs for each point.
        self.packed: WeakKeyDictionary[Trajectory, Array] = WeakKeyDictionary()
        self._profile, self._tunable_controller, self._charge = profile, tunable_controller, charge
        self._goal_senders: dict[str, Any] = {}
        self._publishers = {}
        self._builders = {}
        self._steps = {
            name: node.create_publisher(msg.GuardedStep, steps_topic(controller), STEPS_QOS)
            for name, controller in profile.controllers.items()
            if controller.is_guarded
        }
        self._models = {
            name: node.create_publisher(msg.GuardedModel, model_topic(controller), STEPS_QOS)
            for name, controller in profile.controllers.items()
            if controller.is_guarded and controller.kind == "effort"
        }
        # The guard listens where it would go on holding, so that it can tell others' commands.
        self._echoes = {
            name: deque[tuple[float, ...]](maxlen=_ECHOES_KEPT)
            for name, controller in profile.controllers.items()
            if controller.kind == "effort"
        }
        self._sent = SentCommands(node, profile)
        self._clients = {}
        self._grippers: dict[str, GripperClient] = {}
        self._unanswered: list[tuple[Any, Any]] = []
        for name, controller in profile.controllers.items():
            if controller.kind == "gripper":
                with suppress(InputError):  # `gripper` says so
                    self._grippers[name] = GripperClient(node, controller, charge.may_command)
                continue
            message_type = message_class(controller.message_type)
            source = sender if sender and controller.kind == "trajectory" else node
            self._publishers[name] = source.create_publisher(message_type, controller.topic, 10)
            self._builders[name] = command_builder(controller, node.get_clock())
            if controller.kind == "trajectory" and controller.node_name:
                with suppress(InputError):  # without control_msgs, it has no action either
                    service = message_class(FOLLOW_JOINT_TRAJECTORY).Impl.SendGoalService
                    topic = f"{controller.node_name}/follow_joint_trajectory/_action/send_goal"
                    self._goal_senders[name] = node.create_client(service, topic)
            if controller.gains:
                for service, suffix in (
                    (GetParameters, "get_parameters"),
                    (SetParametersAtomically, "set_parameters_atomically"),
                ):
                    self._clients[name, service] = node.create_client(
                        service, f"{controller.node_name}/{suffix}"
                    )

    def is_heard(self, controller: str) -> bool:
        if steps := self._steps.get(controller):
            return steps.get_subscription_count() > 0 and self._charge.can_reach(controller)
        if controller not in self._publishers:
            gripper = self._grippers.get(controller)
            return bool(gripper and gripper.is_heard()) and self._charge.can_reach(controller)
        listeners = self._publishers[controller].get_subscription_count()
        listeners -= controller in self._echoes  # the guard itself
        return listeners > 0 and self._charge.can_reach(controller)

    def gripper(self, controller: str) -> GripperClient:
        if controller not in self._grippers:
            cause = f"gripper {controller} cannot be used until control_msgs is installed"
            raise RejectionError(Finding(cause, quantity="controller"))
        return self._grippers[controller]

    def has_sent(self, controller: str, values: Sequence[float]) -> bool:
        return tuple(values) in self._echoes[controller]

    def send_trajectory(self, controller: str, trajectory: Trajectory) -> None:
        packed = self.packed.get(trajectory)
        prefix = self._profile.controllers[controller].joint_prefix
        message = trajectory_message(trajectory, prefix) if packed is None else packed.tobytes()
        if self._charge.may_command():
            self._publishers[controller].publish(message)
            self._sent.repeat(controller, message)

    def abort_goals(self, controller: str, stop: Trajectory) -> None:
        """The same stop again, as a goal, which aborts the one before.

        On the topic alone it leaves that goal open, to succeed when the stop ends. A cancel would
        stop the joints dead.
        """
        client = self._goal_senders.get(controller)
        if client and client.service_is_ready() and self._charge.may_command():
            request = client.srv_type.Request()
            request.goal_id.uuid = list(uuid.uuid4().bytes)
            prefix = self._profile.controllers[controller].joint_prefix
            request.goal.trajectory = trajectory_message(stop, prefix)
            client.remove_pending_request(client.call_async(request))

    def send_values(self, controller: str, values: Sequence[float]) -> None:
        if self._charge.may_command():
            self._publishers[controller].publish(message := self._builders[controller](values))
            self._sent.repeat(controller, message)
            if controller in self._echoes:
                self._echoes[controller].appendleft(tuple(values))

    def send_model(self, controller: str, model: GuardedModel) -> None:
        self._models[controller].publish(model_message(model))

    def send_step(self, controller: str, step: GuardedStep) -> None:
        """A step ends at rest by itself, so the backup need not know of it first."""
        self._steps[controller].publish(message := step_message(step))
        self._sent.repeat(controller, message)

    def read_gains(self, joint: str, done: Callable[[Gains | str], None]) -> None:
        """With every term that a lease may change, so that all of them can be put back."""
        bounds = self._profile.controllers[self._tunable_controller(joint)].gains[joint]
        terms = list(term_bounds(bounds))
        names = self._names(joint, terms)

        def answered(response: Any) -> None:
            if [value.type for value in response.values] == [_DOUBLE] * len(names):
                kp, ki, kd, *others = (value.double_value for value in response.values)
                done(with_terms(Gains(kp, ki, kd), tuple(zip(terms, others, strict=True))))
            else:
                done(f"the controller lacks one of the double parameters {', '.join(names)}")

        self._call(joint, GetParameters, GetParameters.Request(names=names), answered, done)

    def write_gains(self, joint: str, gains: Gains, done: Callable[[str], None]) -> None:
        if not self._charge.may_write_gains():
            return
        terms = dict(terms_of(gains))
        values = *astuple(plain(gains)), *terms.values()
        parameters = [
            Parameter(name=name, value=ParameterValue(type=_DOUBLE, double_value=float(value)))
            for name, value in zip(self._names(joint, terms), values, strict=True)
        ]

        def answered(response: Any) -> None:
            result = response.result
            done("" if result.successful else f"the controller refused them: {result.reason}")

        request = SetParametersAtomically.Request(parameters=parameters)
        self._call(joint, SetParametersAtomically, request, answered, done)

    def _names(self, joint: str, terms: Iterable[str]) -> list[str]:
        controller = self._profile.controllers[self._tunable_controller(joint)]
        return [
            *controller.gain_parameters.names(joint),
            *(parameter_name(joint, t) for t in terms),
        ]

    def _call(
        self,
        joint: str,
        service: Any,
        request: Any,
        answered: Callable[[Any], None],
        failed: Callable[[str], None],
    ) -> None:
        client = self._clients[self._tunable_controller(joint), service]
        if not client.service_is_ready():
            failed(f"nothing serves {client.service_name}")
            return
        future = client.call_async(request)
        future.add_done_callback(lambda _: answered(future.result()))
        self._unanswered = [(c, f) for c, f in self._unanswered if not f.done()] + [
            (client, future)
        ]
        if len(self._unanswered) > _MAX_UNANSWERED:
            client, future = self._unanswered.pop(0)
            client.remove_pending_request(future)
