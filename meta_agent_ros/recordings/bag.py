"""Reads rosbags (ROS 2 folders, .mcap and .db3 files, ROS 1 .bag files) without ROS."""

import heapq
import logging
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.recordings.joint_states import JointStateReader
from meta_agent_ros.recordings.series import Samples, Series, on_one_clock
from meta_agent_ros.recordings.storage import METADATA, SUFFIXES, opened, uncompressed, unpacker

_LOG = logging.getLogger(__name__)
_NAME_LISTS = ("name", "joint_names", "dof_names")


class BagMessage(NamedTuple):
    topic: str
    type: str  # such as sensor_msgs/msg/JointState
    time: float  # at which it was recorded, in seconds
    message: Any  # fields are attributes, and arrays of numbers are numpy arrays


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.name == METADATA or path.suffix.lower() in SUFFIXES


def list_topics(path: Path) -> dict[str, str]:
    """Each topic's message type."""
    with opened(path) as storage:
        return {connection.topic: connection.msgtype for connection in storage.connections}


def read_messages(
    path: Path,
    topics: Iterable[str] | None = None,
    warn: Callable[[str], object] = _LOG.warning,
    required: bool = True,
) -> Iterator[BagMessage]:
    """Messages in the order recorded, a few in memory at a time. A leading slash is optional.

    `warn` is told of all that is lost or left out. Named topics that are `required` must be
    readable.
    """
    required = required and topics is not None
    with opened(path) as storage, ExitStack() as cursors:
        known = {each.topic.strip("/"): each.topic for each in storage.connections}
        wanted = known.keys() if topics is None else {topic.strip("/") for topic in topics}
        if missing := wanted - known.keys():
            raise _no_topic(path, min(missing), known.values())
        unpackers: dict[tuple[str, str], Any] = {}
        for each in storage.connections:
            if each.topic.strip("/") in wanted and (each.topic, each.msgtype) not in unpackers:
                try:
                    unpackers[each.topic, each.msgtype] = _unpacker(each)
                except InputError as error:
                    if required:
                        raise InputError(f"{path}: {error}") from None
                    storage.notes.append(f"{error}; skipped")
        for note in dict.fromkeys(storage.notes):
            warn(f"{path}: {note}")
        parts, counts, unreadable = [], Counter[str](), set()
        for reader in storage.readers:
            own = [c for c in reader.connections if (c.topic, c.msgtype) in unpackers]
            if own:  # to a reader, none means all
                parts.append(cursors.enter_context(closing(reader.messages(own))))
        for source, nanoseconds, raw in heapq.merge(*parts, key=itemgetter(1)):
            counts[source.topic] += 1
            try:
                message = unpackers[source.topic, source.msgtype](raw)
            except ValueError as error:
                if required:
                    raise
                if source.topic not in unreadable:
                    warn(f"{path}: {error} Such messages are skipped")
                unreadable.add(source.topic)
                continue
            yield BagMessage(source.topic, source.msgtype, nanoseconds / 1e9, message)
        for topic in dict.fromkeys(topic for topic, _ in unpackers):
            if counts[topic] < (stated := storage.stated[topic]):
                warn(f"{path}: {topic} has {counts[topic]} of the {stated} messages in {METADATA}")


def _unpacker(connection: Any) -> Callable[[bytes], Any]:
    unpack = unpacker(connection)
    if not hasattr(connection.ext, "serialization_format"):  # ROS 1
        return unpack
    is_states = connection.msgtype == "sensor_msgs/msg/JointState"
    read = JointStateReader(unpack) if is_states else unpack
    return lambda raw: read(uncompressed(raw))


def read_series(path: Path, names: Sequence[str]) -> list[Series]:
    """A series for each name, which is a topic and a field: `/joint_states/position[elbow]`.

    Times are header stamps if every message has one. Otherwise they are all times of recording,
    because the two may be on different clocks.
    """
    signals = read_samples(path, names)
    is_stamped = on_one_clock(signals)
    return [Series(each.stamps if is_stamped else each.heard, each.values) for each in signals]


def read_samples(path: Path, names: Sequence[str]) -> list[Samples]:
    topics = list_topics(path)
    sources = [_split(path, name, topics) for name in names]
    columns = [array("d") for _ in names]  # time recorded, stamp and value, in turn
    for topic, _, time, message in read_messages(path, {topic for topic, _ in sources}):
        stamp = getattr(getattr(message, "header", None), "stamp", None)
        stamped = getattr(stamp, "sec", 0) + getattr(stamp, "nanosec", 0) / 1e9
        for (wanted, field), column in zip(sources, columns, strict=True):
            if wanted == topic:
                try:
                    value = field_value(message, field)
                except InputError as error:
                    raise InputError(f"{path}: {topic}: {error}") from None
                if value is not None:
                    column.extend((time, stamped, value))
    tables = [np.frombuffer(column).reshape(-1, 3) for column in columns]
    for name, table in zip(names, tables, strict=True):
        if not len(table):
            raise InputError(f"{path}: no message has a value for {name}")
    return [Samples(*table.T) for table in tables]


def field_value(message: Any, field: str) -> float | None:
    """The number at a path such as `twist.linear.x`, `data[0]` or `position[elbow]`.

    None if this message lacks that element, as when two publishers share a topic.
    """
    value = message
    for key, attribute in re.findall(r"\[([^\]]*)\]|([^./\[\]]+)", field):
        if attribute:
            fields = [f for f in getattr(value, "__dataclass_fields__", ()) if f[0] != "_"]
            if attribute not in fields:
                raise InputError(f"no field {attribute} in {field}; found {', '.join(fields)}")
            value = getattr(value, attribute)
            continue
        if not isinstance(value, list | np.ndarray):
            raise InputError(f"[{key}] in {field} follows a field that is not an array")
        named = (getattr(message, name, None) for name in _NAME_LISTS)
        labels = next((names for names in named if isinstance(names, list)), [])
        index = labels.index(key) if key in labels else int(key) if key.isdecimal() else len(value)
        if index >= len(value):
            return None
        value = value[index]
    if not isinstance(value, int | float | np.number | np.bool_):
        raise InputError(f"{field or 'the message'} is not a number; name a field or an element")
    return float(value)


def _split(path: Path, name: str, topics: Iterable[str]) -> tuple[str, str]:
    bare = name.lstrip("/")
    for topic in sorted(topics, key=len, reverse=True):
        prefix = topic.lstrip("/")
        if bare.startswith(prefix) and bare[len(prefix) :][:1] in ("", "/", ".", ":"):
            return topic, bare[len(prefix) + 1 :]
    raise _no_topic(path, name, topics)


def _no_topic(path: Path, name: str, topics: Iterable[str]) -> InputError:
    return InputError(f"{path}: no topic matches {name}; it has {', '.join(sorted(set(topics)))}")
