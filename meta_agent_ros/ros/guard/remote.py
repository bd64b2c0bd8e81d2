"""The guard as its checker sees it: commands are judged here, and sent from there."""

import itertools
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, TypeVar

import numpy as np
from rclpy.serialization import serialize_message

from meta_agent_ros.callbacks import never
from meta_agent_ros.guard.channels.trajectory.brief import Brief
from meta_agent_ros.guard.channels.trajectory.run import Run, refused, unsent
from meta_agent_ros.guard.channels.trajectory.tolerances import Tolerances
from meta_agent_ros.guard.judge import MOVED_ON, Judge, require_a_move
from meta_agent_ros.hardware.motion.grip import GripGoal
from meta_agent_ros.hardware.motion.tool_goal import ToolGoal
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.ros.convert import trajectory_message, verdict_message
from meta_agent_ros.ros.guard.wire import Wire
from meta_agent_ros.validation.verdict import Finding, RejectionError, Verdict

MAX_WAITING = 32  # commands, for their turn to be judged
_TRIES = 3  # to join a motion under way, each allowing for how long the last check took
_LONGEST_ALLOWANCE = 10.0
T = TypeVar("T")


class RemoteGuard:
    """Its judging methods wait, so they are called within `offload`."""

    def __init__(self, wire: Wire, judge: Judge, shadow: bool) -> None:
        self._wire, self._judge, self._shadow = wire, judge, shadow
        self.on_judged: Callable[[Run], None] = lambda run: None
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

    def clock(self) -> float:
        return _time_in(self._wire.ask("now").result())

    def submit(
        self,
        trajectory: Trajectory,
        controller: str = "",
        *,
        delay: float = 0.0,
        hold_others: bool = False,
        commander: str = "",
        dry_run: bool = False,
        exact: bool = False,
        tolerances: Tolerances | None = None,
    ) -> Run:
        due = delay and self.clock() + delay

        def judge(brief: Brief) -> Run:
            left = due and due - brief.time
            run = self._judge.trajectory(brief, trajectory, left, hold_others, exact=exact)
            run.tolerances = tolerances
            return run

        sender = None if dry_run else commander
        return self._attempt(judge, trajectory.joints, controller, sender, len(trajectory.times))

    def move(self, targets: Mapping[str, float], speed: float, commander: str = "") -> Run:
        try:
            require_a_move(targets, speed)
        except RejectionError as error:
            return refused(error)
        return self._attempt(
            lambda brief: self._judge.move(brief, targets, speed), tuple(targets), "", commander
        )

    def move_tool(self, goal: ToolGoal, speed: float, commander: str = "") -> Run:
        try:
            joints = self._judge.tool_joints(goal, speed)
        except RejectionError as error:
            return refused(error)
        return self._attempt(lambda b: self._judge.move_tool(b, goal, speed), joints, "", commander)

    def grip(self, controller: str, goal: GripGoal) -> Run:
        ticket, run = next(self._tickets), Run(Verdict(), controller)
        try:
            hooked = self._judge.ask_hooks("stream", controller, values=tuple(goal))
            if not hooked.accepted:
                raise RejectionError(*hooked.findings)
            self._runs[ticket] = run
            (run.verdict,) = self._ask("grip", ticket, controller, goal, self._arrived_at)
        except Exception as error:
            self._runs.pop(ticket, None)
            return refused(error, controller)
        return run

    def cancel(self, run: Run) -> None:
        for ticket in [ticket for ticket, each in list(self._runs.items()) if each is run]:
            self._wire.tell("cancel", ticket)

    def validate_stream(
        self, controller: str, values: Sequence[float], exact: bool = False
    ) -> Verdict:
        own: Verdict = self._wire.ask("validate_stream", controller, values, exact).result()
        if not own.accepted:
            return own
        hooked = self._judge.ask_hooks("stream", controller, values=tuple(values))
        return hooked if hooked.findings else own

    def validate_gains(self, joint: str, gains: Gains) -> Verdict:
        own: Verdict = self._wire.ask("validate_gains", joint, gains).result()
        return self._judge.ask_hooks("gains", joint, **asdict(gains)) if own.accepted else own

    def verdict(self, controller: str, verdict: Verdict) -> Any:
        """As `Reports.verdict`."""
        now = _time_in(self._wire.ask("verdict", controller, verdict).result())
        return verdict_message(verdict, controller, now, self._shadow)

    def message(self, controller: str, verdict: Verdict) -> Any:
        return verdict_message(verdict, controller, self.clock(), self._shadow)

    def take_progress(
        self,
        ticket: int,
        started: float,
        elapsed: float,
        under_way: bool,
        outcome: str | None,
        feedback: Any,
    ) -> None:
        if run := self._runs.get(ticket):
            run.started, run.elapsed, run.under_way = started, elapsed, under_way
            run.feedback = feedback
            if outcome is None:
                run.on_milestone()
            else:
                self._runs.pop(ticket).end(outcome)

    def end_runs(self, outcome: str) -> None:
        for ticket in list(self._runs):
            self._runs.pop(ticket).end(outcome)

    def _attempt(
        self,
        judge: Callable[[Brief], Run],
        joints: tuple[str, ...],
        controller: str,
        commander: str | None,
        points: int | None = None,
    ) -> Run:
        allowance = 0.0
        try:
            for _ in range(_TRIES):
                began = time.monotonic()
                brief = self._ask("brief", joints, controller, commander, points, allowance)
                self.on_judged(run := judge(brief))
                if not run.verdict.accepted:
                    run.end(run.verdict.message)
                elif commander is None or self._shadow:
                    run.end(unsent(self._shadow))
                elif self._is_withdrawn():
                    run.end("cancelled")
                elif not self._dispatch(run, commander, brief.time + time.monotonic() - began):
                    allowance = min(1.5 * (time.monotonic() - began), _LONGEST_ALLOWANCE)
                    continue
                return run
            raise RejectionError(MOVED_ON)
        except Exception as error:
            return refused(error, controller)

    def _dispatch(self, run: Run, commander: str, now: float) -> bool:
        assert run.departure and run.trajectory and run.curve
        run.parcel = run.departure.pack(run.trajectory, run.curve, now)
        content = serialize_message(trajectory_message(run.parcel.trajectory))
        ticket, sent = next(self._tickets), False
        self._runs[ticket] = run
        try:
            packed = np.frombuffer(content, np.uint8)
            sent = self._ask("dispatch", ticket, run, packed, commander, self._arrived_at)
        finally:
            if not sent:
                self._runs.pop(ticket, None)
        return bool(sent)

    def _ask(self, name: str, *arguments: Any) -> Any:
        if isinstance(answer := self._wire.ask(name, *arguments).result(), Verdict):
            raise RejectionError(*answer.findings)
        return answer


def _time_in(answer: float | Verdict) -> float:
    """A guard that has gone has no clock, and a rejection still needs a stamp."""
    return 0.0 if isinstance(answer, Verdict) else answer
