"""Reads rosbags (ROS 2 folders, .mcap and .db3 files, ROS 1 .bag files) without ROS."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meta_agent_ros.documents import parse_document, read_bytes
from meta_agent_ros.errors import InputError
from meta_agent_ros.recordings.joint_states import JointStateReader
from meta_agent_ros.recordings.series import Samples, Series, on_one_clock

SUFFIXES = (".mcap", ".db3", ".bag")
MAX_METADATA_BYTES = 4 * 2**20
_METADATA = "metadata.yaml"  # it stands for its folder
_NAME_LISTS = ("name", "joint_names", "dof_names")


class BagMessage(NamedTuple):
    topic: str
    type: str  # such as sensor_msgs/msg/JointState
    time: float  # at which it was recorded, in seconds
    message: Any  # fields are attributes, and arrays of numbers are numpy arrays


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.name == _METADATA or path.suffix.lower() in SUFFIXES


def list_topics(path: Path) -> dict[str, str]:
    """Each topic's message type."""
    with _opened(path) as reader:
        return {connection.topic: connection.msgtype for connection in reader.connections}


def read_messages(path: Path, topics: Iterable[str] | None = None) -> Iterator[BagMessage]:
    """Messages in the order recorded, one in memory at a time. A leading slash is optional."""
    with _opened(path) as reader:
        connections = reader.connections
        if topics is not None:
            wanted = {topic.strip("/") for topic in topics}
            if missing := wanted - {c.topic.strip("/") for c in connections}:
                raise _no_topic(path, min(missing), (c.topic for c in connections))
            connections = [c for c in connections if c.topic.strip("/") in wanted]
        unpackers: dict[Any, Any] = {}
        for each in connections:
            unpack = partial(reader.deserialize, typ=each.msgtype)
            is_states = reader.is2 and each.msgtype == "sensor_msgs/msg/JointState"
            unpackers[each.topic, each.msgtype] = JointStateReader(unpack) if is_states else unpack
        if connections:  # to the reader, none means all
            for source, nanoseconds, raw in reader.messages(connections):
                message = unpackers[source.topic, source.msgtype](raw)
                yield BagMessage(source.topic, source.msgtype, nanoseconds / 1e9, message)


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


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from rosbags import highlevel, typesys

    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.name == _METADATA:
        path = path.parent
    if (metadata := path / _METADATA).is_file():  # rosbags would read it with no limits
        parse_document(read_bytes(metadata, MAX_METADATA_BYTES), str(metadata))
    paths = [path]
    if path.is_dir() and not metadata.is_file():  # the recorder writes it last, if it ends well
        paths = sorted(file for file in path.iterdir() if file.suffix.lower() in SUFFIXES)
        if not paths:
            raise InputError(f"{path}: not a rosbag: it has no {_METADATA}, .mcap or .db3 file")
    try:
        # Bags from before Iron carry no message definitions.
        standard = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)
        with highlevel.AnyReader(paths, default_typestore=standard) as reader:
            if not all(isinstance(connection.topic, str) for connection in reader.connections):
                raise ValueError("a topic has no name")
            yield reader
    except InputError:
        raise
    except Exception as error:  # a damaged bag surfaces as any of its storage layers' errors
        remedy = "; if its recorder was killed, `mcap recover` mends it" * ("magic" in str(error))
        raise InputError(f"{path}: not a readable rosbag: {error}{remedy}") from error
