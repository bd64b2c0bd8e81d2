"""Takes streamed commands to their channels: as they are, or by way of a smoother."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from meta_agent_ros.guard.adapt.smoother import Smoother
from meta_agent_ros.guard.adapt.streams import clipped_efforts, smoother_for, would_adapt
from meta_agent_ros.guard.channels.channel import Channel
from meta_agent_ros.guard.channels.stream import StreamChannel
from meta_agent_ros.guard.channels.trajectory.run import verdict_of
from meta_agent_ros.guard.judge import Judge
from meta_agent_ros.hardware.profile import Safety
from meta_agent_ros.validation.verdict import ACCEPTED, Finding, RejectionError, Verdict


class Streams:
    def __init__(
        self,
        channels: Mapping[str, Channel],
        safety: Safety,
        open_channel: Callable[[str, float], StreamChannel],
        hooks: Judge | None,
        clock: Callable[[], float],
        report: Callable[[str, Verdict], None],
        shadow: bool,
    ) -> None:
        """`open_channel` raises RejectionError if something forbids using the channel now."""
        self._channels, self._open_channel, self._hooks = channels, open_channel, hooks
        self._clock, self._report, self._shadow = clock, report, shadow
        self._smoothers = {
            name: smoother
            for name, channel in channels.items()
            if (smoother := smoother_for(channel, safety))
        }
        self.period = min((smoother.period for smoother in self._smoothers.values()), default=None)

    def take(
        self, controller: str, values: Sequence[float], dry_run: bool, vetted: Verdict, exact: bool
    ) -> Verdict:
        now, step, smoother = self._clock(), None, self._smoothers.get(controller)
        try:
            channel = self._open_channel(controller, now)
            values, changes = channel.with_all_axes(values), list[str]()
            if smoother and not exact:
                return self._take_target(smoother, values, vetted, dry_run, now)
            if smoother:
                self._require_no_smoothing(smoother, now)
            elif channel.controller.adapt and not exact:
                channel.require_usable(values, now)
                values, changes = clipped_efforts(channel, values)
            step = channel.prepare(values, now)
            if step.findings:
                verdict = Verdict(tuple(step.findings))
                verdict = replace(verdict, adapt_would_pass=would_adapt(channel, verdict))
            else:
                verdict = self.vet(controller, step.values, vetted).telling_of(*changes)
        except Exception as error:
            verdict = verdict_of(error)
        if dry_run:
            return verdict
        # In shadow mode the robot gets its commands anyway, so the next follows on from this one.
        if step and (self._shadow or verdict.accepted):
            channel.send(step, now)
        else:
            self.refuse(controller)
        return verdict

    def smooth(self) -> bool:
        """Call every `period`, if there is one. False while no smoother has work to do."""
        now, is_busy = self._clock(), False
        for name, smoother in self._smoothers.items():
            try:
                if smoother.is_active:
                    self._open_channel(name, now)
                    smoother.advance(now)
                else:
                    smoother.channel.go_on_braking(now)
            except Exception as error:
                self.refuse(name)
                self._report(name, verdict_of(error))
            is_busy |= smoother.is_active or smoother.channel.braking
        return is_busy

    def refuse(self, controller: str) -> None:
        if isinstance(channel := self._channels.get(controller), StreamChannel):
            channel.brake(self._clock(), "")

    def _take_target(
        self,
        smoother: Smoother,
        values: Sequence[float],
        vetted: Verdict,
        dry_run: bool,
        now: float,
    ) -> Verdict:
        smoother.channel.require_usable(values, now)
        changes = smoother.changes(values, now) + smoother.obstacles(now)
        verdict = self.vet(smoother.channel.name, values, vetted)
        if not verdict.accepted:
            raise RejectionError(*verdict.findings)
        if not (dry_run or self._shadow):
            smoother.take(values, now)
            smoother.advance(now)
        return verdict.telling_of(*changes)

    def _require_no_smoothing(self, smoother: Smoother, now: float) -> None:
        channel = smoother.channel
        if smoother.is_active:
            raise RejectionError(Finding("another stream is under way", quantity="controller"))
        if not channel.running:
            channel.period = 1 / channel.controller.command_rate

    def vet(self, controller: str, values: Sequence[float], vetted: Verdict = ACCEPTED) -> Verdict:
        if self._hooks and vetted.accepted:
            return self._hooks.ask_hooks("stream", controller, values=tuple(values))
        return vetted
