"""The guard's side of its checker: it gives it snapshots, and sends what it has accepted."""

import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from meta_agent_ros.callbacks import ignore
from meta_agent_ros.guard import inputs
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.gains.leases import Reply
from meta_agent_ros.guard.run import Run
from meta_agent_ros.hardware.motion.grip import GripGoal
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.ros.guard import messages
from meta_agent_ros.ros.guard.child import Child
from meta_agent_ros.ros.guard.outputs import RosOutputs
from meta_agent_ros.ros.guard.reports import Reports
from meta_agent_ros.ros.guard.rpc import Message
from meta_agent_ros.validation.hooks import Action
from meta_agent_ros.validation.verdict import ACCEPTED, Finding, RejectionError, Verdict

_MAX_AWAITING_HOOKS = 50  # commands of one stream
_HALTS_KEPT = 1000
_NO_SCENE = (
    "no planning scene has come from {} and {}: start move_group, or take"
    " collision.planning_scene out of the profile"
)


class CheckerServer:
    """Every method does bounded work, on the spinning thread."""

    def __init__(
        self, guard: Guard, reports: Reports, checker: Child, outputs: RosOutputs | None
    ) -> None:
        self._guard, self._reports, self._checker, self._outputs = guard, reports, checker, outputs
        self._hooked: set[str] = set()  # stream, gains, review: where there are hooks to ask
        self._runs: dict[int, Run] = {}  # by the checker's tickets
        self._halts: deque[tuple[float, str, str, tuple[str, ...]]] = deque(maxlen=_HALTS_KEPT)
        self._awaiting_hooks = Counter[str]()
        self._wanted_gains: dict[tuple[str, str], Gains] = {}
        checker.on_ready = self._open
        checker.handlers |= {
            messages.ReadClock: guard.clock,
            messages.TakeSnapshot: guard.snapshot,
            messages.Commit: self._commit,
            messages.SendGrip: self._grip,
            messages.Cancel: self._cancel,
            messages.InstallRoom: guard.install_room,
            messages.Halt: guard.halt,
            messages.Announce: self._announce,
            messages.ValidateStream: guard.validate_stream,
            messages.ValidateGains: guard.validate_gains,
        }
        self._await_scene()
        guard.supervisor.review = self._review
        guard.supervisor.on_halt = self._note_halt

    def report_progress(self) -> None:
        for ticket, run in list(self._runs.items()):
            self._tell_progress(ticket, run)

    def take_streamed(self, controller: str, message: Any, exact: bool = False) -> None:
        if "stream" not in self._hooked:
            self._stream(controller, message, exact, ACCEPTED)
            return
        try:
            self._ask_stream_hooks(controller, message, exact)
        except RejectionError as error:
            self._stream(controller, message, exact, error.verdict)

    def lease_gains(self, joint: str, gains: Gains, commander: str, reply: Reply) -> None:
        guard, key = self._guard, (joint, commander)
        if "gains" not in self._hooked or guard.validate_gains(joint, gains, commander).violations:
            guard.lease_gains(joint, gains, commander, reply)
            return

        def vetted(verdict: Verdict) -> None:
            if self._wanted_gains.get(key) is not gains:
                reply(_refusal("the lease was released or replaced while the hooks ran", "gains"))
                return
            del self._wanted_gains[key]
            if verdict.accepted:
                guard.lease_gains(joint, gains, commander, reply)
            else:
                reply(verdict)

        self._wanted_gains[key] = gains
        self._ask(vetted, messages.AskHooks("gains", joint, asdict(gains)))

    def release_gains(self, joint: str, commander: str, reply: Reply) -> None:
        self._wanted_gains.pop((joint, commander), None)
        self._guard.release_gains(joint, commander, reply)

    def _open(self, hooked: set[str]) -> None:
        self._hooked = hooked
        self._runs.clear()
        self._await_scene()
        self._guard.interlocks.pop(self._checker.role, None)
        self._checker.rpc.tell(messages.Open())

    def _await_scene(self) -> None:
        """A new checker knows nothing of it."""
        if (collision := self._guard.profile.collision) and (source := collision.planning_scene):
            self._guard.install_room(None, _NO_SCENE.format(source.topic, source.service))

    def _ask(self, take: Callable[[Verdict], object], question: Message) -> None:
        answer = self._checker.rpc.ask(question)
        answer.add_done_callback(lambda _: self._checker.schedule(partial(take, answer.result())))

    def _commit(
        self, ticket: int, run: Run, content: Array, commander: str, arrived_at: float
    ) -> bool:
        if halt := self._halt_since(arrived_at, run.controller, commander):
            raise RejectionError(*halt.findings)
        if self._outputs and run.outgoing:
            self._outputs.packed[run.outgoing.trajectory] = content
        if not self._guard.commit(run, commander):
            return False
        self._follow(ticket, run)
        return True

    def _grip(
        self, ticket: int, controller: str, goal: GripGoal, arrived_at: float
    ) -> tuple[Verdict]:
        """The verdict comes in a tuple, since a bare one means that the question failed."""
        if halt := self._halt_since(arrived_at, controller, ""):
            raise RejectionError(*halt.findings)
        self._follow(ticket, run := self._guard.grip(controller, goal))
        return (run.verdict,)

    def _follow(self, ticket: int, run: Run) -> None:
        self._runs[ticket] = run
        run.on_end = run.on_milestone = partial(self._tell_progress, ticket, run)
        self._tell_progress(ticket, run)

    def _note_halt(self, reason: str, commander: str, controllers: tuple[str, ...]) -> None:
        self._halts.append((time.monotonic(), reason, commander, controllers))

    def _halt_since(self, arrived_at: float, controller: str, commander: str) -> Verdict | None:
        """A halt also ends what was still being checked."""
        for at, reason, halted, controllers in reversed(self._halts):
            if at < arrived_at:
                break
            if controller in controllers or (commander and commander == halted):
                return _refusal(f"ended while it was checked: {reason}", "stop")
        return None

    def _tell_progress(self, ticket: int, run: Run) -> None:
        if run.outcome is not None:
            self._runs.pop(ticket, None)
            run.on_end = run.on_milestone = ignore
        progress = run.started, run.elapsed, run.under_way, run.outcome, run.feedback
        self._checker.rpc.tell(messages.Progress(ticket, *progress))

    def _cancel(self, ticket: int) -> None:
        if run := self._runs.get(ticket):
            self._guard.cancel(run)

    def _announce(self, controller: str, verdict: Verdict) -> float:
        self._reports.verdict(controller, verdict)
        return self._guard.clock()

    def _review(self, action: Action) -> None:
        if "review" in self._hooked:
            take = partial(self._guard.supervisor.take_review, action.name)
            self._ask(take, messages.Review(action.name, action.inputs, action.outputs))

    def _ask_stream_hooks(self, controller: str, message: Any, exact: bool) -> None:
        profile, arrived_at = self._guard.profile, time.monotonic()
        values = tuple(inputs.streamed_values(profile, message, controller))
        if self._awaiting_hooks[controller] >= _MAX_AWAITING_HOOKS:
            raise RejectionError(Finding("the hooks are slower than the stream", quantity="hook"))

        def vetted(verdict: Verdict) -> None:
            self._awaiting_hooks[controller] -= 1
            age, timeout = time.monotonic() - arrived_at, profile.safety.command_timeout
            if age > timeout:
                cause = "after the hooks"
                late = Finding(cause, quantity="command_age", value=age, limit=timeout, unit="s")
                verdict = Verdict((late,))
            self._stream(
                controller, message, exact, self._halt_since(arrived_at, controller, "") or verdict
            )

        self._awaiting_hooks[controller] += 1
        self._ask(vetted, messages.AskHooks("stream", controller, {"values": values}))

    def _stream(self, controller: str, message: Any, exact: bool, vetted: Verdict) -> None:
        verdict = inputs.take_streamed(self._guard, message, controller, vetted, exact)
        self._reports.stream_verdict(controller, verdict)


def _refusal(cause: str, quantity: str) -> Verdict:
    return Verdict((Finding(cause, quantity=quantity),))
