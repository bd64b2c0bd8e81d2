"""Watches what is moving, and stops it. Stopping needs nobody's help."""

import math
from collections.abc import Callable, Mapping

from meta_agent_ros.guard.channels.channel import SETTLE_TIME, Channel, Context
from meta_agent_ros.guard.channels.trajectory.channel import Run, TrajectoryChannel
from meta_agent_ros.guard.gains.leases import Leases
from meta_agent_ros.validation.hooks import Action, HookChain, Stage
from meta_agent_ros.validation.verdict import Finding, RejectionError, Severity, Verdict

TICK_PERIOD = 0.01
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
        self.stop_reason = ""
        self._context = context
        self._channels = channels
        self._leases = leases
        self._hooks = hooks
        self._clock = clock
        self._report = report
        self._shadow = shadow
        self._estop = False
        self._heartbeats: dict[str, float] = {}
        self._ticked = clock()

    def tick(self) -> None:
        """Call every TICK_PERIOD, also while the clock stands still."""
        now = self._clock()
        try:
            self._follow_clock(now)
            self._leases.tick(now)
            self._end_abandoned_work(now)
            self._look_for_breaches(now)
        except Exception as error:
            self.stop(f"the guard failed: {error!r}")
        for name, channel in self._channels.items():
            try:
                self._advance(name, channel, now)
            except Exception as error:
                self.stop(f"{name}: {error}")

    def heartbeat(self, commander: str) -> None:
        self._heartbeats[commander] = self._clock()

    def halt(self, reason: str, commander: str = "", controllers: tuple[str, ...] = ()) -> None:
        """Brake a commander's trajectories and the named controllers, without latching."""
        self._follow_clock(self._clock())
        for name, channel in self._channels.items():
            run = _run_of(channel)
            if name in controllers or (commander and run and run.commander == commander):
                channel.brake(self._clock(), reason)

    def stop(self, reason: str) -> None:
        """Brake everything, take back all trial gains, and latch."""
        now, first = self._clock(), not self.stop_reason
        self.stop_reason = self.stop_reason or reason
        self._follow_clock(now)
        for channel in self._channels.values():
            channel.brake(now, f"stopped: {reason}")
        for joint, lease in list(self._leases.held.items()):
            if not lease.restoring or len(lease.steps) > 1:
                self._leases.restore(joint, now, at_once=True)
        if first:
            self._report("", Verdict((Finding(f"stopped: {reason}", quantity="stop"),)))

    def set_estop(self, pressed: bool) -> None:
        self._estop = pressed
        if pressed:
            self.stop("the emergency stop was pressed")

    def reset(self) -> str:
        """Release the latch. Returns why not, or an empty string."""
        if self._estop:
            return "the emergency stop is still pressed"
        if self.stop_reason:
            now = self._clock()
            if not self.is_still() or any(c.seen_moving(now) for c in self._channels.values()):
                return "the robot is still braking, or its gains are being put back"
            for channel in self._channels.values():
                channel.watch_until = -math.inf
        self.stop_reason = ""
        return ""

    def moving(self) -> list[str]:
        now = self._clock()
        return [name for name, channel in self._channels.items() if channel.moving(now)]

    def is_still(self) -> bool:
        return not self._leases.held and not self.moving()

    def _advance(self, name: str, channel: Channel, now: float) -> None:
        run = _run_of(channel)
        was_over = run is None or run.is_over
        if finding := channel.tick(now):
            self._report(name, Verdict((finding,)))
        if run and run.is_over and not was_over:
            inputs = {"trajectory": run.trajectory}
            outputs = {"state": self._context.senses.joints.fresh(now)}
            action = Action("trajectory", name, inputs, outputs, self._context.profile)
            verdict = self._hooks.run(Stage.AFTER, action)
            if verdict.findings:
                self._report(name, verdict)
            if any(finding.severity >= Severity.ERROR for finding in verdict.findings):
                self.stop(verdict.message)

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
            run = _run_of(channel)
            if run and run.commander and run.commander not in self._heartbeats:
                self._abandon(name, f"commander {run.commander} fell silent", now)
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
        if self.stop_reason or self._shadow:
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


def _run_of(channel: Channel) -> Run | None:
    return channel.run if isinstance(channel, TrajectoryChannel) else None
