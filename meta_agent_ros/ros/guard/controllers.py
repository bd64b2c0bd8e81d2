"""Keeps the guard told of each controller's parameters, lifecycle and reports. It never waits."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python
from rclpy.serialization import deserialize_message

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.state.controllers import ControllerStatus
from meta_agent_ros.hardware.control.report import ControllerReport
from meta_agent_ros.hardware.control.settings import TRAJECTORY_PARAMETERS, ControllerSettings
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.ros.control_types import (
    controller_state_class,
    list_controllers_class,
    reports_are_readable,
)
from meta_agent_ros.ros.introspection.controller_queries import reporting_listener, take_listing
from meta_agent_ros.ros.runtime import any_publisher, steady_timer

_LOOK_PERIOD = 0.025
_PARAMETER_PERIOD = 1.0
_LISTING_PERIOD = 0.2
_ANSWER_TIMEOUT = 1.0
_DISCOVERY = 2.0  # in which a listener's parameter services are found, if it has any


def watch_controllers(node: Any, guard: Guard) -> None:
    controllers = {n: c for n, c in guard.profile.controllers.items() if c.node_name}
    statuses = guard.robot_state.controllers
    followers = {
        name: _Follower(node, controller, statuses[name], guard.clock)
        for name, controller in controllers.items()
        if controller.kind == "trajectory"
    }

    def take(manager: str, response: Any) -> None:
        for name, controller in controllers.items():
            if controller.manager_name == manager:
                take_listing(statuses[name], controller, response.controller)

    managers = [
        _Poll(node.create_client(service, f"{manager}/list_controllers"), partial(take, manager))
        for manager in {controller.manager_name for controller in controllers.values()}
        if (service := list_controllers_class())
    ]

    def look() -> None:
        for follower in followers.values():
            follower.look()
        # The manager can say why a controller has fallen silent, before that ends its trajectory.
        urgent = any(follower.has_just_fallen_silent() for follower in followers.values())
        for manager in managers:
            manager.ask(0.0 if urgent else _LISTING_PERIOD)

    if followers or managers:
        steady_timer(node, _LOOK_PERIOD, look)


class _Poll:
    """Asks a service again and again, with one request under way at a time."""

    def __init__(self, client: Any, take: Callable[[Any], None], **fields: Any) -> None:
        self.client = client
        self._take = take
        self.request = client.srv_type.Request(**fields)
        self._future: Any = None
        self._asked_at = -math.inf

    def ask(self, period: float) -> None:
        waiting = self._future is not None and not self._future.done()
        if time.monotonic() - self._asked_at < (_ANSWER_TIMEOUT if waiting else period):
            return
        if waiting:
            self.client.remove_pending_request(self._future)
            self._future = None
        if self.client.service_is_ready():
            self._asked_at, self._future = time.monotonic(), self.client.call_async(self.request)
            self._future.add_done_callback(lambda done: self._take(done.result()))


class _Follower:
    """Listens to one trajectory controller."""

    def __init__(
        self,
        node: Any,
        controller: Controller,
        status: ControllerStatus,
        clock: Callable[[], float],
    ) -> None:
        self._node, self._controller, self._status, self._clock = node, controller, status, clock
        self._topic = node.resolve_topic_name(controller.topic)
        state_topic = f"{controller.node_name}/controller_state"
        self._state_class = controller_state_class()
        self._heard_at = self._examined_at = -math.inf
        self._absent_at = time.monotonic()
        self._unread = f"the parameters of {controller.node_name} have not been read yet"
        status.unknown = self._unread
        node.create_subscription(
            self._state_class, state_topic, self._hear, any_publisher(1), raw=True
        )
        client = node.create_client(GetParameters, f"{controller.node_name}/get_parameters")
        self._parameters = _Poll(client, self._take_parameters, names=[])
        client = node.create_client(ListParameters, f"{controller.node_name}/list_parameters")
        self._names = _Poll(client, self._take_names)

    def look(self) -> None:
        now, status = time.monotonic(), self._status
        if not self._node.count_subscribers(self._topic):
            # The next to listen may be set up otherwise.
            self._absent_at, status.settings, status.unknown = (
                now,
                ControllerSettings(),
                self._unread,
            )
            return
        self._names.ask(_LOOK_PERIOD if status.unknown == self._unread else _PARAMETER_PERIOD)
        due = now - max(self._absent_at, self._examined_at) > _DISCOVERY
        if due and not self._parameters.client.service_is_ready():
            self._examined_at = now
            status.settings, status.unknown = ControllerSettings(), self._misnamed()

    def has_just_fallen_silent(self) -> bool:
        return _LOOK_PERIOD < time.monotonic() - self._heard_at < _LISTING_PERIOD

    def _hear(self, content: bytes) -> None:
        self._heard_at, now = time.monotonic(), self._clock()
        self._status.hear(partial(self._unpack, content, now))

    def _unpack(self, content: bytes, heard_at: float) -> ControllerReport | None:
        message = deserialize_message(content, self._state_class)
        return ControllerReport.of(message, self._controller, heard_at)

    def _take_names(self, response: Any) -> None:
        """One name that its release lacks would empty the whole answer."""
        listed = response.result.names
        self._parameters.request.names = [name for name in TRAJECTORY_PARAMETERS if name in listed]
        self._parameters.ask(0.0)

    def _take_parameters(self, response: Any) -> None:
        status, names = self._status, self._parameters.request.names
        if len(response.values) != len(names):
            status.unknown = f"{self._controller.node_name} gave no values for {', '.join(names)}"
            return
        values = map(parameter_value_to_python, response.values)
        status.settings = ControllerSettings(dict(zip(names, values, strict=True)))
        status.unknown = "" if status.settings.follows_trajectories else self._misnamed()
        status.can_report = reports_are_readable(self._node, self._controller.node_name)

    def _misnamed(self) -> str:
        name = reporting_listener(self._node, self._topic)
        return name and f"{name} listens on {self._topic}: give that as the controller's node"
