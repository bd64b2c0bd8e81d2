"""Calls services, sends goals and sets parameters, but never those of a guard or a controller."""

import math
import re
import time
from collections.abc import Callable, Mapping
from typing import Any

from action_msgs.msg import GoalStatus
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter, parameter_value_to_python

from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import MESSAGE_TYPES
from meta_agent_ros.ros.client.session import (
    CALL_TIMEOUT,
    Actions,
    call_service,
    get_parameters,
    wait_until,
)
from meta_agent_ros.ros.goal_watchdog import cancelled_if_we_die
from meta_agent_ros.ros.introspection.states import read_states
from meta_agent_ros.ros.introspection.wiring import Channel, Wiring
from meta_agent_ros.ros.introspection.wiring_faults import bypasses
from meta_agent_ros.ros.message_data import filled, is_secret, plain
from meta_agent_ros.ros.message_types import message_class
from meta_agent_ros.tools.graph import Target
from meta_agent_ros.tools.permissions import RejectedError
from meta_agent_ros.tools.text import as_text

_DISCOVERY = 5.0
_CANCEL_TIMEOUT = 5.0
_SET = "set_parameters_atomically"
_OURS = "meta_agent_ros/"
_COMMANDS = {kind for kinds in MESSAGE_TYPES.values() for kind in kinds}
_NEVER_BY_TYPE = {
    _OURS: "it is the guard's or the agent's own",
    "control_msgs/action/": "it commands a controller",
    "rcl_interfaces/srv/SetParameters": "parameters are set one by one, with set_parameter",
}
_ENDINGS = {GoalStatus.STATUS_ABORTED: "aborted", GoalStatus.STATUS_CANCELED: "cancelled"}
_SCALARS = {
    Parameter.Type.BOOL_ARRAY: Parameter.Type.BOOL,
    Parameter.Type.INTEGER_ARRAY: Parameter.Type.INTEGER,
    Parameter.Type.DOUBLE_ARRAY: Parameter.Type.DOUBLE,
    Parameter.Type.STRING_ARRAY: Parameter.Type.STRING,
}


class RosCalls:
    def __init__(self, node: Any) -> None:
        self._node = node
        self._actions: dict[tuple[str, str], Actions] = {}

    def resolve(self, name: str) -> str:
        return str(self._node.resolve_service_name(name))

    def check(self, target: Target, name: str, profile: HardwareProfile | None) -> str:
        """By who serves it, since any name can be remapped."""
        name = self.resolve(name)

        def served(wiring: Wiring) -> Channel:
            channels = wiring.actions if target == "action" else wiring.services
            return channels.get(f"{name}/{_SET}" if target == "node" else name, Channel())

        def is_known() -> bool:
            servers = served(Wiring(self._node)).providers
            return bool(servers) and not any("_UNKNOWN_" in end.node for end in servers)

        if re.search("/guard(/|$)", name):
            raise _never(name, _NEVER_BY_TYPE[_OURS])
        if not wait_until(is_known, _DISCOVERY):
            raise RobotError(f"there is no {target} {name}: is its node running?")
        wiring = Wiring(self._node)
        if len(servers := served(wiring).providers) != 1:
            raise RejectedError(f"{name} has {len(servers)} servers, so who would act is not known")
        for start, reason in _NEVER_BY_TYPE.items() if target != "node" else ():
            if servers[0].type.startswith(start):
                raise _never(name, reason)
        if role := self._protected(wiring, profile, target).get(servers[0].node):
            raise _never(name, f"{servers[0].node} is {role}")
        if target == "action" and profile:
            for finding in bypasses(wiring, profile, self._node.resolve_topic_name):
                cause = f"{finding.cause}, so this goal might move the robot unchecked"
                raise RejectedError(f"{cause}. An operator must {finding.remedy}")
        return servers[0].type

    def validate(self, kind: str, fields: Mapping[str, Any]) -> None:
        _message(kind, fields)

    def call(self, name: str, kind: str, request: Mapping[str, Any], timeout: float) -> Any:
        sent = _message(kind, request)
        response = plain(call_service(self._node, message_class(kind), name, sent, timeout))
        if any(response.get(flag) is False for flag in ("success", "ok")):
            raise RobotError(f"{name} answered that it failed: {as_text(response)}")
        return response

    def pursue(
        self,
        name: str,
        kind: str,
        goal: Mapping[str, Any],
        on_feedback: Callable[[Any], object],
        why_cancel: Callable[[], str],
    ) -> Any:
        if (name, kind) not in self._actions:
            self._actions[name, kind] = Actions(
                self._node, message_class(kind), name, repeatable=False
            )
        reason, deadline = "", math.inf

        def should_cancel() -> str:
            nonlocal reason, deadline
            if not reason and (reason := why_cancel()):
                deadline = time.monotonic() + _CANCEL_TIMEOUT
            if time.monotonic() > deadline:
                raise RobotError(f"{reason}; {name} was asked to cancel, and is still going")
            return reason

        with cancelled_if_we_die(self.resolve(name)) as identity:
            ended = self._actions[name, kind].pursue(
                _message(kind, goal),
                lambda feedback: on_feedback(plain(feedback)),
                should_cancel,
                identity=identity,
            )
        if reason or ended.status != GoalStatus.STATUS_SUCCEEDED:
            ending = f"the goal ended as {_ENDINGS.get(ended.status, 'succeeded')}"
            said = f"{ending}: {as_text(plain(ended.result))}"
            raise RobotError(f"{reason}, and {said}" if reason else said)
        return plain(ended.result)

    def set_parameter(self, node: str, name: str, value: Any) -> Mapping[str, Any]:
        def read() -> Any:
            (found,) = get_parameters(self._node, node, [name])
            if not found.type:
                raise InputError(f"{node} has no parameter {name}")
            return found

        before = read()
        kind = Parameter.Type(before.type)
        wanted = _typed(name, value, kind)
        request = SetParametersAtomically.Request(
            parameters=[Parameter(name, kind, wanted).to_parameter_msg()]
        )
        service = f"{node}/{_SET}"
        answer = call_service(self._node, SetParametersAtomically, service, request, CALL_TIMEOUT)
        if not answer.result.successful:
            raise RobotError(f"{node} refused it: {answer.result.reason}")
        was, now = (parameter_value_to_python(each) for each in (before, read()))
        if (list(now) if kind in _SCALARS else now) != wanted:
            raise RobotError(f"{node} accepted it, but {name} does not read back as that")
        return {"now": "[hidden]"} if is_secret(name) else {"was": plain(was), "now": plain(now)}

    def _protected(
        self, wiring: Wiring, profile: HardwareProfile | None, target: Target
    ) -> dict[str, str]:
        """The nodes that nothing may be asked of, each with what it is."""
        states = read_states(self._node, wiring, lifecycle=False)
        if states.unanswered:
            cause = next(iter(states.unanswered.values()))
            raise RejectedError(f"which nodes are controllers is not known: {cause}")
        controllers, topics = set(states.controller_nodes), wiring.topics
        for topic in topics.values():
            if any(e.node in wiring.guards and e.type in _COMMANDS for e in topic.providers):
                controllers |= {end.node for end in topic.users}
        for action in wiring.actions.values():
            if any(end.node in wiring.guards for end in action.users):
                controllers |= {end.node for end in action.providers}
        for controller in profile.controllers.values() if profile else ():
            topic_name = self._node.resolve_topic_name(controller.topic)
            ends = topics.get(topic_name, Channel()).users
            ends = ends + wiring.actions.get(topic_name, Channel()).providers
            controllers |= {end.node for end in ends}
            controllers |= {self.resolve(controller.node_name)} if controller.node_name else set()
        protected = dict.fromkeys(controllers, "a controller")
        if target == "node":  # its parameters say which file a controller's gains come from
            protected |= {manager.name: "a controller manager" for manager in states.managers}
        servers = (end for service in wiring.services.values() for end in service.providers)
        ours = wiring.guards | {end.node for end in servers if end.type.startswith(_OURS)}
        return protected | dict.fromkeys(ours, "the guard or the agent")


def _never(name: str, reason: str) -> RejectedError:
    return RejectedError(f"{name} is never allowed, whatever the settings list: {reason}")


def _message(kind: str, fields: Mapping[str, Any]) -> Any:
    interface = message_class(kind)
    return filled(interface.Goal if "/action/" in kind else interface.Request, fields)


def _typed(name: str, value: Any, kind: Any) -> Any:
    if kind in _SCALARS and isinstance(value, list):
        return [_typed(name, each, _SCALARS[kind]) for each in value]
    if kind is Parameter.Type.DOUBLE and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    if kind is Parameter.Type.INTEGER and type(value) is int and abs(value) < 2**63:
        return value
    if type(value) is {Parameter.Type.BOOL: bool, Parameter.Type.STRING: str}.get(kind):
        return value
    raise InputError(f"{name} is of type {kind.name.lower()}, which {as_text(value)[:40]} is not")
