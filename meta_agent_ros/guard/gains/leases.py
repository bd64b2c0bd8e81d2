"""Trial gains are a lease: unless it is committed in time, the last good gains go back."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.gains.ramp import STEP_TIME
from meta_agent_ros.guard.outputs import Outputs
from meta_agent_ros.hardware.control.terms import term_bounds, terms_of
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import GAIN_NAMES, Gains
from meta_agent_ros.validation.verdict import ACCEPTED, Finding, RejectionError, Verdict

RETRY_PERIOD = 1.0
ANSWER_TIMEOUT = 3.0

Reply = Callable[[Verdict], object]
Ramp = Callable[[str, Gains, Gains], list[Gains]]  # for a joint, the steps from old gains to new


@dataclass(eq=False)
class Lease:
    commander: str
    controller: str
    expires: float
    fallback: Gains | None = None  # None until read, and nothing is written before then
    busy_since: float | None = None  # a read or write is under way
    restoring: bool = False
    waiting: list[Reply] = field(default_factory=list)
    steps: list[Gains] = field(default_factory=list)  # the gains last written, and those to come
    write_next: Callable[[], None] | None = None

    def answer(self, verdict: Verdict) -> None:
        waiting, self.waiting = self.waiting, []
        for reply in waiting:
            reply(verdict)


def check_gains(profile: HardwareProfile, joint: str, gains: Gains) -> str:
    """The name of the joint's controller. Raises RejectionError if the gains are out of bounds."""
    try:
        controller = profile.tunable_controller(joint)
    except InputError as error:
        raise RejectionError(Finding(str(error), quantity="gains")) from error
    stated = profile.controllers[controller].gains[joint]
    bounds = {name: (getattr(stated, name).min, getattr(stated, name).max) for name in GAIN_NAMES}
    values = [(name, getattr(gains, name), bounds.get(name)) for name in GAIN_NAMES]
    values += [(name, value, term_bounds(stated).get(name)) for name, value in terms_of(gains)]
    findings = []
    for name, value, ends in values:
        if ends is None:
            cause = f"the profile gives no bounds for {name[:40]}, so it cannot be changed"
            findings.append(Finding(cause, joint=joint, quantity="gains"))
        elif not math.isfinite(value):
            findings.append(Finding(f"{name} is {value}", joint=joint, quantity=name))
        elif not ends[0] <= value <= ends[1]:
            limit = ends[value > ends[1]]
            findings.append(Finding(joint=joint, quantity=name, value=value, limit=limit))
    if findings:
        raise RejectionError(*findings)
    return controller


class Leases:
    def __init__(
        self, port: Outputs, duration: float, ramp: Ramp = lambda joint, old, new: [new]
    ) -> None:
        self.held: dict[str, Lease] = {}
        self._port = port
        self._reads: dict[Reply, tuple[str, float]] = {}
        self._duration = duration
        self._ramp = ramp

    def read(self, joint: str, now: float, reply: Callable[[Gains | Verdict], object]) -> None:
        """The gains in force, or a verdict that says why they cannot be read."""

        def done(answer: Gains | str) -> None:
            if self._reads.pop(reply, None):
                reply(_refused(joint, answer) if isinstance(answer, str) else answer)

        self._reads[reply] = joint, now
        try:
            self._port.read_gains(joint, done)
        except InputError as error:
            done(str(error))

    def grant(
        self, joint: str, controller: str, gains: Gains, commander: str, now: float, reply: Reply
    ) -> None:
        lease = self.held.setdefault(joint, Lease(commander, controller, now))
        if lease.busy_since is not None:
            raise RejectionError(
                Finding("a change of gains is under way", joint=joint, quantity="gains")
            )
        lease.expires, lease.busy_since = now + self._duration, now
        lease.waiting.append(reply)

        def written(refusal: str) -> None:
            if lease.restoring:
                return
            lease.busy_since = None
            lease.answer(_refused(joint, refusal) if refusal else ACCEPTED)
            if refusal:
                self.restore(joint, now)

        def read(present: Gains | str) -> None:
            if self.held.get(joint) is not lease:
                return
            if isinstance(present, str):
                self.held.pop(joint).answer(_refused(joint, present))
                return
            lease.fallback = present
            in_force = lease.steps[0] if lease.steps else present
            self._write(joint, lease, self._ramp(joint, in_force, gains), written)

        if lease.fallback is None:
            self._port.read_gains(joint, read)
        else:
            read(lease.fallback)

    def commit(self, joint: str, commander: str) -> Verdict:
        lease = self.held.get(joint)
        if not lease or lease.commander != commander or lease.busy_since is not None:
            return _refused(joint, "there is no lease to commit; it may have ended")
        del self.held[joint]
        return ACCEPTED

    def restore(
        self, joint: str, now: float, reply: Reply | None = None, *, at_once: bool = False
    ) -> None:
        """Put the last good gains back, trying again until the controller confirms them."""
        lease = self.held[joint]
        at_once = at_once or lease.restoring or not lease.steps
        if not lease.restoring:
            lease.answer(_refused(joint, "the lease ended before the controller answered"))
        lease.restoring, lease.busy_since = True, now
        lease.waiting += [reply] if reply else []

        def written(refusal: str) -> None:
            if not refusal and self.held.get(joint) is lease:
                self.held.pop(joint).answer(ACCEPTED)

        if lease.fallback is None:
            written("")
        elif at_once:
            self._write(joint, lease, [lease.fallback], written)
        else:
            self._write(joint, lease, self._ramp(joint, lease.steps[0], lease.fallback), written)

    def tick(self, now: float) -> None:
        for reply, (joint, asked_at) in list(self._reads.items()):
            if abs(now - asked_at) > ANSWER_TIMEOUT:
                del self._reads[reply]
                reply(_refused(joint, "the controller did not answer"))
        for joint, lease in list(self.held.items()):
            timeout = RETRY_PERIOD if lease.restoring else ANSWER_TIMEOUT
            waited = 0.0 if lease.busy_since is None else abs(now - lease.busy_since)
            if lease.write_next and round(waited, 9) >= STEP_TIME:
                lease.busy_since = now
                lease.write_next()
            elif waited > timeout:
                lease.answer(_refused(joint, "the controller did not answer"))
                self.restore(joint, now)

    def require_free(self, controller: str, commander: str | None) -> None:
        """While gains are on trial, only their lessee moves that controller's joints.

        A stream carries no sender's name, which `commander` None stands for.
        """
        for joint, lease in self.held.items():
            if lease.controller != controller:
                continue
            if lease.restoring:
                cause = "its last good gains are still being put back"
            elif commander not in (None, lease.commander):
                cause = f"its gains are on trial by {lease.commander}"
            else:
                continue
            raise RejectionError(Finding(cause, joint=joint, quantity="gains"))

    def _write(
        self, joint: str, lease: Lease, steps: list[Gains], done: Callable[[str], None]
    ) -> None:
        lease.steps, lease.write_next = steps, None

        def written(refusal: str) -> None:
            if refusal or len(steps) == 1:
                done(refusal)
            elif lease.steps is steps:  # or else a restore has taken over
                lease.write_next = partial(self._write, joint, lease, steps[1:], done)

        self._port.write_gains(joint, steps[0], written)


def _refused(joint: str, cause: str) -> Verdict:
    return Verdict((Finding(cause, joint=joint, quantity="gains"),))
