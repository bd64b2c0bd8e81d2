"""Asks controller managers and lifecycle nodes what state things are in."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from meta_agent_ros.callbacks import never
from meta_agent_ros.diagnosis.control import Hardware, LoadedController, Manager
from meta_agent_ros.diagnosis.finding import Finding
from meta_agent_ros.diagnosis.window import REPORTS
from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.ros.client.session import call_service
from meta_agent_ros.ros.introspection.listening import listen
from meta_agent_ros.ros.introspection.wiring import Wiring
from meta_agent_ros.ros.message_types import message_class
from meta_agent_ros.tools.cancellation import start

_LIST_CONTROLLERS = "controller_manager_msgs/srv/ListControllers"
_LIST_HARDWARE = "controller_manager_msgs/srv/ListHardwareComponents"
_GET_STATE = "lifecycle_msgs/srv/GetState"
_TIMEOUT = 4.0


@dataclass
class States:
    managers: list[Manager] = field(default_factory=list)
    lifecycle: dict[str, str] = field(default_factory=dict)  # by node
    unanswered: dict[str, str] = field(default_factory=dict)  # why, by node

    @property
    def controller_nodes(self) -> set[str]:
        return {each.node_of(name) for each in self.managers for name in each.controllers}

    def shown(self) -> dict[str, Any]:
        shown: dict[str, Any] = {manager.name: manager.shown() for manager in self.managers}
        rest = {"lifecycle_nodes": self.lifecycle, "did_not_answer": self.unanswered}
        return shown | {key: found for key, found in rest.items() if found}

    def findings(self) -> Iterator[Finding]:
        for node, state in self.lifecycle.items():
            if state != "active":
                step = "configure" if state == "unconfigured" else "activate"
                remedy = f"read its log, then: ros2 lifecycle set {node} {step}"
                yield Finding("lifecycle_inactive", node, f"it is {state}", remedy)
        for node, cause in self.unanswered.items():
            remedy = "it may be blocked in a callback, or have just been killed"
            yield Finding("node_unresponsive", node, cause, remedy, "warning")


def read_states(node: Any, wiring: Wiring, lifecycle: bool = True) -> States:
    """All are asked at once, so that those which hang cost one wait."""
    states = States()
    managers = {
        end.node: start(partial(_manager, node, end.node, name.rpartition("/")[0]))
        for name, end in wiring.servers_of(_LIST_CONTROLLERS).items()
    }
    answers = {
        end.node: start(partial(_ask, node, _GET_STATE, name))
        for name, end in (wiring.servers_of(_GET_STATE) if lifecycle else {}).items()
    }
    for name, answer in (managers | answers).items():
        try:
            if name in answers:
                states.lifecycle[name] = answers[name].result().current_state.label
            else:
                states.managers.append(answer.result())
        except MetaAgentError as error:
            states.unanswered[name] = str(error)
    for name in states.controller_nodes:
        states.lifecycle.pop(name, None)
    return states


def reporting_controllers(node: Any, wiring: Wiring, states: States) -> dict[str, str]:
    """Trajectory controllers that no manager lists. They report only while they are active."""
    reports = {
        name: end.type
        for name, topic in wiring.topics.items()
        for end in topic.providers
        if end.type in REPORTS and name.rpartition("/")[0] not in states.controller_nodes
    }
    window = listen(node, reports, 0.0, never)
    found = {name: "active" if window.on(name) else "inactive" for name in window.publishers}
    return {name.rpartition("/")[0]: state for name, state in found.items()}


def _ask(node: Any, kind: str, name: str) -> Any:
    return call_service(node, message_class(kind), name, timeout=_TIMEOUT, repeatable=True)


def _manager(node: Any, name: str, prefix: str) -> Manager:
    controllers = {
        each.name: LoadedController(
            each.state,
            each.type,
            tuple(each.claimed_interfaces),
            tuple(each.required_command_interfaces),
            tuple(each.required_state_interfaces),
        )
        for each in _ask(node, _LIST_CONTROLLERS, f"{prefix}/list_controllers").controller
    }
    hardware = {
        each.name: Hardware(
            each.state.label,
            each.plugin_name,
            _availability(each.command_interfaces),
            _availability(each.state_interfaces),
        )
        for each in _ask(node, _LIST_HARDWARE, f"{prefix}/list_hardware_components").component
    }
    return Manager(name, controllers, hardware)


def _availability(interfaces: Any) -> Mapping[str, bool]:
    return {each.name: each.is_available for each in interfaces}
