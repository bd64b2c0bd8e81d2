"""The guard's side of its recorder. It never waits for it, and runs on without it."""

import time
from typing import Any, NamedTuple

from meta_agent_ros.recordings.incident import Note
from meta_agent_ros.ros.guard.child import Child
from meta_agent_ros.ros.guard.child_setup import Setup
from meta_agent_ros.ros.runtime import declare
from meta_agent_ros.validation.verdict import Verdict

STALL = 0.05  # seconds for which a process must be held up, to be noted
_ABORTS = "controller", "arrival", "commander"  # quantities of the findings that end a motion


class Configure(NamedTuple):
    data_dir: str
    max_bytes: int


class RecorderLink:
    def __init__(self, node: Any, setup: Setup) -> None:
        wanted = declare(node, "recorder", True, "Keep the last 30 s, and save each incident.")
        folder = declare(node, "data_dir", "", "Where incidents go. Default: under ROS_HOME.")
        megabytes = declare(node, "incident_megabytes", 500, "Past this, the oldest are deleted.")
        self._settings = Configure(folder, megabytes * 2**20)
        self._logger, self._lost, self._ticked = node.get_logger(), "", 0.0
        self._child = Child(node, "recorder", setup) if wanted else None
        if self._child:
            self._child.on_ready, self._child.on_lost = self._begin, self._lose

    def troubles(self) -> list[str]:
        return [self._lost] if self._lost else list(self._child.news if self._child else ())

    def look(self) -> None:
        """Call on every tick."""
        before, self._ticked = self._ticked, time.monotonic()
        if self._child:
            self._child.look()
            if before and self._ticked - before > STALL:
                self.note_stall("guard", self._ticked - before)

    def note_stall(self, role: str, seconds: float) -> None:
        self.note("stall", role, seconds)

    def note_verdict(self, controller: str, verdict: Verdict) -> None:
        """One that the guard has come to by itself, rather than on a command."""
        for finding in verdict.violations:
            if finding.quantity == "stop" and not controller:
                self.note("stop", finding.message.removeprefix("stopped: "))
            elif finding.quantity in _ABORTS:
                self.note("abort", finding.message)

    def note(self, kind: str, subject: str, seconds: float = 0.0) -> None:
        if self._child and self._child.is_ready:
            self._child.rpc.tell(Note(kind, subject, time.time() - seconds, seconds))

    def end(self) -> None:
        if self._child:
            self._child.end()

    def _begin(self, _: object) -> None:
        assert self._child
        self._lost = ""
        self._child.rpc.tell(self._settings)

    def _lose(self, cause: str) -> None:
        self._lost = f"{cause}, so nothing is recorded until another has started"
        self._logger.warning(self._lost)
