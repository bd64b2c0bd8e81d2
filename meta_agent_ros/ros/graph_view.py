"""A read-only view of the ROS graph, for the model's tools."""

import math
import re
import threading
import time
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile

from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.hardware.motion.messages import seconds_of
from meta_agent_ros.recordings.bag import field_value
from meta_agent_ros.recordings.series import Series
from meta_agent_ros.ros.client import call_service, wait_until
from meta_agent_ros.ros.message_types import message_class
from meta_agent_ros.ros.runtime import any_publisher

MAX_ITEMS = 32
_BACKLOG = 1000
_DISCOVERY = 5.0  # Fast DDS announces a node every 3 s
_SERVICE_TIMEOUT = 5.0


class GraphView:
    def __init__(self, node: Any) -> None:
        self._node = node
        self._lock = threading.Lock()

    def topics(self) -> Mapping[str, Sequence[str]]:
        return dict(self._node.get_topic_names_and_types())

    def nodes(self) -> Sequence[str]:
        found = self._node.get_node_names_and_namespaces()
        return sorted(f"{namespace.rstrip('/')}/{name}" for name, namespace in found)

    def parameters(self, node: str, prefix: str) -> Mapping[str, Any]:
        node = self._node.resolve_topic_name(node)
        if not wait_until(lambda: node in self.nodes(), _DISCOVERY):
            raise InputError(f"there is no node {node}; nodes: {', '.join(self.nodes())}")
        with self._lock:
            listed = self._call(ListParameters, f"{node}/list_parameters").result.names
            names = [name for name in listed if name.startswith(prefix)]
            values = self._call(GetParameters, f"{node}/get_parameters", names=names).values
        return {
            name: "[hidden]" if _is_secret(name) else plain(parameter_value_to_python(value))
            for name, value in zip(names, values, strict=False)
        }

    def sample(self, topic: str, count: int, timeout: float) -> Sequence[Any]:
        heard: list[Any] = []

        def take(message: Any) -> None:
            if len(heard) < count:
                heard.append(message)

        with self._listening(topic, take, count):
            wait_until(lambda: len(heard) >= count, timeout)
        if not heard:
            raise RobotError(f"no message came on {topic} within {timeout:g} s")
        return [plain(message) for message in heard]

    def record(
        self, names: Sequence[str], seconds: float, cancelled: Callable[[], bool]
    ) -> Sequence[Series]:
        """Names and times are as in a bag: header stamps if all have them, else of arrival."""
        signals = [_Signal(*self._split(name)) for name in names]
        with ExitStack() as subscriptions:
            for each in signals:
                subscriptions.enter_context(self._listening(each.topic, each.take, _BACKLOG))
            wait_until(lambda: cancelled() or any(each.error for each in signals), seconds)
        for name, each in zip(names, signals, strict=True):
            if each.error:
                raise InputError(f"{each.topic}: {each.error}")
            if not each.rows:
                raise RobotError(f"no value came for {name} within {seconds:g} s")
        tables = [np.array(each.rows[:]).reshape(-1, 3) for each in signals]
        clock = int(all(table[:, 1].all() for table in tables))
        return [Series(table[:, clock], table[:, 2]) for table in tables]

    def _split(self, name: str) -> tuple[str, str]:
        """The topic may be relative to our namespace."""
        path = name if name[:1] == "/" else f"{self._node.get_namespace().rstrip('/')}/{name}"

        def fitting() -> list[str]:
            return [t for t in self.topics() if re.match(rf"{re.escape(t)}([/.:]|$)", path)]

        if not wait_until(fitting, _DISCOVERY):
            raise InputError(f"no topic matches {name}")
        topic = max(fitting(), key=len)
        return topic, path[len(topic) + 1 :]

    @contextmanager
    def _listening(self, topic: str, take: Callable[[Any], object], depth: int) -> Iterator[None]:
        node, topic = self._node, self._node.resolve_topic_name(topic)
        if not wait_until(lambda: node.get_publishers_info_by_topic(topic), _DISCOVERY):
            raise InputError(f"nothing publishes {topic}")
        publishers = node.get_publishers_info_by_topic(topic)
        kept = DurabilityPolicy.TRANSIENT_LOCAL
        latched = all(each.qos_profile.durability == kept for each in publishers)
        qos = QoSProfile(depth=depth, durability=kept) if latched else any_publisher(depth)
        kind = message_class(publishers[0].topic_type)
        subscription = node.create_subscription(kind, topic, take, qos)
        try:
            yield
        finally:
            node.destroy_subscription(subscription)

    def _call(self, service: Any, name: str, **fields: Any) -> Any:
        request = service.Request(**fields)
        return call_service(self._node, service, name, request, _SERVICE_TIMEOUT, repeatable=True)


class _Signal:
    def __init__(self, topic: str, field: str) -> None:
        self.topic, self.field, self.error = topic, field, ""
        self.rows = array("d")  # time of arrival, stamp and value, in turn

    def take(self, message: Any) -> None:
        stamp = getattr(getattr(message, "header", None), "stamp", None)
        try:
            if (value := field_value(_AsInBag(message), self.field)) is not None:
                self.rows.extend((time.monotonic(), seconds_of(stamp) if stamp else 0.0, value))
        except InputError as error:
            self.error = str(error)


class _AsInBag:
    """Shows a live message in the form that the bag reader's field paths expect."""

    def __init__(self, message: Any) -> None:
        self._message = message
        self.__dataclass_fields__ = message.get_fields_and_field_types()

    def __getattr__(self, name: str) -> Any:
        def shown(value: Any) -> Any:
            if isinstance(value, list):
                return [shown(item) for item in value]
            if hasattr(value, "get_fields_and_field_types"):
                return _AsInBag(value)
            return np.asarray(value) if isinstance(value, array) else value

        return shown(getattr(self._message, name))


def plain(value: Any) -> Any:
    """A message as data. A long array, such as an image or a scan, becomes its size and range."""
    if hasattr(value, "get_fields_and_field_types"):
        return {name: plain(getattr(value, name)) for name in value.get_fields_and_field_types()}
    if isinstance(value, str | bytes) or not hasattr(value, "__len__"):
        value = value.item() if isinstance(value, np.generic) else value
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value
    if len(value) <= MAX_ITEMS:
        return [plain(item) for item in value]
    summary = {"length": len(value), "first": [plain(item) for item in value[:4]]}
    if isinstance(value[0], int | float | np.number):
        numbers = np.asarray(value)
        if len(finite := numbers[np.isfinite(numbers)]):
            summary |= {"min": finite.min().item(), "max": finite.max().item()}
    return summary


def _is_secret(name: str) -> bool:
    """Whatever a tool returns goes to the model's vendor, and into the store."""
    words = ("password", "passwd", "secret", "token", "api_key", "apikey", "credential")
    return any(word in name.lower() for word in words)
