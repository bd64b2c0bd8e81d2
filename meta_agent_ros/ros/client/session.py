"""Blocking calls to services and actions, from any thread but the one that spins the node."""

import math
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from rcl_interfaces.msg import ParameterValue
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.action import ActionClient
from rclpy.node import Node
from unique_identifier_msgs.msg import UUID

from meta_agent_ros.callbacks import ignore, never
from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.ros.runtime import ros_context, spinning

DISCOVERY_TIMEOUT = 15.0
CALL_TIMEOUT = 10.0
SESSION_PREFIX = "meta_agent_client_"
UNDISCOVERED_NODE = "_NODE_NAME_UNKNOWN_"  # what ROS calls the owner of an endpoint until it knows
_POLL = 0.02
_REPEAT_AFTER = 1.0
_GOAL_REPEATS = 2.0, 6.0  # seconds after the first; our servers forget a goal 10 s after its end
_POLLS_UNTIL_LOST = 50


@contextmanager
def ros_session(namespace: str = "", arguments: list[str] | None = None) -> Iterator[Any]:
    """A short-lived node that is spinning in the background."""
    with ros_context(arguments) as context:
        try:
            node = Node(f"{SESSION_PREFIX}{os.getpid()}", namespace=namespace, context=context)
        except ValueError as error:
            raise InputError(f"--namespace: {error}") from error
        with spinning(node):
            yield node


def wait_until(condition: Callable[[], object], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL)
    return True


def call(
    client: Any, request: Any, timeout: float = CALL_TIMEOUT, *, repeatable: bool = False
) -> Any:
    """Call through an existing service client.

    A node that has only just been discovered may drop its answer, and one that was killed may be
    the only one to be sent the request. So a `repeatable` request is sent until it is answered.
    """
    if not client.wait_for_service(timeout):
        raise RobotError(f"nothing serves {client.service_name}: is the node running?")
    tries = max(1, math.ceil(timeout / _REPEAT_AFTER)) if repeatable else 1
    answers: SimpleQueue[Any] = SimpleQueue()
    with ExitStack() as pending:
        for _ in range(tries):
            future = client.call_async(request)
            pending.callback(client.remove_pending_request, future)
            future.add_done_callback(answers.put)
            with suppress(Empty):
                return answers.get(timeout=timeout / tries).result()
            if future.done():
                return future.result()
    raise RobotError(f"{client.service_name} did not answer within {timeout:g} s")


def call_service(
    node: Any,
    service_type: Any,
    name: str,
    request: Any = None,
    timeout: float = DISCOVERY_TIMEOUT,
    *,
    repeatable: bool = False,
) -> Any:
    """The client is kept with the node, for the next call."""
    clients = (client for client in node.clients if client.srv_name == name)
    client = next(clients, None) or node.create_client(service_type, name)
    return call(client, request or service_type.Request(), timeout, repeatable=repeatable)


def list_parameters(node: Any, owner: str, timeout: float = DISCOVERY_TIMEOUT) -> list[str]:
    service = f"{owner}/list_parameters"
    answer = call_service(node, ListParameters, service, timeout=timeout, repeatable=True)
    return list(answer.result.names)


def get_parameters(
    node: Any, owner: str, names: list[str], timeout: float = DISCOVERY_TIMEOUT
) -> list[Any]:
    """Another node's parameters, as ParameterValue messages in the order of `names`.

    One name that has no value empties a whole answer, so a short one is asked again in halves.
    """
    service, request = f"{owner}/get_parameters", GetParameters.Request(names=names)
    answer = call_service(node, GetParameters, service, request, timeout, repeatable=True)
    if len(answer.values) == len(names):
        return list(answer.values)
    if len(names) == 1:
        return [ParameterValue()]
    halves = names[: len(names) // 2], names[len(names) // 2 :]
    return [value for half in halves for value in get_parameters(node, owner, half, timeout)]


class Actions:
    """A client for one action.

    A goal that is sent just as a node is replaced can reach neither the old nor the new one. So an
    unanswered goal is sent again under the same id, which our servers run only once. Another
    project's server may fail on a repeated id: for one of those, set `repeatable` to False.
    """

    def __init__(self, node: Any, action_type: Any, name: str, repeatable: bool = True) -> None:
        self._node, self._repeats = node, _GOAL_REPEATS if repeatable else ()
        self._client = ActionClient(node, action_type, name)
        self._name = node.resolve_topic_name(name)

    def call(
        self,
        goal: Any,
        on_feedback: Callable[[Any], object] = ignore,
        should_cancel: Callable[[], object] = never,
        timeout: float = DISCOVERY_TIMEOUT,
    ) -> Any:
        """The result. `should_cancel` is asked every 20 ms; Ctrl-C cancels too, and then waits."""
        return self.pursue(goal, on_feedback, should_cancel, timeout).result

    def pursue(
        self,
        goal: Any,
        on_feedback: Callable[[Any], object],
        should_cancel: Callable[[], object],
        timeout: float = DISCOVERY_TIMEOUT,
        identity: uuid.UUID | None = None,
    ) -> Any:
        """As `call`, but it gives the goal's `status` beside its `result`."""
        if not self._client.wait_for_server(timeout):
            raise RobotError(f"nothing serves {self._name}: is the node running?")
        errors: list[Exception] = []

        def hear(update: Any) -> None:
            try:
                on_feedback(update.feedback)
            except Exception as error:
                # Raised here, it would crash the events executor, and the process with it.
                errors.append(error)

        handle = self._accepted(goal, hear, should_cancel, timeout, identity or uuid.uuid4())
        result, done = self._request(handle.get_result_async), threading.Event()
        result.add_done_callback(lambda _: done.set())
        cancelled, absent, servers = False, 0, self._servers()
        while not result.done():
            try:
                if not done.wait(_POLL) and should_cancel() and not cancelled:
                    cancelled = bool(self._request(handle.cancel_goal_async))
                if errors:
                    raise errors[0]
                # A node that was restarted at once is ready again, but knows nothing of this goal.
                replaced = servers and servers.isdisjoint(self._servers())
                absent = absent + 1 if replaced or not self._client.server_is_ready() else 0
            except BaseException as error:
                self._request(handle.cancel_goal_async)
                if cancelled or not isinstance(error, KeyboardInterrupt):
                    raise
                cancelled = True
            if absent > _POLLS_UNTIL_LOST:
                raise RobotError(f"the node that served {self._name} is gone")
        if errors:
            raise errors[0]
        return result.result()

    def _accepted(
        self,
        goal: Any,
        hear: Callable[[Any], None],
        should_cancel: Callable[[], object],
        timeout: float,
        identity: uuid.UUID,
    ) -> Any:
        goal_id, answered = UUID(uuid=list(identity.bytes)), threading.Event()
        sent: list[Any] = []
        send, began = partial(self._client.send_goal_async, goal, hear, goal_id), time.monotonic()
        for until in *(after for after in self._repeats if after < timeout), timeout:
            if not (sent and should_cancel()):
                sent.append(self._request(send))
                sent[-1].add_done_callback(lambda _: answered.set())
            if any(each.done() for each in sent) or answered.wait(began + until - time.monotonic()):
                break
        for answer in sent:
            if answer.done() and (handle := answer.result()).accepted:
                return handle
        for answer in sent:
            # If it is accepted after all, nobody would be there to end it.
            answer.add_done_callback(_cancel_if_accepted)
        raise RobotError(f"{self._name} did not accept the goal")

    def _servers(self) -> set[bytes]:
        publishers = self._node.get_publishers_info_by_topic(f"{self._name}/_action/status")
        return {bytes(publisher.endpoint_gid) for publisher in publishers}

    def _request(self, send: Callable[[], Any]) -> Any:
        """On the spinning thread: from another, rclpy drops an answer that beats its own return."""
        sent: Future[Any] = Future()

        def run() -> None:
            try:
                sent.set_result(send())
            except Exception as error:
                sent.set_exception(error)

        self._node.executor.create_task(run)
        try:
            return sent.result(CALL_TIMEOUT)
        except TimeoutError:
            raise RobotError(f"{self._name} was not called: this node has stopped") from None


def _cancel_if_accepted(sent: Any) -> None:
    if (handle := sent.result()).accepted:
        handle.cancel_goal_async()


def call_action(
    node: Any,
    action_type: Any,
    name: str,
    goal: Any,
    on_feedback: Callable[[Any], object] = ignore,
    should_cancel: Callable[[], object] = never,
) -> Any:
    return Actions(node, action_type, name).call(goal, on_feedback, should_cancel)
