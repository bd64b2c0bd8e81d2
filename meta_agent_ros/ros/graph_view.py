"""A read-only view of the ROS graph, for the model's tools."""

import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile

from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.ros.client import call_service, wait_until
from meta_agent_ros.ros.message_types import message_class
from meta_agent_ros.ros.runtime import any_publisher

MAX_ITEMS = 32
_DISCOVERY = 2.0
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
        node, topic = self._node, self._node.resolve_topic_name(topic)
        if not wait_until(lambda: node.get_publishers_info_by_topic(topic), _DISCOVERY):
            raise InputError(f"nothing publishes {topic}")
        publishers = node.get_publishers_info_by_topic(topic)
        kept = DurabilityPolicy.TRANSIENT_LOCAL
        latched = all(each.qos_profile.durability == kept for each in publishers)
        heard: list[Any] = []
        subscription = node.create_subscription(
            message_class(publishers[0].topic_type),
            topic,
            lambda message: heard.append(message) if len(heard) < count else None,
            QoSProfile(depth=count, durability=kept) if latched else any_publisher(count),
        )
        try:
            wait_until(lambda: len(heard) >= count, timeout)
        finally:
            node.destroy_subscription(subscription)
        if not heard:
            raise RobotError(f"no message came on {topic} within {timeout:g} s")
        return [plain(message) for message in heard]

    def _call(self, service: Any, name: str, **fields: Any) -> Any:
        return call_service(self._node, service, name, service.Request(**fields), _SERVICE_TIMEOUT)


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
