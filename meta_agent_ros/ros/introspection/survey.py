"""Checks the whole graph: listens to it for a few seconds, and applies every rule."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy

from meta_agent_ros.diagnosis.commands import is_stream_of_commands
from meta_agent_ros.diagnosis.control import control_findings
from meta_agent_ros.diagnosis.description import Description
from meta_agent_ros.diagnosis.finding import Diagnosis, Finding, listed, ranked
from meta_agent_ros.diagnosis.frames import FrameTree, frame_findings
from meta_agent_ros.diagnosis.rules import Examination, is_read
from meta_agent_ros.diagnosis.streams import SimulatedTime, clock_findings
from meta_agent_ros.diagnosis.window import (
    CLOCK,
    HEAVY,
    JOINT_STATES,
    REPORTS,
    SENSORS,
    Baseline,
    input_timeouts,
)
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.client.session import wait_until
from meta_agent_ros.ros.introspection.history import History
from meta_agent_ros.ros.introspection.listening import listen
from meta_agent_ros.ros.introspection.states import States, read_states
from meta_agent_ros.ros.introspection.wiring import Channel, Wiring
from meta_agent_ros.ros.introspection.wiring_faults import bypasses, wiring_findings

MAX_STREAMS = 64
_DISCOVERY = 10.0  # Fast DDS announces a node every 3 s, and an announcement can be missed
_STANDSTILL = 0.01  # seconds by which /clock advanced while we listened
_TF_HELPER = "transform_listener_impl"


@dataclass
class Survey:
    node: Any
    history: History
    profile: HardwareProfile | None
    description: Description | None
    baseline: Baseline  # of earlier surveys, to which this one adds

    def run(self, seconds: float, cancelled: Callable[[], object]) -> Diagnosis:
        resolve = self.node.resolve_topic_name
        self._inputs = input_timeouts(self.profile, resolve) if self.profile else {}
        timeout = self.history.began + _DISCOVERY - time.monotonic()
        wait_until(lambda: self._is_discovered() or cancelled(), timeout)
        wanted = self._wanted()
        heard = listen(self.node, dict(islice(wanted.items(), MAX_STREAMS)), seconds, cancelled)
        self._read_wiring()  # again, since the ends that were found last may have had no name yet
        urdf = self.description
        efforts = {name: urdf.max_effort(name) for name in urdf.joints} if urdf else {}
        self.window = window = replace(
            heard,
            profile=self.profile,
            namespace=self.node.get_namespace(),
            baseline=self.baseline,
            max_efforts=efforts,
        )
        if unheard := wanted.keys() - window.publishers.keys():
            window.unchecked.append(
                f"the messages of {listed(unheard)}, which were not listened to"
            )
        self._steady = [name for name in window.publishers if self._is_steady(name)]
        others = [name for name in self.wiring.nodes if not self.wiring.only_looks(name)]
        checked = f"{len(others)} nodes and {len(self._topics)} topics"
        checked += f", of which {len(window.publishers)} were listened to for {seconds:g} s"
        found = Diagnosis([*self._findings()], [], checked, window.unchecked, began=window.start)
        if not set(others) - {self.node.get_fully_qualified_name()}:
            cause = f"no other node was seen in ROS domain {self.node.context.get_domain_id()}"
            remedy = "check ROS_DOMAIN_ID, ROS_AUTOMATIC_DISCOVERY_RANGE and RMW_IMPLEMENTATION"
            found.findings.insert(0, Finding("nothing_seen", "graph", cause, remedy))
        if self.profile:
            self._add_setup(found, self.profile)
        return replace(found, findings=ranked(found.findings))

    def _read_wiring(self) -> None:
        self.wiring = Wiring(self.node)
        self._topics = self.wiring.topics

    def _is_discovered(self) -> bool:
        self._read_wiring()
        estop = self.profile and self.profile.safety.estop_topic
        has_estop = not estop or self._senders(self.node.resolve_topic_name(estop))
        return bool(has_estop) and not any(self._needs())

    def _findings(self) -> Iterator[Finding]:
        wiring, states = self.wiring, read_states(self.node, self.wiring)
        yield from wiring_findings(wiring)
        if self.profile:
            yield from bypasses(wiring, self.profile, self.node.resolve_topic_name)
        yield from states.findings()
        yield from self._controllers(states)
        yield from self._needs()
        yield from self._silences()
        yield from self._clocks()
        yield from self._frames()
        yield from Examination(self.window).findings

    def _add_setup(self, found: Diagnosis, profile: HardwareProfile) -> None:
        from meta_agent_ros.ros.introspection.doctor import (
            examine_setup,  # it needs our own messages
        )

        checks = list(examine_setup(self.node, self.window, self.wiring))
        found.passed = [check for check in checks if check.passed]
        failed = [
            Finding("setup", c.subject, c.finding, c.remedy, "error" if c.essential else "warning")
            for c in checks
            if not c.passed
        ]
        # The graph may add why a controller has failed, but that is no second error.
        nodes = {
            self.node.resolve_topic_name(controller.node_name)
            for name, controller in profile.controllers.items()
            if controller.node_name
            and any(f.subject == name and f.severity == "error" for f in failed)
        }
        own = (replace(f, severity="warning") if f.subject in nodes else f for f in found.findings)
        found.findings = [*own, *failed]

    def _wanted(self) -> dict[str, str]:
        """The topics to listen to, with their types; the robot's own come first."""
        wanted, guards = {}, self.wiring.guards
        for name, topic in self._topics.items():
            if len(kinds := {end.type for end in topic.providers}) != 1:
                continue
            (kind,), latched = kinds, DurabilityPolicy.TRANSIENT_LOCAL
            is_own = name in (CLOCK, *self._inputs) or name.endswith("/joint_states")
            is_sensor = kind in SENSORS | HEAVY
            # Listening can set a driver to work on a heavy topic that nobody wanted.
            is_idle = kind == JOINT_STATES or (kind in HEAVY and not topic.users)
            is_idle |= is_sensor and all(end.qos.durability == latched for end in topic.providers)
            # The guard would take a listener to its commands for their controller.
            is_idle |= is_stream_of_commands(name, kind) and all(
                end.node in guards for end in topic.providers
            )
            if is_own or (is_read(name, kind) and not is_idle):
                wanted[name] = (not (is_own or kind in REPORTS), is_sensor, kind)
        return {name: wanted[name][2] for name in sorted(wanted, key=wanted.__getitem__)}

    def _is_steady(self, name: str) -> bool:
        kinds = self._topics.get(name, Channel()).types
        return bool(kinds & {JOINT_STATES, *SENSORS, *HEAVY}) or self._is_report(name)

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
        for name in filter(self._is_report, self._steady):
            owner = name.rpartition("/")[0]
            if not self.window.on(name) and owner not in states.controller_nodes:
                cause = f"it sends nothing on {name}, as a controller does while it is inactive"
                yield Finding("controller_inactive", owner, cause, "activate it")

    def _is_report(self, topic: str) -> bool:
        return any(end.type in REPORTS for end in self._topics.get(topic, Channel()).providers)

    def _needs(self) -> Iterator[Finding]:
        """What the profile names, and nothing provides."""
        if not (profile := self.profile):
            return
        resolve, remedy = self.node.resolve_topic_name, "start its node, or correct the profile"
        for topic in self._inputs:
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

    def _silences(self) -> Iterator[Finding]:
        for name in self._steady:
            is_unheard = not (self._is_report(name) or self.window.on(name))
            if is_unheard and self._topics[name].users and self._senders(name):
                cause = f"{self._senders(name)} advertises it, and sent nothing while we listened"
                remedy = "see whether its device is connected and its node is active"
                yield Finding("topic_silent", name, cause, remedy, "warning")

    def _clocks(self) -> Iterator[Finding]:
        clock = self._topics.get(CLOCK, Channel())
        times = self.window.clock[1].tolist()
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
        for name in self._steady:
            if self.window.on(name) and (stream := self.window.stream(name)).stamps[-1]:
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
        for name in "/tf", *self._steady:
            for end in self._topics.get(name, Channel()).users:
                helper = _TF_HELPER in end.node or "UNKNOWN" in end.node
                if end.node not in following | self.wiring.guards and not helper:
                    cause = "it runs on wall time, but what it reads is on the simulator's /clock"
                    remedy = "give it use_sim_time:=true"
                    yield Finding("mixed_clocks", end.node, cause, remedy, "warning")

    def _frames(self) -> Iterator[Finding]:
        if not self.history.reads_transforms:
            if "/tf" in self._topics or "/tf_static" in self._topics:
                self.window.unchecked.append("TF: tf2_msgs is not installed")
            return
        frames = {
            name: heard[-1].message.header.frame_id[:200]
            for name, heard in self.window.topics.items()
            if heard[0].type in SENSORS | HEAVY
        }
        above = self.description.joint_above_links() if self.description else {}
        yield from frame_findings(FrameTree(self.history.transforms()), frames, above)
