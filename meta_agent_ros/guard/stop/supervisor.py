"""Decides when to brake. How is up to the latch and the ports."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

from meta_agent_ros.guard.gains.leases import Leases
from meta_agent_ros.guard.ports.port import SETTLE_TIME, TICK_PERIOD, Context, Port
from meta_agent_ros.guard.state.breaches import Breach, Breaches
from meta_agent_ros.guard.state.estop import EmergencyStop
from meta_agent_ros.guard.stop.latch import Latch
from meta_agent_ros.guard.stop.machine import MOVING
from meta_agent_ros.hardware.motion.outcome import Outcome, interrupted
from meta_agent_ros.validation.hooks import Action, HookChain, Stage
from meta_agent_ros.validation.verdict import Finding, RejectionError, Severity, Verdict

CLOCK_JUMP = 1.0  # seconds forward between two ticks; any step back is a jump too


class Supervisor:
    def __init__(
        self,
        context: Context,
        ports: Mapping[str, Port],
        leases: Leases,
        hooks: HookChain,
        report: Callable[[str, Verdict], None],
        shadow: bool,
    ) -> None:
        self.latch = Latch(ports.values(), context.robot_state, self._report_failed_brake)
        self.estop = EmergencyStop(context.profile.safety)
        self.breaches = Breaches(context.profile)
        # A guard that checks in another process replaces these two.
        self.review: Callable[[Action], None] = self._review_here
        self.on_halt: Callable[[str, str, tuple[str, ...]], None] = lambda *_: None
        self._context = context
        self._ports = ports
        self._leases = leases
        self._hooks = hooks
        self._clock = context.clock
        self._report = report
        self._shadow = shadow
        self._heartbeats: dict[str, float] = {}
        self._ticked = context.clock()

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
        self.latch.brake(now, interrupted(f"stopped: {reason}"))
        if not self._shadow:
            self.latch.enforce(now)
        for joint, lease in list(self._leases.held.items()):
            if not lease.restoring or len(lease.steps) > 1:
                self._leases.restore(joint, now, at_once=True)
        self.on_halt(f"stopped: {reason}", "", tuple(self._ports))
        self._report("", Verdict((Finding(f"stopped: {reason}", quantity="stop"),)))

    def halt(self, reason: str, commander: str = "", controllers: tuple[str, ...] = ()) -> None:
        """Brake a commander's trajectories and the named controllers, without latching."""
        chosen = [
            port
            for name, port in self._ports.items()
            if name in controllers or (commander and port.commander == commander)
        ]
        self.brake(interrupted(reason), chosen)
        self.on_halt(reason, commander, controllers)

    def brake(self, outcome: Outcome, ports: list[Port]) -> None:
        self._follow_clock(self._clock())
        self.latch.brake(self._clock(), outcome, ports)

    def reset(self) -> str:
        """Release the latch. Returns why not, or an empty string."""
        if self.estop.pressed:
            return "the emergency stop is still pressed"
        if not (self.latch.reason or self._context.robot_state.joints.faults):
            return ""
        if self.estop.is_lost:
            return self.estop.interlock
        if not self.is_still() or self.seen_moving():
            return "the robot is still braking, or its gains are being put back"
        if refusal := self._context.robot_state.joints.trust_again(self._clock()):
            return refusal
        self.latch.release()
        return ""

    def tick(self) -> None:
        """Call every TICK_PERIOD, also while the clock stands still."""
        now = self._clock()
        try:
            elapsed = self._follow_clock(now)
            self._context.robot_state.observe()
            self._leases.tick(now)
            self._end_abandoned_work(now)
            self._look_for_false_states(elapsed, now)
            breaches = self.breaches.look(self._context.robot_state.joints.fresh(now), now)
            self._watch_own_motion(breaches, now)
            self._watch_all_motion(breaches, now)
        except Exception as error:
            self.stop(f"the guard failed: {error!r}")
        for name, port in self._ports.items():
            try:
                self._advance(name, port, now)
            except Exception as error:
                self.stop(f"{name}: {error}")
        if self.latch.reason and not self._shadow:
            self.latch.enforce(now)

    def heartbeat(self, commander: str) -> None:
        self._heartbeats[commander] = self._clock()

    def skip_clock_check(self, seconds: float) -> None:
        """Do not treat the next `seconds` of delay as a jump of the clock."""
        self._ticked = min(self._ticked + seconds, self._clock())

    def moving(self) -> list[str]:
        """The controllers that run a command or a stop of the guard's."""
        now = self._clock()
        return [name for name, port in self._ports.items() if port.moving(now)]

    def seen_moving(self) -> list[str]:
        now = self._clock()
        return [name for name, port in self._ports.items() if port.seen_moving(now)]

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

    def _advance(self, name: str, port: Port, now: float) -> None:
        run = port.run
        was_over = run is None or run.is_over
        if finding := port.tick(now, bool(self.latch.reason)):
            self._report(name, Verdict((finding,)))
        if run and run.is_over and not was_over:
            inputs = {"trajectory": run.trajectory}
            outputs = {"state": self._context.robot_state.joints.fresh(now)}
            self.review(Action("trajectory", name, inputs, outputs, self._context.profile))

    def _follow_clock(self, now: float) -> float:
        """The time since the last call. A jump must be seen before a stop is planned."""
        step, self._ticked = now - self._ticked, now
        if -TICK_PERIOD <= step <= CLOCK_JUMP:
            return max(step, 0.0)
        was_active = self._leases.held or any(p.state in MOVING for p in self._ports.values())
        self._context.robot_state.clear()
        self._heartbeats = dict.fromkeys(self._heartbeats, now)
        for port in self._ports.values():
            port.watch_until = -math.inf
            port.clock_jumped(step)
        if was_active and not self._shadow:
            self.stop(f"the clock jumped by {step:+.3g} s, or the guard was frozen")
        return 0.0

    def _end_abandoned_work(self, now: float) -> None:
        oldest = now - self._context.profile.safety.commander_timeout
        self._heartbeats = {name: at for name, at in self._heartbeats.items() if at >= oldest}
        for name, port in self._ports.items():
            if port.commander and port.commander not in self._heartbeats:
                self._abandon(name, f"commander {port.commander} fell silent", now)
        for joint, lease in list(self._leases.held.items()):
            silent = lease.commander not in self._heartbeats
            if not lease.restoring and (silent or now > lease.expires):
                cause = "its commander fell silent" if silent else "it was not committed in time"
                self._abandon(lease.controller, f"the lease on {joint} ended: {cause}", now)
                self._leases.restore(joint, now)

    def _abandon(self, controller: str, reason: str, now: float) -> None:
        self._ports[controller].brake(now, interrupted(reason))
        self._report(controller, Verdict((Finding(reason, quantity="commander"),)))

    def _look_for_false_states(self, elapsed: float, now: float) -> None:
        joints = self._context.robot_state.joints
        for port in self._ports.values():
            if port.state in MOVING:
                # Velocities are checked by the measured position, so there it must be seen to move.
                strictly = port.controller.kind == "velocity"
                report = port.status.report if port.status.is_followed else None
                until = report.time if report else now
                for name, velocity in zip(port.axes, port.commanded_velocities(now), strict=False):
                    joints.expect(name, velocity * elapsed, strictly, until)
        if joints.faults:
            self.stop(next(iter(joints.faults.values())).message)

    def _watch_own_motion(self, breaches: list[Breach], now: float) -> None:
        """In a motion of the guard's own, any breach stops the robot."""
        if self.latch.reason or self._shadow:
            return
        # Trial gains can set a joint oscillating with no command at all.
        for lease in self._leases.held.values():
            self._ports[lease.controller].watch(now, now + SETTLE_TIME)
        watched = [port for port in self._ports.values() if now <= port.watch_until]
        if not watched:
            return
        findings = list(self._context.robot_state.sensor_faults(now))
        try:
            findings += [finding for port in watched for finding in port.breaches(now)]
        except RejectionError as error:
            findings += error.verdict.findings
        own = {name for port in watched for name in port.limits.names}
        rates = (each.finding for each in breaches if each.finding.quantity != "position")
        findings += [finding for finding in rates if finding.joint in own]
        if findings:
            self.stop(Verdict(tuple(findings)).message)

    def _watch_all_motion(self, breaches: list[Breach], now: float) -> None:
        """In anyone's motion a breach is reported. It is a stop if a controller drives it."""
        if news := [replace(b.finding, severity=Severity.WARNING) for b in breaches if b.is_new]:
            self._report("", Verdict(tuple(news)))
        driven = [each.finding for each in breaches if self._is_driven(each, now)]
        if driven and self._context.profile.safety.stop_on_any_breach and not self._shadow:
            self.stop(Verdict(tuple(driven)).message)

    def _is_driven(self, breach: Breach, now: float) -> bool:
        """A joint may be found outside its range, and one wrong velocity is no motion."""
        finding, robot_state = breach.finding, self._context.robot_state
        ports = (port for port in self._ports.values() if finding.joint in port.limits.names)
        if not any(port.may_be_driving(now) for port in ports):
            return False
        if finding.quantity == "position":
            return breach.is_new and not breach.was_found
        if finding.quantity == "velocity":
            return abs(robot_state.joints.confirmed_velocity(finding.joint)) > (finding.limit or 0)
        return robot_state.standstill.moves(finding.joint, now)

    def _report_failed_brake(self, controller: str, cause: str) -> None:
        self.stop(cause)
        self._report(controller, Verdict((Finding(cause, quantity="stop"),)))
