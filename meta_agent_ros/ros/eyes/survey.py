"""Checks the whole graph: listens to it for a few seconds, and applies every rule."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy
from scipy.interpolate import PchipInterpolator

from meta_agent_ros.diagnosis.control import control_findings
from meta_agent_ros.diagnosis.description import Description
from meta_agent_ros.diagnosis.finding import Finding, listed
from meta_agent_ros.diagnosis.frames import FrameTree, frame_findings
from meta_agent_ros.diagnosis.joints import JointMotion, Limits, joint_findings
from meta_agent_ros.diagnosis.streams import SimulatedTime, clock_findings, rate_findings
from meta_agent_ros.hardware.motion.messages import seconds_of
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.eyes.history import History
from meta_agent_ros.ros.eyes.listening import HEAVY, Tap, listen
from meta_agent_ros.ros.eyes.states import REPORTS, States, read_states
from meta_agent_ros.ros.eyes.wiring import Channel, Wiring
from meta_agent_ros.ros.eyes.wiring_faults import bypasses, wiring_findings

MAX_STREAMS = 64
CLOCK = "/clock"
_JOINT_STATES = "sensor_msgs/msg/JointState"
_SENSORS = {f"sensor_msgs/msg/{name}" for name in ("Imu", "LaserScan", "Range", "NavSatFix")}
_SENSORS |= {"nav_msgs/msg/Odometry", "geometry_msgs/msg/WrenchStamped"}
_STANDSTILL = 0.01  # seconds by which /clock advanced while we listened
_TF_HELPER = "transform_listener_impl"


@dataclass
class Survey:
    node: Any
    history: History
    profile: HardwareProfile | None
    description: Description | None
    best_rates: dict[str, float]  # of earlier surveys, to which this one adds
    unchecked: list[str] = field(default_factory=list)
    taps: dict[str, Tap] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._read_wiring()

    def _read_wiring(self) -> None:
        self.wiring = Wiring(self.node)
        self._topics = self.wiring.topics

    def run(self, seconds: float, cancelled: Callable[[], object]) -> Iterator[Finding]:
        self.taps = listen(self.node, dict(islice(self._wanted(), MAX_STREAMS)), seconds, cancelled)
        # Again, since the ends that were found last may have had no node's name yet.
        self._read_wiring()
        if unheard := [name for name, _ in self._wanted() if name not in self.taps]:
            self.unchecked.append(f"the messages of {listed(unheard)}, which were not listened to")
        wiring, states = self.wiring, read_states(self.node, self.wiring)
        yield from wiring_findings(wiring)
        if self.profile:
            yield from bypasses(wiring, self.profile, self.node.resolve_topic_name)
        yield from states.findings()
        yield from self._controllers(states)
        yield from self._needs()
        yield from self._streams()
        yield from self._clocks()
        yield from self._frames()
        for topic in self._joint_topics():
            yield from self._joints(topic)

    def _wanted(self) -> list[tuple[str, str]]:
        """The topics to listen to, with their types; the robot's own come first."""
        wanted, joints = {}, self._joint_topics()
        for name, topic in self._topics.items():
            kinds = {end.type for end in topic.providers}
            latched = DurabilityPolicy.TRANSIENT_LOCAL
            flows = any(end.qos.durability != latched for end in topic.providers)
            # Listening can set a driver to work on a heavy topic that nobody wanted.
            sensed = kinds <= _SENSORS or (kinds <= HEAVY and topic.users)
            needed = name in (CLOCK, *joints) or kinds <= REPORTS
            if len(kinds) == 1 and (needed or (flows and sensed)):
                wanted[name] = (not needed, kinds.pop())
        return [(name, wanted[name][1]) for name in sorted(wanted, key=wanted.__getitem__)]

    def _profile_topics(self) -> list[str]:
        joints = self.profile.safety.joint_states if self.profile and self.profile.joints else ()
        return list(map(self.node.resolve_topic_name, joints))

    def _joint_topics(self) -> list[str]:
        own = self._profile_topics()
        return [
            name
            for name, topic in self._topics.items()
            if topic.providers and all(end.type == _JOINT_STATES for end in topic.providers)
            if name in own or name.endswith("/joint_states")
        ]

    def _senders(self, topic: str) -> str:
        return listed(end.node for end in self._topics.get(topic, Channel()).providers)

    def _controllers(self, states: States) -> Iterator[Finding]:
        ours = self.wiring.guards
        commanded: dict[str, set[str]] = defaultdict(set)
        for name, topic in self._topics.items():
            owner = name.rpartition("/")[0]
            if any(end.node == owner for end in topic.users):
                commanded[owner] |= {end.node for end in topic.providers} - ours - {owner}
        for action in self.wiring.actions.values():
            for server in action.providers:
                commanded[server.node] |= {end.node for end in action.users} - ours
        controllers = self.profile.controllers.values() if self.profile else ()
        guarded = {self.node.resolve_topic_name(c.node_name) for c in controllers if c.node_name}
        for manager in states.managers:
            yield from control_findings(manager, commanded, guarded)
        for name, tap in self.taps.items():
            owner = name.rpartition("/")[0]
            if self._is_report(name) and not tap.rows and owner not in states.controller_nodes:
                cause = f"it sends nothing on {name}, as a controller does while it is inactive"
                yield Finding("controller_inactive", owner, cause, "activate it")

    def _is_report(self, topic: str) -> bool:
        return any(end.type in REPORTS for end in self._topics.get(topic, Channel()).providers)

    def _needs(self) -> Iterator[Finding]:
        """What the profile names, and nothing provides."""
        if not (profile := self.profile):
            return
        resolve, remedy = self.node.resolve_topic_name, "start its node, or correct the profile"
        inputs = [*self._profile_topics(), *(resolve(s.topic) for s in profile.sensors.values())]
        inputs += [resolve(scanner.topic) for scanner in profile.scanners]
        for topic in inputs:
            if not self._senders(topic):
                cause = "the profile needs it, and nothing publishes it"
                yield Finding("topic_missing", topic, cause, remedy)
        for name, controller in profile.controllers.items():
            topic = resolve(controller.topic)
            takers = [*self._topics.get(topic, Channel()).users]
            takers += self.wiring.actions.get(topic, Channel()).providers
            if all(end.node in self.wiring.guards for end in takers):
                cause = f"nothing takes commands on {topic}: it is not loaded, or not configured"
                yield Finding("controller_missing", name, cause, remedy)

    def _streams(self) -> Iterator[Finding]:
        for name, tap in self.taps.items():
            topic = self._topics.get(name, Channel())
            if name == CLOCK or self._is_report(name) or not topic.providers:
                continue
            if not tap.rows and topic.users:
                cause = f"{self._senders(name)} advertises it, and sent nothing while we listened"
                remedy = "see whether its device is connected and its node is active"
                yield Finding("topic_silent", name, cause, remedy, "warning")
            elif len(tap.rows) < 3:
                self.unchecked.append(f"the rate of {name}: too few messages came")
            elif len(topic.providers) == 1:
                claims = [(self.best_rates.get(name, 0.0), "earlier it came at")]
                if (scan_time := getattr(tap.last(), "scan_time", 0)) > 0:
                    claims.append((1 / scan_time, "its scan_time says"))
                stream = tap.stream(self._senders(name), *max(claims))
                yield from rate_findings(stream)
                if np.ptp(stream.heard) > 1:
                    self.best_rates[name] = max(stream.rate, claims[0][0])

    def _clocks(self) -> Iterator[Finding]:
        clock = self._topics.get(CLOCK, Channel())
        tap = self.taps.get(CLOCK)
        times = [seconds_of(each.clock) for each in tap.messages()] if tap else []
        simulated = SimulatedTime(min(times), max(times)) if times else None
        followers = {end.node for end in clock.users}
        if len(clock.providers) > 1:
            cause = f"{self._senders(CLOCK)} all publish it, so time jumps between them"
            yield Finding("mixed_clocks", CLOCK, cause, "keep one simulator or bag player")
        elif followers and (not simulated or simulated.last - simulated.first < _STANDSTILL):
            state = "stands still" if clock.providers else "has no publisher"
            cause = f"{listed(followers)} has use_sim_time, but /clock {state}, so no timer fires"
            remedy = "start or unpause the simulator, or set use_sim_time to false"
            yield Finding("mixed_clocks", CLOCK, cause, remedy)
        for name, tap in self.taps.items():
            if tap.rows and (stream := tap.stream("")).stamps[-1]:
                freshest = int(np.abs(stream.heard - stream.stamps).argmin())
                moment = stream.stamps[freshest], stream.heard[freshest]
                yield from clock_findings(name, *moment, simulated)
        for each in self.history.transforms():
            if each.silence is not None and not each.is_stale and each.stamp:
                # Localisers date their transform up to a second or so ahead, and it is newer than
                # the last that we heard of /clock.
                now = time.time()
                allowance = min(max(each.stamp - (simulated.last if simulated else now), 0), 5)
                moment = each.stamp - allowance, now - each.silence
                yield from clock_findings(f"{each.parent} -> {each.child}", *moment, simulated)
        if simulated and abs(simulated.last - time.time()) > 60:
            yield from self._on_wall_time(followers | {end.node for end in clock.providers})

    def _on_wall_time(self, following: set[str]) -> Iterator[Finding]:
        for name in "/tf", *self.taps:
            for end in self._topics.get(name, Channel()).users:
                helper = _TF_HELPER in end.node or "UNKNOWN" in end.node
                if end.node not in following | self.wiring.guards and not helper:
                    cause = "it runs on wall time, but what it reads is on the simulator's /clock"
                    remedy = "give it use_sim_time:=true"
                    yield Finding("mixed_clocks", end.node, cause, remedy, "warning")

    def _frames(self) -> Iterator[Finding]:
        if not self.history.reads_transforms:
            if "/tf" in self._topics or "/tf_static" in self._topics:
                self.unchecked.append("TF: tf2_msgs is not installed")
            return
        joints = self._joint_topics()
        frames = {
            name: tap.frame
            for name, tap in self.taps.items()
            if name not in joints and not self._is_report(name)
        }
        above = self.description.joint_above_links() if self.description else {}
        yield from frame_findings(FrameTree(self.history.transforms()), frames, above)

    def _joints(self, topic: str) -> Iterator[Finding]:
        if not (tap := self.taps.get(topic)):
            return
        rows = defaultdict(list)
        for (heard, _), message in zip(tap.rows, tap.messages(), strict=False):
            moment, tables = seconds_of(message.header.stamp) or heard, _tables(message)
            for index, name in enumerate(message.name):
                rows[name].append((moment, *(table[index] for table in tables)))
        references, rivalled, motions = self._references(topic), [], []
        for name, samples in rows.items():
            times, position, velocity, effort = np.array(samples).T
            if len(self._topics[topic].providers) > 1 and _jumps_to_and_fro(position):
                rivalled.append(name)
                continue
            reference = _resampled(references.get(name, []), times)
            measured = times, position, velocity, effort
            motions.append(JointMotion(name, *measured, reference, self._limits(topic, name)))
        yield from joint_findings(*motions)
        if rivalled:
            cause = f"{self._senders(topic)} give different positions for {listed(rivalled)}"
            remedy = "stop the one that is not the robot's, such as a joint_state_publisher"
            yield Finding("rival_publishers", topic, cause, remedy)
        own = self._profile_topics()
        if self.profile and rows and own == [topic]:
            for name in sorted(self.profile.commanded_joints - rows.keys()):
                cause = f"it is not in {topic}, which names {listed(rows)}"
                yield Finding("joint_missing", name, cause, "correct its name or its broadcaster")

    def _references(self, topic: str) -> dict[str, list[tuple[float, float]]]:
        """From the trajectory controllers of the same robot."""
        found = defaultdict(list)
        alone, namespace = len(self._joint_topics()) == 1, topic.rpartition("/")[0]
        for name, tap in self.taps.items():
            if self._is_report(name) and (alone or name.rsplit("/", 2)[0] == namespace):
                for report in tap.messages():
                    pairs = zip(report.joint_names, report.reference.positions, strict=False)
                    for joint, position in pairs:
                        found[joint].append((seconds_of(report.header.stamp), position))
        return found

    def _limits(self, topic: str, name: str) -> Limits:
        if self.profile and topic in self._profile_topics() and name in self.profile.joints:
            return Limits.of(self.profile, name)
        return Limits(self.description.max_effort(name) if self.description else None)


def _resampled(samples: list[tuple[float, float]], times: Any) -> Any:
    """Smoothly, since the corners of straight lines would look like a vibration."""
    known = np.array(samples).reshape(-1, 2)
    known = known[np.isfinite(known).all(axis=1)]
    stamps, first = np.unique(known[:, 0], return_index=True)
    if len(stamps) < 2 or stamps[0] > times[-1] or stamps[-1] < times[0]:
        return times * np.nan
    return PchipInterpolator(stamps, known[first, 1])(np.clip(times, stamps[0], stamps[-1]))


def _tables(message: Any) -> list[Any]:
    unknown = [np.nan] * len(message.name)
    tables = message.position, message.velocity, message.effort
    return [table if len(table) == len(unknown) else unknown for table in tables]


def _jumps_to_and_fro(position: Any) -> bool:
    steps = np.diff(position)
    jumps = np.sign(steps[np.abs(steps) > 0.05])
    return len(jumps) >= 4 and bool((jumps[1:] != jumps[:-1]).all())
