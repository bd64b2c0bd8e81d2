"""What was said since this node started: the log, the diagnostics and the transforms."""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import Log
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.messages import seconds_of
from meta_agent_ros.recordings.heard import read_string
from meta_agent_ros.ros.message_types import message_class
from meta_agent_ros.ros.runtime import any_publisher

if TYPE_CHECKING:
    from meta_agent_ros.diagnosis.frames import Transform

LOG_LEVELS = {"debug": 10, "info": 20, "warn": 30, "error": 40, "fatal": 50}
DIAGNOSTIC_LEVELS = "ok", "warn", "error", "stale"
KEPT = 2000  # distinct lines of each level, statuses, and messages of transforms
MAX_TEXT = 500
_SILENT_AFTER = 5.0  # seconds, as diagnostic_aggregator has it


@dataclass
class _Line:
    first: float
    last: float = 0.0
    count: int = 0


@dataclass
class _Status:
    heard: float = 0.0
    message: Any = None
    changes: deque[tuple[float, str, str]] = field(default_factory=lambda: deque(maxlen=5))


class History:
    """The spinning thread writes; any other may read."""

    def __init__(self, node: Any) -> None:
        self.began = time.monotonic()
        self._lock = threading.Lock()
        # By level, so that chatter cannot push out an error.
        self._lines: dict[str, OrderedDict[tuple[str, str], _Line]] = {
            level: OrderedDict() for level in LOG_LEVELS
        }
        self._statuses: OrderedDict[tuple[str, str], _Status] = OrderedDict()
        self._transforms: OrderedDict[bytes, tuple[bytes, float | None]] = OrderedDict()
        kept = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(Log, "/rosout", self._take_log, kept)
        node.create_subscription(
            DiagnosticArray, "/diagnostics", self._take_diagnostics, any_publisher(100)
        )
        try:
            self._tf_type = message_class("tf2_msgs/msg/TFMessage")
        except InputError:
            self._tf_type = None
            return
        # As bytes: they are many, and few are ever asked for.
        for topic, take, qos in (
            ("/tf", lambda raw: self._take_transforms(raw, time.time()), any_publisher(100)),
            ("/tf_static", lambda raw: self._take_transforms(raw, None), kept),
        ):
            node.create_subscription(self._tf_type, topic, take, qos, raw=True)

    @property
    def reads_transforms(self) -> bool:
        return self._tf_type is not None

    def log(self, level: str, node: str = "", text: str = "") -> list[dict[str, Any]]:
        """Lines of this level or above, oldest first. One that repeats is listed once."""
        now, logger = time.monotonic(), node.strip("/").replace("/", ".")
        with self._lock:
            found = [
                (line.last, name, key, line.first, line.count)
                for name, lines in self._lines.items()
                for key, line in lines.items()
                if LOG_LEVELS[name] >= LOG_LEVELS[level]
                and logger in key[0]
                and text.lower() in key[1].lower()
            ]
        return [
            {"level": name, "node": key[0], "text": key[1], "seconds_ago": round(now - last, 1)}
            | ({"times": count, "first_seconds_ago": round(now - first, 1)} if count > 1 else {})
            for last, name, key, first, count in sorted(found)
        ]

    def diagnostics(self) -> list[dict[str, Any]]:
        """The last word of each status, whichever node sent it. The worst come first."""
        now = time.monotonic()
        with self._lock:
            found = [_shown(status, now) for status in self._statuses.values()]
        return sorted(found, key=lambda each: ("error", "stale", "warn", "ok").index(each["level"]))

    def transforms(self) -> Iterator["Transform"]:
        from meta_agent_ros.diagnosis.frames import Transform

        with self._lock:
            now, messages = time.time(), list(self._transforms.values())
        latest = {
            (each.header.frame_id.lstrip("/"), each.child_frame_id.lstrip("/")): (each, heard)
            for raw, heard in messages
            for each in deserialize_message(raw, self._tf_type).transforms
        }
        for (parent, child), (each, heard) in latest.items():
            place, turn = each.transform.translation, each.transform.rotation
            pose = (place.x, place.y, place.z), (turn.x, turn.y, turn.z, turn.w)
            silence = None if heard is None else now - heard
            yield Transform(parent, child, *pose, silence, seconds_of(each.header.stamp))

    def _take_log(self, message: Any) -> None:
        level = next((n for n, value in LOG_LEVELS.items() if message.level <= value), "fatal")
        key, now = (message.name[:MAX_TEXT], message.msg[:MAX_TEXT]), time.monotonic()
        with self._lock:
            line = self._lines[level].get(key) or _Line(now)
            line.last, line.count = now, line.count + 1
            _keep(self._lines[level], key, line)

    def _take_diagnostics(self, array: Any) -> None:
        now = time.monotonic()
        with self._lock:
            for message in array.status:
                status = self._statuses.get(key := (message.name, message.hardware_id)) or _Status()
                status.heard, status.message = now, message
                if not status.changes or status.changes[-1][1] != _level(message):
                    status.changes.append((now, _level(message), message.message[:MAX_TEXT]))
                _keep(self._statuses, key, status)

    def _take_transforms(self, raw: bytes, heard: float | None) -> None:
        """A message replaces the last that had as many transforms and the same first frames."""
        key = raw[4:8]
        if len(raw) > 20:
            parent, after = read_string(raw, 16)
            key += parent + b"\0" + read_string(raw, after)[0]
        with self._lock:
            _keep(self._transforms, key, (raw, heard))


def _keep(store: OrderedDict[Any, Any], key: Any, value: Any) -> None:
    store[key] = value
    store.move_to_end(key)
    if len(store) > KEPT:
        store.popitem(last=False)


def _level(message: Any) -> str:
    number = message.level[0]
    return DIAGNOSTIC_LEVELS[number] if number < len(DIAGNOSTIC_LEVELS) else "error"


def _shown(status: _Status, now: float) -> dict[str, Any]:
    message, silence = status.message, now - status.heard
    shown = {
        "name": message.name[:MAX_TEXT],
        "level": _level(message),
        "message": message.message[:MAX_TEXT],
        "hardware": message.hardware_id[:MAX_TEXT],
        "values": {each.key[:MAX_TEXT]: each.value[:MAX_TEXT] for each in message.values[:40]},
    }
    if silence > _SILENT_AFTER:
        shown |= {"level": "stale", "last_level": _level(message), "silent_s": round(silence, 1)}
    if len(status.changes) > 1:
        shown["changes"] = [f"{now - at:.0f} s ago {to}: {why}" for at, to, why in status.changes]
    return shown
