"""What was heard over a stretch of time: on a live graph, in a bag or round an incident."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from meta_agent_ros.diagnosis.finding import listed
from meta_agent_ros.diagnosis.streams import YEAR_2001, Stream
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.messages import seconds_of
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.joint import with_prefix
from meta_agent_ros.recordings.heard import Heard
from meta_agent_ros.recordings.incident import (
    NOTES_TOPIC,
    Incident,
    Note,
    incident_messages,
    read_incident,
)

CLOCK = "/clock"
JOINT_STATES, ODOMETRY = "sensor_msgs/msg/JointState", "nav_msgs/msg/Odometry"
REPORTS = {"control_msgs/msg/JointTrajectoryControllerState", "meta_agent_ros/msg/ControllerState"}
HEAVY = {f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "PointCloud2")}
SENSORS = {f"sensor_msgs/msg/{name}" for name in ("Imu", "LaserScan", "Range", "NavSatFix")}
SENSORS |= {ODOMETRY, "geometry_msgs/msg/WrenchStamped"}


@dataclass
class Baseline:
    """The best that each topic has done in earlier windows."""

    rates: dict[str, float] = field(default_factory=dict)
    ages: dict[str, float] = field(default_factory=dict)


@dataclass
class Window:
    messages: Iterable[Heard]  # unpacked, in the order of their arrival
    start: float
    end: float
    profile: HardwareProfile | None = None
    namespace: str = "/"  # of the profile's robot
    baseline: Baseline = field(default_factory=Baseline)
    publishers: dict[str, list[str]] = field(default_factory=dict)  # where the graph is known
    max_efforts: dict[str, float | None] = field(default_factory=dict)  # where there is no profile
    unchecked: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        topics = defaultdict(list)
        for each in self.messages:
            topics[each.topic].append(each)
        self.topics: dict[str, list[Heard]] = dict(topics)
        self._streams: dict[str, Stream] = {}

    def resolve(self, name: str) -> str:
        return name if name.startswith("/") else f"{self.namespace.rstrip('/')}/{name}"

    def on(self, name: str) -> list[Heard]:
        return self.topics.get(self.resolve(name), [])

    def of_type(self, *types: str) -> Iterator[Heard]:
        for heard in self.topics.values():
            yield from heard if heard[0].type in types else ()

    def senders(self, topic: str) -> list[str]:
        heard = list({each.sender for each in self.on(topic)} - {""})
        return sorted(heard or self.publishers.get(topic, []))

    @cached_property
    def notes(self) -> list[Note]:
        return [Note(**json.loads(each.message.data)) for each in self.on(NOTES_TOPIC)]

    @cached_property
    def timeouts(self) -> dict[str, float]:
        return input_timeouts(self.profile, self.resolve) if self.profile else {}

    @cached_property
    def own_joint_topics(self) -> list[str]:
        profile = self.profile
        return (
            [*map(self.resolve, profile.safety.joint_states)] if profile and profile.joints else []
        )

    def joint_names(self, topic: str, names: Iterable[str]) -> list[str]:
        """The profile's, for those of the robot whose joint states are on this topic."""
        if not self.profile:
            return list(names)
        prefixes = {self.resolve(t): own for t, own in self.profile.safety.joint_prefixes.items()}
        return with_prefix(names, prefixes.get(topic, ""), self.profile.joints)

    @cached_property
    def joint_topics(self) -> list[str]:
        return [
            name
            for name, heard in self.topics.items()
            if heard[0].type == JOINT_STATES
            and (name in self.own_joint_topics or name.endswith("/joint_states"))
        ]

    @cached_property
    def clock(self) -> tuple[Array, Array]:
        """When /clock was heard, and what it said."""
        ticks = self.on(CLOCK)
        said = [seconds_of(each.message.clock) for each in ticks]
        return np.array([each.time for each in ticks]), np.array(said)

    def stream(self, topic: str) -> Stream:
        if topic not in self._streams:
            heard, publisher = self.topics[topic], listed(self.senders(topic)) or "its publisher"
            times, stamps = np.array([each.time for each in heard]), np.zeros(len(heard))
            if hasattr(heard[0].message, "header"):
                stamps = np.array([seconds_of(each.message.header.stamp) for each in heard])
            self._streams[topic] = Stream(topic, publisher, times, stamps, self.end)
        return self._streams[topic]

    def sent(self, topic: str) -> Array:
        """When each message left its sender, or else when it came."""
        sent, heard = np.array([each.sent for each in self.topics[topic]]), self.stream(topic).heard
        return sent if np.all(sent > 0) else heard

    def robot_time(self, wall: Array) -> Array:
        """By /clock, if there is one."""
        return np.interp(wall, *self.clock) if len(self.clock[0]) else wall

    def ages(self, topic: str) -> Array:
        """How old each message was on arrival. NaN if it has no stamp, or one on another clock."""
        stream, (ticked, said) = self.stream(topic), self.clock
        now = stream.heard.copy()
        for note in self.notes:
            if (note.kind, note.subject) == ("stall", "recorder"):  # then it was we who were late
                held = (now > note.time) & (now < note.time + note.seconds + 0.1)
                now[held] = self.sent(topic)[held]
        now = np.interp(now, ticked, said, np.nan, np.nan) if len(ticked) else now
        comparable = (stream.stamps > 0) & ((stream.stamps > YEAR_2001) == (now > YEAR_2001))
        return np.where(comparable, now - stream.stamps, np.nan)


def recorded_window(path: Path) -> tuple[Incident, Window]:
    incident, heard = read_incident(path), list(incident_messages(path))
    try:
        profile = HardwareProfile.model_validate_json(incident.profile_json)
    except ValidationError as error:
        raise InputError(f"{path}: its profile cannot be read: {error}") from None
    if not heard:
        raise InputError(f"{path}: it holds no messages")
    return incident, Window(heard, heard[0].time, heard[-1].time, profile, incident.namespace)


def input_timeouts(profile: HardwareProfile, resolve: Callable[[str], str]) -> dict[str, float]:
    """The topics that the guard needs, each with the silence that it allows."""
    safety = profile.safety
    topics = dict.fromkeys(safety.joint_states if profile.joints else (), safety.state_timeout)
    topics |= {each.topic: each.timeout for each in profile.sensors.values()}
    topics |= {each.topic: each.timeout for each in profile.scanners}
    return {resolve(name): timeout for name, timeout in topics.items()}


def stretches(mask: Any) -> list[tuple[int, int]]:
    """The first and last index of each run of true values."""
    edges = np.flatnonzero(np.diff(np.concatenate([[0], mask, [0]])))
    return list(zip(edges[::2].tolist(), (edges[1::2] - 1).tolist(), strict=True))
