"""Takes streamed commands to their ports: as they are, or by way of a smoother."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from meta_agent_ros.guard.adapt.smoother import Smoother
from meta_agent_ros.guard.adapt.streams import clipped_efforts, smoother_for, would_adapt
from meta_agent_ros.guard.judge import Judge
from meta_agent_ros.guard.ports.effort import EffortPort
from meta_agent_ros.guard.ports.port import Port
from meta_agent_ros.guard.ports.stream import StreamPort
from meta_agent_ros.guard.run import verdict_of
from meta_agent_ros.guard.stop.machine import BRAKING, RUNNING
from meta_agent_ros.hardware.profile import Safety
from meta_agent_ros.validation.verdict import ACCEPTED, Cause, Finding, RejectionError, Verdict


class Streams:
    def __init__(
        self,
        ports: Mapping[str, Port],
        safety: Safety,
        open_port: Callable[[str, float], StreamPort],
        hooks: Judge | None,
        clock: Callable[[], float],
        report: Callable[[str, Verdict], None],
        shadow: bool,
    ) -> None:
        """`open_port` raises RejectionError if something forbids using the port now."""
        self._ports, self._open_port, self._hooks = ports, open_port, hooks
        self._clock, self._report, self._shadow = clock, report, shadow
        self._smoothers = {
            name: smoother
            for name, port in ports.items()
            if (smoother := smoother_for(port, safety))
        }
        self.smoothed = tuple(self._smoothers)  # the controllers that have a smoother
        self.period = min((smoother.period for smoother in self._smoothers.values()), default=None)

    def take(
        self, controller: str, values: Sequence[float], dry_run: bool, vetted: Verdict, exact: bool
    ) -> Verdict:
        now, step, smoother = self._clock(), None, self._smoothers.get(controller)
        try:
            port = self._open_port(controller, now)
            values, changes = port.with_all_axes(values), list[Finding]()
            if smoother and not exact:
                return self._take_target(smoother, values, vetted, dry_run, now)
            if smoother:
                self._require_no_smoothing(smoother, now)
            elif isinstance(port, EffortPort) and port.controller.adapt and not exact:
                port.require_usable(values, now)
                values, changes = clipped_efforts(port, values)
            step = port.prepare(values, now)
            if step.findings:
                verdict = Verdict(tuple(step.findings))
                verdict = replace(verdict, adapt_would_pass=would_adapt(port, verdict))
            else:
                verdict = self.vet(controller, step.values, vetted).telling_of(*changes)
        except Exception as error:
            verdict = verdict_of(error)
        if dry_run:
            return verdict
        if step and self._shadow:
            port.assume_sent(step, now)
        elif step and verdict.accepted:
            port.send(step, now)
        else:
            self.refuse(controller)
        return verdict

    def smooth(self) -> bool:
        """Call every `period`, if there is one. False while no smoother has work to do."""
        now, is_busy = self._clock(), False
        for name, smoother in self._smoothers.items():
            try:
                if smoother.is_active:
                    self._open_port(name, now)
                    smoother.advance(now)
                else:
                    smoother.port.go_on_braking(now)
            except Exception as error:
                self.refuse(name)
                self._report(name, verdict_of(error))
            is_busy |= smoother.is_active or smoother.port.state is BRAKING
        return is_busy

    def obstacles(self) -> list[Finding]:
        """What holds back the streams that are under way."""
        return [f for each in self._smoothers.values() for f in each.obstacles(self._clock())]

    def refuse(self, controller: str) -> None:
        if isinstance(port := self._ports.get(controller), StreamPort):
            port.interrupt(self._clock())

    def _take_target(
        self,
        smoother: Smoother,
        values: Sequence[float],
        vetted: Verdict,
        dry_run: bool,
        now: float,
    ) -> Verdict:
        smoother.port.require_usable(values, now)
        changes = smoother.changes(values, now)
        if held := smoother.obstacles(now):
            changes = [f for f in changes if not _is_slowing(f)] + held
        verdict = self.vet(smoother.port.name, values, vetted)
        if not verdict.accepted:
            raise RejectionError(*verdict.findings)
        if not dry_run:
            # A GuardedController times all steps by the earliest, so they keep to the timer.
            waits = smoother.is_active and smoother.port.controller.is_guarded
            smoother.take(values, now)
            if not waits:
                smoother.advance(now)
        return verdict.telling_of(*changes)

    def _require_no_smoothing(self, smoother: Smoother, now: float) -> None:
        port = smoother.port
        if smoother.is_active:
            raise RejectionError(Finding("another stream is under way", quantity="controller"))
        if port.state is not RUNNING:
            port.period = 1 / port.controller.command_rate

    def vet(self, controller: str, values: Sequence[float], vetted: Verdict = ACCEPTED) -> Verdict:
        if self._hooks and vetted.accepted:
            return self._hooks.ask_hooks("stream", controller, values=tuple(values))
        return vetted


def _is_slowing(change: Finding) -> bool:
    """Joints that are held back lag for that reason, and not for their limits."""
    return bool(change.intervention and change.intervention.cause is Cause.SLOWED)
