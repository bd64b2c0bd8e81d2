"""Reads single topics: their next messages, and their numbers over time."""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from meta_agent_ros.diagnosis.finding import listed
from meta_agent_ros.diagnosis.names import resembles
from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.hardware.motion.messages import seconds_of
from meta_agent_ros.recordings.bag import field_value
from meta_agent_ros.recordings.series import Samples, Series
from meta_agent_ros.ros.client.session import wait_until
from meta_agent_ros.ros.message_types import message_class
from meta_agent_ros.ros.runtime import any_publisher, clock_of
from meta_agent_ros.tools import arrays

DISCOVERY = 5.0  # Fast DDS announces a node every 3 s
_BACKLOG = 1000
_FIRST_VALUE = 2.0
_GLANCE = 0.2
_SAME_CLOCK = 60.0  # seconds between a stamp and its arrival


class TopicReader:
    def __init__(self, node: Any) -> None:
        self._node = node

    def next_messages(
        self, topic: str, count: int, timeout: float, whole: bool = False
    ) -> list[Any]:
        """`whole` is for messages so large that best effort would lose most of them."""
        heard: list[Any] = []

        def take(message: Any) -> None:
            if len(heard) < count:
                heard.append(message)

        with self._listening(topic, take, count, whole):
            wait_until(lambda: len(heard) >= count, timeout)
        if not heard:
            raise RobotError(f"no message came on {topic} within {timeout:g} s")
        return heard

    def elements(self, signal: str) -> list[str]:
        if signal.endswith("]"):
            return [signal]
        (topic, field), heard = self._split(signal), list[Any]()
        with self._listening(topic, heard.append, arrays.LOOKS):
            if wait_until(lambda: heard, _FIRST_VALUE):
                wait_until(lambda: len(heard) >= arrays.LOOKS, _GLANCE)
        return arrays.in_messages(signal, field, map(_AsInBag, heard))

    def record(
        self, names: Sequence[str], seconds: float, cancelled: Callable[[], bool]
    ) -> list[Samples]:
        """Names are as in a bag."""
        with self._signals(names, clock_of(self._node)) as signals:
            wait_until(lambda: cancelled() or any(each.error for each in signals), seconds)
        return [Samples(*each.table(f"within {seconds:g} s").T) for each in signals]

    @contextmanager
    def recording(self, names: Sequence[str]) -> Iterator[Callable[[], list[Series]]]:
        """It begins once each signal has a value, so that a wrong name is refused beforehand."""

        def so_far() -> list[Series]:
            series = []
            for table in (each.table("at all") for each in signals):
                stamped = np.abs(table[:, 1] - table[:, 0]).max() < _SAME_CLOCK
                series.append(Series(table[:, int(stamped and table[:, 1].all())], table[:, 2]))
            return series

        with self._signals(names, clock_of(self._node)) as signals:
            wait_until(lambda: all(each.rows or each.error for each in signals), _FIRST_VALUE)
            for each in signals:
                if each.error:
                    each.table("")
            yield so_far

    @contextmanager
    def _signals(
        self, names: Sequence[str], clock: Callable[[], float]
    ) -> Iterator[list["_Signal"]]:
        signals = [_Signal(name, *self._split(name)) for name in names]

        def taker(topic: str) -> Callable[[Any], None]:
            def take(message: Any) -> None:
                shown, now = _AsInBag(message), clock()
                stamp = getattr(getattr(message, "header", None), "stamp", None)
                for each in signals:
                    if each.topic == topic:
                        each.take(shown, now, seconds_of(stamp) if stamp else 0.0)

            return take

        with ExitStack() as subscriptions:
            for topic in dict.fromkeys(each.topic for each in signals):
                subscriptions.enter_context(self._listening(topic, taker(topic), _BACKLOG))
            yield signals

    def _split(self, name: str) -> tuple[str, str]:
        """The topic may be relative to our namespace."""
        path = name if name[:1] == "/" else f"{self._node.get_namespace().rstrip('/')}/{name}"

        def fitting() -> list[str]:
            topics = (topic for topic, _ in self._node.get_topic_names_and_types())
            return [t for t in topics if re.match(rf"{re.escape(t)}([/.:]|$)", path)]

        if not wait_until(fitting, DISCOVERY):
            # Where the topic ends and the field begins is not known, so each place is tried.
            meant = [path[: end.start()] for end in re.finditer(r"(?<=.)[/.:]|$", path)]
            topics = (topic for topic, _ in self._node.get_topic_names_and_types())
            alike = listed(t for t in topics if any(resembles(t, each) for each in meant))
            raise InputError(f"no topic matches {name}; similar ones: {alike or 'none'}")
        topic = max(fitting(), key=len)
        return topic, path[len(topic) + 1 :]

    @contextmanager
    def _listening(
        self, topic: str, take: Callable[[Any], object], depth: int, whole: bool = False
    ) -> Iterator[None]:
        node, topic = self._node, self._node.resolve_topic_name(topic)
        if not wait_until(lambda: node.get_publishers_info_by_topic(topic), DISCOVERY):
            raise InputError(f"nothing publishes {topic}")
        publishers = node.get_publishers_info_by_topic(topic)
        offers, qos = [each.qos_profile for each in publishers], any_publisher(depth)
        if all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers):
            qos = QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        elif whole:
            qos = QoSProfile(depth=depth)
        if any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers):
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        kind = message_class(publishers[0].topic_type)
        subscription = node.create_subscription(kind, topic, take, qos)
        try:
            yield
        finally:
            node.destroy_subscription(subscription)


class _Signal:
    def __init__(self, name: str, topic: str, field: str) -> None:
        self.name, self.topic, self.field, self.error = name, topic, field, ""
        self.rows = array("d")  # time of arrival, stamp and value, in turn

    def take(self, message: "_AsInBag", now: float, stamp: float) -> None:
        try:
            if (value := field_value(message, self.field)) is not None:
                self.rows.extend((now, stamp, value))
        except InputError as error:
            self.error = str(error)

    def table(self, when: str) -> Any:
        if self.error:
            raise InputError(f"{self.topic}: {self.error}")
        if not self.rows:
            raise RobotError(f"no value came for {self.name} {when}")
        return np.array(self.rows[:]).reshape(-1, 3)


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
