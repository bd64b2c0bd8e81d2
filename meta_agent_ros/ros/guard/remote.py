"""The guard as its checker sees it: commands are judged here, and sent from there."""

import itertools
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from rclpy.serialization import serialize_message

from meta_agent_ros.callbacks import ignore, never
from meta_agent_ros.guard.checks.collision import UnderWay
from meta_agent_ros.guard.judge import Judge
from meta_agent_ros.guard.pipeline import Pipeline, SnapshotRequest
from meta_agent_ros.guard.run import Run, refused
from meta_agent_ros.guard.trajectory.snapshot import StateSnapshot
from meta_agent_ros.guard.trajectory.splice import Splice
from meta_agent_ros.hardware.motion.grip import GripGoal
from meta_agent_ros.hardware.motion.outcome import CANCELLED, Outcome
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.ros.convert import trajectory_message, verdict_message
from meta_agent_ros.ros.guard import messages
from meta_agent_ros.ros.guard.rpc import Message, Rpc
from meta_agent_ros.validation.verdict import Finding, RejectionError, Verdict

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.space.pairs import Watched

MAX_WAITING = 32  # commands, for their turn to be judged
T = TypeVar("T")


class RemoteGuard(Pipeline):
    """Its judging methods wait, so they are called within `offload`."""

    def __init__(self, rpc: Rpc, judge: Judge, shadow: bool) -> None:
        super().__init__(judge, lambda: _time_in(rpc.ask(messages.ReadClock()).result()), shadow)
        self.draw: Callable[[Run], None] = ignore
        self._rpc = rpc
        self._clock_offset = 0.0  # the guard's clock, less the steady one
        self._worker = ThreadPoolExecutor(1, "judge")
        self._places = threading.Semaphore(MAX_WAITING)
        self._tickets = itertools.count()
        self._runs: dict[int, Run] = {}
        self._arrived_at = 0.0
        self._is_withdrawn: Callable[[], bool] = never

    def offload(self, work: Callable[[], T], is_withdrawn: Callable[[], bool] = never) -> Future[T]:
        """For a command that has just arrived. Raises RejectionError if too many are waiting."""
        if not self._places.acquire(blocking=False):
            cause = f"{MAX_WAITING} commands are already waiting to be checked"
            raise RejectionError(Finding(cause, quantity="rate"))

        def attend(arrived_at: float) -> T:
            self._places.release()
            self._arrived_at, self._is_withdrawn = arrived_at, is_withdrawn
            return work()

        return self._worker.submit(attend, time.monotonic())

    def offer_room(self, room: "Watched | None", fault: str = "") -> None:
        """It takes its turn among the commands, so none is checked before it and sent after it."""
        if error := self._worker.submit(self.change_room, room, fault).exception():
            self._rpc.tell(messages.InstallRoom(None, f"the planning scene failed: {error!r}"))

    def install_room(self, room: "Watched | None", fault: str) -> list[UnderWay]:
        return list(self._ask(messages.InstallRoom(room, fault)))

    def halt(self, controller: str, verdict: Verdict) -> None:
        self._rpc.tell(messages.Halt(controller, verdict))

    def snapshot(self, request: SnapshotRequest) -> StateSnapshot:
        asked_at = time.monotonic()
        snapshot: StateSnapshot = self._ask(messages.TakeSnapshot(request))
        self._clock_offset = snapshot.time - asked_at
        return snapshot

    def on_judged(self, run: Run) -> None:
        self.draw(run)

    def commit(self, run: Run, commander: str) -> bool:
        """It is packed and serialized here, since that takes too long for the guard's process."""
        assert isinstance(run.start_state, Splice) and run.trajectory and run.curve
        if self._is_withdrawn():
            run.end(CANCELLED)
            return True
        now = time.monotonic() + self._clock_offset
        run.outgoing = run.start_state.pack(run.trajectory, run.curve, now)
        prefix = self.profile.controllers[run.controller].joint_prefix
        content = serialize_message(trajectory_message(run.outgoing.trajectory, prefix))
        ticket, sent = next(self._tickets), False
        self._runs[ticket] = run
        try:
            packed = np.frombuffer(content, np.uint8)
            sent = self._ask(messages.Commit(ticket, run, packed, commander, self._arrived_at))
        finally:
            if not sent:
                self._runs.pop(ticket, None)
        return bool(sent)

    def grip(self, controller: str, goal: GripGoal) -> Run:
        ticket, run = next(self._tickets), Run(Verdict(), controller)
        try:
            hooked = self.judge.ask_hooks("stream", controller, values=tuple(goal))
            if not hooked.accepted:
                raise RejectionError(*hooked.findings)
            self._runs[ticket] = run
            (run.verdict,) = self._ask(
                messages.SendGrip(ticket, controller, goal, self._arrived_at)
            )
        except Exception as error:
            self._runs.pop(ticket, None)
            return refused(error, controller)
        return run

    def cancel(self, run: Run) -> None:
        for ticket in [ticket for ticket, each in list(self._runs.items()) if each is run]:
            self._rpc.tell(messages.Cancel(ticket))

    def validate_stream(
        self, controller: str, values: Sequence[float], exact: bool = False
    ) -> Verdict:
        own: Verdict = self._rpc.ask(messages.ValidateStream(controller, values, exact)).result()
        if not own.accepted:
            return own
        hooked = self.judge.ask_hooks("stream", controller, values=tuple(values))
        return hooked if hooked.findings else own

    def validate_gains(self, joint: str, gains: Gains) -> Verdict:
        own: Verdict = self._rpc.ask(messages.ValidateGains(joint, gains)).result()
        return self.judge.ask_hooks("gains", joint, **asdict(gains)) if own.accepted else own

    def verdict(self, controller: str, verdict: Verdict) -> Any:
        """As `Reports.verdict`."""
        now = _time_in(self._rpc.ask(messages.Announce(controller, verdict)).result())
        return verdict_message(verdict, controller, now, self.shadow)

    def message(self, controller: str, verdict: Verdict) -> Any:
        return verdict_message(verdict, controller, self.clock(), self.shadow)

    def take_progress(
        self,
        ticket: int,
        started: float,
        elapsed: float,
        under_way: bool,
        outcome: Outcome | None,
        feedback: Any,
    ) -> None:
        if run := self._runs.get(ticket):
            run.started, run.elapsed, run.under_way = started, elapsed, under_way
            run.feedback = feedback
            if outcome is None:
                run.on_milestone()
            else:
                self._runs.pop(ticket).end(outcome)

    def end_runs(self, outcome: Outcome) -> None:
        for ticket in list(self._runs):
            self._runs.pop(ticket).end(outcome)

    def _ask(self, question: Message) -> Any:
        if isinstance(answer := self._rpc.ask(question).result(), Verdict):
            raise RejectionError(*answer.findings)
        return answer


def _time_in(answer: float | Verdict) -> float:
    """A guard that has gone has no clock, and a rejection still needs a stamp."""
    return 0.0 if isinstance(answer, Verdict) else answer
