"""The recorder process. It keeps the last seconds in memory, and outlives the guard to save them.

Each incident is written by a process of its own, so that no disk holds up the listening.
"""

import json
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Iterable
from queue import SimpleQueue
from typing import Any

from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import String
from std_srvs.srv import Trigger

from meta_agent_ros.diagnosis.alarms import ACTIVITY, DIAGNOSTICS, LOG, Alarms
from meta_agent_ros.errors import InputError
from meta_agent_ros.recordings.heard import Heard
from meta_agent_ros.recordings.incident import NOTES_TOPIC, Capture, Incident, Note, Source
from meta_agent_ros.recordings.ring import Ring
from meta_agent_ros.ros.client.session import UNDISCOVERED_NODE
from meta_agent_ros.ros.guard.child import Parent
from meta_agent_ros.ros.guard.child_setup import Setup
from meta_agent_ros.ros.guard.messages import Ping
from meta_agent_ros.ros.guard.overview import Overview
from meta_agent_ros.ros.guard.recorded_topics import recorded_topics
from meta_agent_ros.ros.guard.recorder_link import STALL, Configure
from meta_agent_ros.ros.introspection.definitions import bag_definition
from meta_agent_ros.ros.introspection.senders import Sequence
from meta_agent_ros.ros.introspection.taps import POLL_PERIOD, Tap, listening_node, node_of
from meta_agent_ros.ros.runtime import spinning

BEFORE, AFTER = 30.0, 3.0  # seconds round an incident
_TRIGGERS = "stop", "death", "abort", "hardware", "request"
_MAX_BYTES = 40 * 2**20  # compressed
_LOOK_PERIOD = 0.1
_MOST_SAVERS = 4
_NICENESS = 5
_STRING = "std_msgs/msg/String"


class Recorder:
    def __init__(self, node: Any, listener: Any, setup: Setup) -> None:
        self.notes: SimpleQueue[Note] = SimpleQueue()  # from any thread
        self.settings = Configure("", 0)
        self.troubles: dict[str, str] = {}
        self.latest: dict[str, Heard] = {}  # of each topic
        self._node, self._setup = node, setup
        names, self._outlets = recorded_topics(setup.profile, node.resolve_topic_name)
        self.taps = {name: Tap(listener, name) for name in (*names, *self._outlets)}
        self._own = f"{node.get_namespace().rstrip('/')}/{setup.guard_name}"
        self._ring, self._alarms = Ring(BEFORE + AFTER, _MAX_BYTES), Alarms(node.get_namespace())
        self._sources: dict[Sequence, tuple[int, str, str]] = {}
        self._definitions, self._source_count = {_STRING: bag_definition(_STRING)}, 0
        self._pending: tuple[Note, float] | None = None  # and when it is due
        self._noted: dict[str, float] = {}
        self._savers: list[subprocess.Popen[bytes]] = []
        self._polled_at, self._looked_at = time.monotonic(), 0.0
        node.create_service(Trigger, "guard/save_incident", self._request)

    @property
    def is_capturing(self) -> bool:
        return bool(self._pending) or not self.notes.empty()

    def poll(self) -> None:
        before, now = self._polled_at, time.monotonic()
        if (late := now - before - POLL_PERIOD) > 2 * STALL:
            self.notes.put(Note("stall", "recorder", time.time() - late, late))
        if now - self._looked_at > _LOOK_PERIOD:
            self._looked_at = now
            self._look()
        for tap in self.taps.values():
            self._take(tap)
        while not self.notes.empty():
            self._note(self.notes.get(), now)
        self._ring.advance(now)
        if self._pending and now > self._pending[1]:
            self.save()
        self._polled_at = now

    def save(self) -> None:
        if not self._pending:
            return None
        (note, _), self._pending = self._pending, None
        if len(self._savers) >= _MOST_SAVERS:
            return self._report("the disk has not yet taken the last ones")
        sources = {n: Source(topic, kind, s.name) for s, (n, topic, kind) in self._sources.items()}
        sources[0] = Source(self._node.resolve_topic_name(NOTES_TOPIC), _STRING, "")
        ring = self._ring.snapshot(time.monotonic())
        capture = Capture(self._incident(note), ring, sources, self._definitions, *self.settings)
        try:
            with os.fdopen(os.memfd_create("incident"), "w+b") as memory:
                pickle.dump(capture, memory)
                memory.seek(0)
                command = [sys.executable, "-m", "meta_agent_ros.incidents.saving"]
                self._savers.append(
                    subprocess.Popen(
                        command, stdin=memory, stdout=subprocess.PIPE, start_new_session=True
                    )
                )
        except OSError as error:
            self._report(str(error))

    def _incident(self, note: Note) -> Incident:
        profile, what = self._setup.profile, (note.kind, note.subject, note.time)
        robot = self._node.get_namespace(), profile.name, profile.hash
        return Incident(*what, *robot, profile.model_dump_json())

    def _request(self, request: Any, response: Any) -> Any:
        pending, note = self._pending, Note("request", "it was asked for", time.time())
        self.notes.put(note)
        response.success = True
        response.message = self._incident(pending[0] if pending else note).id
        return response

    def _take(self, tap: Tap) -> None:
        for sender, heard, sent, raw in (taken := list(tap.take())):
            if sender not in self._sources:
                self._source_count += 1
                self._sources[sender] = self._source_count, tap.topic, tap.type
            self._ring.add((self._sources[sender][0], heard, sent or heard, raw))
            if tap.type in (LOG, DIAGNOSTICS, ACTIVITY):
                for alarm in self._alarms.take(tap.type, deserialize_message(raw, tap.kind)):
                    self.notes.put(Note(alarm.trigger, alarm.text, heard / 1e9))
        for sender, heard, _, raw in taken[-1:]:
            self.latest[tap.topic] = Heard(tap.topic, tap.type, heard / 1e9, raw, sender.name)

    def _note(self, note: Note, now: float) -> None:
        raw, at = serialize_message(String(data=json.dumps(note._asdict()))), time.time_ns()
        self._ring.add((0, at, at, raw))
        if note.kind in _TRIGGERS:  # one that soon follows another joins its incident
            first, due = self._pending or (note, now + AFTER)
            self._pending = (
                first,
                min(max(due, now + 1), now + 2 * AFTER - time.time() + first.time),
            )

    def _look(self) -> None:
        """A topic is listened to only while it is published.

        Otherwise a sender that waits for a subscriber could take the recorder for the guard.
        """
        for topic, tap in self.taps.items():
            tap.look()
            names = set(tap.senders.publishers.values())
            if self._outsiders(self._outlets[topic], names) if topic in self._outlets else names:
                self._open(tap)
            else:
                self._take(tap)
                tap.close()
        for name, controller in self._setup.profile.controllers.items():
            feedback = f"{controller.node_name or 'none'}/follow_joint_trajectory/_action/feedback"
            if self._node.count_subscribers(topic := self._node.resolve_topic_name(feedback)):
                self._outsiders(
                    name, map(node_of, self._node.get_subscriptions_info_by_topic(topic))
                )
        oldest = time.time() - 2 * (BEFORE + AFTER)
        if len(self._sources) > 1000:
            self._sources = {s: each for s, each in self._sources.items() if s.heard > oldest}
        for saver in [each for each in self._savers if each.poll() is not None]:
            self._savers.remove(saver)
            said = saver.communicate()[0].decode(errors="replace").strip()
            if saver.returncode:
                self._report(said or f"its process ended with code {saver.returncode}")
            else:
                self.troubles.pop("", None)
                self._node.get_logger().info(said)

    def _outsiders(self, controller: str, nodes: Iterable[str]) -> list[str]:
        """Those that could command it around the guard. Each is noted every few seconds."""
        ours, now = (self._own, f"{self._own}_sender", f"{self._own}_backup"), time.time()
        others = [name for name in nodes if name not in ours and UNDISCOVERED_NODE not in name]
        self._noted = {key: at for key, at in self._noted.items() if now - at < BEFORE / 3}
        for subject in {f"{controller} {name}" for name in others} - self._noted.keys():
            self._noted[subject] = now
            self.notes.put(Note("outsider", subject, now))
        return others

    def _open(self, tap: Tap) -> None:
        kind = tap.offers[0].topic_type
        try:
            if kind not in self._definitions and tap.topic not in self.troubles:
                self._definitions[kind] = bag_definition(kind)
            if kind in self._definitions:
                tap.open(kind)
        except (InputError, RuntimeError) as error:
            self.troubles[tap.topic] = f"{tap.topic} is not recorded: {error}"

    def _report(self, cause: str) -> None:
        self.troubles[""] = f"the last incident was not saved in full: {cause}"


def main() -> None:
    os.nice(_NICENESS)
    parent = Parent()
    with parent.node("recorder", use_sim_time=False) as node, listening_node(node) as listener:
        recorder = Recorder(node, listener, parent.setup)

        Overview(node, parent.setup.profile, recorder.latest)

        def configure(*settings: Any) -> None:
            recorder.settings = Configure(*settings)

        handlers: dict[type, Any] = {Ping: lambda: tuple(recorder.troubles.values())}
        handlers |= {Configure: configure, Note: lambda *note: recorder.notes.put(Note(*note))}
        parent.serve(handlers)
        with spinning(node):
            while not parent.has_ended.wait(POLL_PERIOD):
                recorder.poll()
            if parent.has_died and recorder.settings.max_bytes:
                recorder.notes.put(Note("death", "the guard's process ended", time.time()))
            recorder.poll()
            while parent.has_died and recorder.is_capturing:
                time.sleep(POLL_PERIOD)
                recorder.poll()
            recorder.save()


if __name__ == "__main__":
    main()
