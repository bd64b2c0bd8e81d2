"""Decides when to brake. How is up to `stop.py` and the channels, and needs nobody's help."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

from meta_agent_ros.guard.channels.channel import SETTLE_TIME, TICK_PERIOD, Channel, Context
from meta_agent_ros.guard.gains.leases import Leases
from meta_agent_ros.guard.watch.breaches import Breaches
from meta_agent_ros.guard.watch.estop import EmergencyStop
from meta_agent_ros.guard.watch.stop import Stop
from meta_agent_ros.validation.hooks import Action, HookChain, Stage
from meta_agent_ros.validation.verdict import Finding, RejectionError, Severity, Verdict

CLOCK_JUMP = 1.0  # seconds forward between two ticks; any step back is a jump too


class Supervisor:
    def __init__(
        self,
        context: Context,
        channels: Mapping[str, Channel],
        leases: Leases,
        hooks: HookChain,
        clock: Callable[[], float],
        report: Callable[[str, Verdict], None],
        shadow: bool,
    ) -> None:
        self.latch = Stop(channels.values(), context.senses, self._report_failed_brake)
        self.estop = EmergencyStop(context.profile.safety)
        self.breaches = Breaches(context.profile)
        # A guard that checks in another process replaces these two.
        self.review: Callable[[Action], None] = self._review_here
        self.on_halt: Callable[[str, str, tuple[str, ...]], None] = lambda *_: None
        self._context = context
        self._channels = channels
        self._leases = leases
        self._hooks = hooks
        self._clock = clock
        self._report = report
        self._shadow = shadow
        self._heartbeats: dict[str, float] = {}
        self._ticked = clock()

    @property
    def stop_reason(self) -> str:
        return self.latch.reason

    @stop_reason.setter
    def stop_reason(self, reason: str) -> None:
        self.latch.reason = reason

    def set_estop(self, pressed: bool) -> None:
        self.estop.hear(pressed)
        if pressed:
            self.stop("the emergency stop was pressed")

    def stop(self, reason: str) -> None:
        """Brake everything, take back all trial gains, and latch."""
        if self.latch.reason:
            return
        now, self.latch.reason = self._clock(), reason
        self._follow_clock(now)
        self.latch.brake(now, f"stopped: {reason}")
        if not self._shadow:
            self.latch.enforce(now)
        for joint, lease in list(self._leases.held.items()):
            if not lease.restoring or len(lease.steps) > 1:
                self._leases.restore(joint, now, at_once=True)
        self.on_halt(f"stopped: {reason}", "", tuple(self._channels))
        self._report("", Verdict((Finding(f"stopped: {reason}", quantity="stop"),)))

    def halt(self, reason: str, commander: str = "", controllers: tuple[str, ...] = ()) -> None:
        """Brake a commander's trajectories and the named controllers, without latching."""
        chosen = [
            channel
            for name, channel in self._channels.items()
            if name in controllers or (commander and channel.commander == commander)
        ]
        self.brake(reason, chosen)
        self.on_halt(reason, commander, controllers)

    def brake(self, reason: str, channels: list[Channel]) -> None:
        self._follow_clock(self._clock())
        self.latch.brake(self._clock(), reason, channels)

    def reset(self) -> str:
        """Release the latch. Returns why not, or an empty string."""
        if self.estop.pressed:
            return "the emergency stop is still pressed"
        if not self.latch.reason:
            return ""
        if self.estop.is_lost:
            return self.estop.holdup
        if not self.is_still() or self.seen_moving():
            return "the robot is still braking, or its gains are being put back"
        self.latch.release()
        return ""

    def tick(self) -> None:
        """Call every TICK_PERIOD, also while the clock stands still."""
        now = self._clock()
        try:
            self._follow_clock(now)
            self._context.senses.observe()
            self._leases.tick(now)
            self._end_abandoned_work(now)
            self._look_for_breaches(now)
            self._report_breaches(now)
        except Exception as error:
            self.stop(f"the guard failed: {error!r}")
        for name, channel in self._channels.items():
            try:
                self._advance(name, channel, now)
            except Exception as error:
                self.stop(f"{name}: {error}")
        if self.latch.reason and not self._shadow:
            self.latch.enforce(now)

    def heartbeat(self, commander: str) -> None:
        self._heartbeats[commander] = self._clock()

    def excuse(self, seconds: float) -> None:
        """So long a gap between two ticks is known to be no jump of the clock."""
        self._ticked = min(self._ticked + seconds, self._clock())

    def moving(self) -> list[str]:
        """The controllers that run a command or a stop of the guard's."""
        now = self._clock()
        return [name for name, channel in self._channels.items() if channel.moving(now)]

    def seen_moving(self) -> list[str]:
        now = self._clock()
        return [name for name, channel in self._channels.items() if channel.seen_moving(now)]

    def is_still(self) -> bool:
        return not self._leases.held and not self.moving()

    def take_review(self, controller: str, verdict: Verdict) -> None:
        """What the hooks made of a trajectory that has ended."""
        if verdict.findings:
            self._report(controller, verdict)
        if verdict.violations:
            self.stop(verdict.message)

    def _review_here(self, action: Action) -> None:
        self.take_review(action.name, self._hooks.run(Stage.AFTER, action))

    def _advance(self, name: str, channel: Channel, now: float) -> None:
        run = channel.run
        was_over = run is None or run.is_over
        if finding := channel.tick(now):
            self._report(name, Verdict((finding,)))
        if run and run.is_over and not was_over:
            inputs = {"trajectory": run.trajectory}
            outputs = {"state": self._context.senses.joints.fresh(now)}
            self.review(Action("trajectory", name, inputs, outputs, self._context.profile))

    def _follow_clock(self, now: float) -> None:
        """Before any braking, which would otherwise be planned for the wrong time."""
        step, self._ticked = now - self._ticked, now
        if -TICK_PERIOD <= step <= CLOCK_JUMP:
            return
        was_active = self._leases.held or any(
            channel.moving(now - step) for channel in self._channels.values()
        )
        self._context.senses.clear()
        self._heartbeats = dict.fromkeys(self._heartbeats, now)
        for channel in self._channels.values():
            channel.watch_until = -math.inf
            if step < 0:
                channel.shift_clock(step)
            else:
                channel.clock_leapt()
        if was_active and not self._shadow:
            self.stop(f"the clock jumped by {step:+.3g} s, or the guard was frozen")

    def _end_abandoned_work(self, now: float) -> None:
        oldest = now - self._context.profile.safety.commander_timeout
        self._heartbeats = {name: at for name, at in self._heartbeats.items() if at >= oldest}
        for name, channel in self._channels.items():
            if channel.commander and channel.commander not in self._heartbeats:
                self._abandon(name, f"commander {channel.commander} fell silent", now)
        for joint, lease in list(self._leases.held.items()):
            silent = lease.commander not in self._heartbeats
            if not lease.restoring and (silent or now > lease.expires):
                cause = "its commander fell silent" if silent else "it was not committed in time"
                self._abandon(lease.controller, f"the lease on {joint} ended: {cause}", now)
                self._leases.restore(joint, now)

    def _abandon(self, controller: str, reason: str, now: float) -> None:
        self._channels[controller].brake(now, reason)
        self._report(controller, Verdict((Finding(reason, quantity="commander"),)))

    def _look_for_breaches(self, now: float) -> None:
        """In a motion of the guard's own, any breach stops the robot."""
        if self.latch.reason or self._shadow:
            return
        # Trial gains can set a joint oscillating with no command at all.
        for lease in self._leases.held.values():
            self._channels[lease.controller].watch(now, now + SETTLE_TIME)
        watched = [channel for channel in self._channels.values() if now <= channel.watch_until]
        if not watched:
            return
        findings = list(self._context.senses.sensor_faults(now))
        try:
            findings += [finding for channel in watched for finding in channel.breaches(now)]
        except RejectionError as error:
            findings += error.verdict.findings
        if findings:
            self.stop(Verdict(tuple(findings)).message)

    def _report_breaches(self, now: float) -> None:
        """In anyone's motion, a breach is reported, and stops the robot if the profile says so."""
        if news := self.breaches.look(self._context.senses.joints.fresh(now), now):
            warning = Verdict(tuple(replace(each, severity=Severity.WARNING) for each in news))
            if self._context.profile.safety.stop_on_any_breach and not self._shadow:
                self.stop(warning.message)
            self._report("", warning)

    def _report_failed_brake(self, controller: str, cause: str) -> None:
        self.stop(cause)
        self._report(controller, Verdict((Finding(cause, quantity="stop"),)))
