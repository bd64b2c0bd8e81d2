"""Takes topics' messages as bytes, with the middleware's own times and with their senders."""

import itertools
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from meta_agent_ros.callbacks import ignore
from meta_agent_ros.diagnosis.alarms import ACTIVITY
from meta_agent_ros.ros.client.session import SESSION_PREFIX, UNDISCOVERED_NODE
from meta_agent_ros.ros.introspection.senders import Senders, Sequence
from meta_agent_ros.ros.message_types import message_class
from meta_agent_ros.ros.runtime import any_publisher

POLL_PERIOD = 0.02
_BACKLOG = 2000
_LARGE_BACKLOG = 10


@contextmanager
def listening_node(node: Any) -> Iterator[Any]:
    """A node beside this one, which no executor spins: one would not hand on a message's times."""
    listener = Node(
        f"{SESSION_PREFIX}{uuid.uuid4().hex[:8]}",
        context=node.context,
        use_global_arguments=False,
        enable_rosout=False,
        start_parameter_services=False,
    )
    try:
        yield listener
    finally:
        listener.destroy_node()


def node_of(endpoint: Any) -> str:
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


class Tap:
    """One topic. Its messages wait in the middleware until they are taken."""

    def __init__(self, listener: Any, topic: str) -> None:
        self.topic, self.type, self.senders = topic, "", Senders()
        self.offers: list[Any] = []  # each publisher's endpoint
        self._node, self._count = listener, itertools.count(1)
        self._subscription: Any = None

    def look(self) -> None:
        """At who publishes it."""
        known = self.senders.publishers
        is_settled = not any(UNDISCOVERED_NODE in name for name in known.values())
        if not is_settled or self._node.count_publishers(self.topic) != len(known):
            self.offers = self._node.get_publishers_info_by_topic(self.topic)
            names = {bytes(each.endpoint_gid): node_of(each) for each in self.offers}
            self.senders.see(names, time.time())

    def open(self, kind: str, is_large: bool = False) -> None:
        """Raises InputError if the type is not installed."""
        if self._subscription:
            return
        qos = any_publisher(_LARGE_BACKLOG if is_large else _BACKLOG)
        offered = {each.qos_profile.reliability for each in self.offers}
        if is_large and offered == {ReliabilityPolicy.RELIABLE}:
            qos = QoSProfile(depth=_LARGE_BACKLOG)  # best effort loses them, which would look slow
        if kind == ACTIVITY:  # it is sent only when it changes
            qos = QoSProfile(depth=_LARGE_BACKLOG, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.type, self.kind = kind, message_class(kind)
        self._subscription = self._node.create_subscription(self.kind, self.topic, ignore, qos)

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def take(self) -> Iterator[tuple[Sequence, int, int, bytes]]:
        """Each waiting message's sender, nanoseconds of arrival and of sending, and CDR."""
        now = time.time()
        for _ in range(_BACKLOG if self._subscription else 0):
            if not (taken := self._subscription.handle.take_message(self.kind, True)):
                return
            raw, info = taken
            heard = info["received_timestamp"] or time.time_ns()  # not every middleware has them
            number = info.get("publication_sequence_number") or next(self._count)
            yield self.senders.of(number, now), heard, info["source_timestamp"], raw
