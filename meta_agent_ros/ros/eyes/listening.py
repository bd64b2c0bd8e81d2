"""Listens to many topics for a while, at little cost: messages stay bytes until they are needed."""

import struct
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

from meta_agent_ros.diagnosis.streams import Stream
from meta_agent_ros.errors import InputError
from meta_agent_ros.ros.client import wait_until
from meta_agent_ros.ros.eyes.history import byte_order, read_string
from meta_agent_ros.ros.message_types import message_class
from meta_agent_ros.ros.runtime import any_publisher

HEAVY = {f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "PointCloud2")}
_BACKLOG = 1000
_FIRST_MESSAGE = 1.5  # seconds for which the start waits until every topic is heard
_HEAD = 512  # bytes that hold a header
_SMALL = 2**13  # bytes of a message that is kept whole
_MAX_MESSAGES = 60_000  # of a topic


class Tap:
    """What came on one topic."""

    def __init__(self, topic: str, kind: Any) -> None:
        self.topic, self.kind = topic, kind
        self._has_header = next(iter(kind.get_fields_and_field_types()), "") == "header"
        self.rows: list[tuple[float, bytes]] = []  # each with our wall time
        self._last = b""
        self.until = 0.0

    def take(self, raw: bytes) -> None:
        if len(self.rows) < _MAX_MESSAGES:
            self.rows.append((time.time(), raw if len(raw) <= _SMALL else raw[:_HEAD]))
            self._last = raw

    def messages(self) -> Iterator[Any]:
        """Each one, if they are small."""
        for _, raw in self.rows if len(self._last) <= _SMALL else ():
            with suppress(RuntimeError):  # a large one among them
                yield deserialize_message(raw, self.kind)

    def last(self) -> Any:
        return deserialize_message(self._last, self.kind)

    @property
    def frame(self) -> str:
        if not (self._has_header and self.rows):
            return ""
        return read_string(self._last, 12)[0].decode(errors="replace")[:200]

    def stream(self, publisher: str, claimed_rate: float = 0.0, claim: str = "") -> Stream:
        heard = np.array([at for at, _ in self.rows])
        stamps = np.array([self._stamp(raw) for _, raw in self.rows])
        until = self.until if len(self.rows) < _MAX_MESSAGES else heard[-1]
        return Stream(self.topic, publisher, heard, stamps, until, claimed_rate, claim)

    def _stamp(self, raw: bytes) -> float:
        if not self._has_header:
            return 0.0
        seconds, nanoseconds = struct.unpack_from(f"{byte_order(raw)}iI", raw, 4)
        return float(seconds + nanoseconds / 1e9)


def listen(
    node: Any, types: Mapping[str, str], seconds: float, cancelled: Callable[[], object]
) -> dict[str, Tap]:
    """`types` gives each topic's. Those that are not installed here are left out."""
    taps, subscriptions = {}, []
    try:
        for topic, kind in types.items():
            with suppress(InputError):
                tap = taps[topic] = Tap(topic, message_class(kind))
                qos = _suiting(node, topic) if kind in HEAVY else any_publisher(_BACKLOG)
                subscriptions.append(
                    node.create_subscription(tap.kind, topic, tap.take, qos, raw=True)
                )
        wait_until(lambda: cancelled() or all(tap.rows for tap in taps.values()), _FIRST_MESSAGE)
        wait_until(cancelled, seconds if taps else 0)
    finally:
        until = time.time()
        for subscription in subscriptions:
            node.destroy_subscription(subscription)
    for tap in taps.values():
        tap.until, tap.rows = until, tap.rows[:]
    return taps


def _suiting(node: Any, topic: str) -> Any:
    """Reliable where that matches: best effort loses large messages, which would look slow."""
    offers = {each.qos_profile.reliability for each in node.get_publishers_info_by_topic(topic)}
    return QoSProfile(depth=10) if offers == {ReliabilityPolicy.RELIABLE} else any_publisher(10)
