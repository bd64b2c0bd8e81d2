"""Streams to a GuardedController, which plays stamped steps and brakes by itself.

The guard can stop one by sending no more. It goes on working out that stop, to know when it is over
and where a stream may take up from.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meta_agent_ros.guard.outputs import WayToRest
from meta_agent_ros.guard.ports.effort import EffortPort
from meta_agent_ros.guard.ports.port import TICK_PERIOD, Context
from meta_agent_ros.guard.ports.position import PositionPort
from meta_agent_ros.guard.ports.stream import Step, StreamPort
from meta_agent_ros.guard.ports.velocity import VelocityPort
from meta_agent_ros.guard.sender_timing import SenderTiming
from meta_agent_ros.guard.stop.machine import IDLE, MOVING, RUNNING
from meta_agent_ros.hardware.control.guarded import GuardedStep, Mode, ways_out
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.validation.verdict import Finding, RejectionError, Severity

_LATE = TICK_PERIOD / 2  # a repeat just before the next step would turn that into a jump
_UNPLAYED = 0.15  # seconds, in which a controller that plays the steps has reported so
_LEAST_INTERVAL = 1e-6  # the controller drops a step whose stamp is not later than the last


class GuardedPort(StreamPort):
    """If the controller turns out to be a plain one, it gets no stream, but is still stopped."""

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self._gate.deliver = self._deliver
        self._timing: tuple[float, float] | None = None  # stamp and period of a step to be played
        self._stamp = -math.inf

    def require_listener(self) -> None:
        if not self._is_heard():
            cause = f"no GuardedController listens beside {self.controller.topic}"
            cause += f". If the controller is running, {ways_out(self.name)}"
            raise RejectionError(Finding(cause, quantity="controller"))

    def require_ready(self, now: float) -> None:
        super().require_ready(now)
        self._require_fit()
        if not self.status.guarded:
            cause = f"{self.name} has not reported yet: is it active?"
            raise RejectionError(Finding(cause, quantity="controller"))

    def require_usable(self, values: Sequence[float], now: float) -> None:
        super().require_usable(values, now)
        if self.state is not RUNNING:
            self.require_listener()
        self._require_fit()

    def send(self, step: Step, now: float, due: float | None = None) -> None:
        self._timing = (now if due is None else due), self.period
        super().send(step, now)

    def suffers_a_stall(self, now: float) -> bool:
        return super().suffers_a_stall(now) and not self._is_heard()

    def _require_fit(self) -> None:
        if cause := self.status.unknown:
            raise RejectionError(Finding(cause, quantity="controller"))
        if self.status.guarded and self.status.guarded.mode is Mode.NO_LIMITS:
            cause = f"{self.name} has no limits or no states for its joints; see its log"
            raise RejectionError(Finding(cause, quantity="controller"))

    def _is_heard(self) -> bool:
        return self._context.gate.is_heard(self.name)

    def _is_driven_by_another(self, now: float) -> bool:
        """The controller hears the latch, and stops anyone's motion."""
        return not self._is_heard() and super()._is_driven_by_another(now)

    def _deliver(self, values: Sequence[float], way: WayToRest) -> None:
        timing, self._timing = self._timing, None
        if timing:
            stamp, period = timing
            is_early = 0 <= self._stamp - stamp < self._safety.stream_jitter
            self._stamp = self._stamp + _LEAST_INTERVAL if is_early else stamp
            self._gate.send_step(self._stamped(values, way, period))
        elif not self._is_heard():
            self._gate.send_values(values)

    def _stamped(self, values: Sequence[float], way: WayToRest, period: float) -> GuardedStep:
        return GuardedStep(self._stamp, period, values, *way)


class _InForce(GuardedPort):
    """A velocity or an effort lasts until `command_timeout`, for as long as it passes its check."""

    def tick(self, now: float, is_latched: bool) -> Finding | None:
        finding = super().tick(now, is_latched)
        if self.state is RUNNING and now - self.stepped_at > self.period + _LATE:
            self._timing = now, TICK_PERIOD
            self._transmit(self.last, TICK_PERIOD, now)
        return finding


class GuardedVelocityPort(_InForce, VelocityPort):
    pass


class GuardedEffortPort(_InForce, EffortPort):
    _played_at, _has_warned = -math.inf, False

    def tick(self, now: float, is_latched: bool) -> Finding | None:
        """The controller also needs the model to hold the joints, and to limit other commanders."""
        if self._is_heard() and not self.is_switched_off and (model := self._model(now)):
            self._context.gate.send_model(self.name, model)
        return super().tick(now, is_latched) or self._warn_of_unplayed_steps(now)

    def _warn_of_unplayed_steps(self, now: float) -> Finding | None:
        report = self.status.guarded
        if self.state is not RUNNING or not report or report.mode is Mode.PLAYING:
            self._played_at, self._has_warned = now, False
        if self._has_warned or now - self._played_at < _UNPLAYED:
            return None
        self._has_warned = True
        cause = "the efforts reach the controller too late or not at all, so it holds the joints"
        return Finding(cause, Severity.WARNING, quantity="controller")

    def needs_the_guard(self, now: float) -> bool:
        return self.moving(now) if self._is_heard() else super().needs_the_guard(now)

    def _hold(self, now: float, is_latched: bool) -> None:
        if not self._is_heard():
            super()._hold(now, is_latched)


class _Way(NamedTuple):
    """Where the controller goes from `time` on, if it hears nothing more."""

    time: float
    positions: Sequence[float]
    velocities: Sequence[float]
    duration: float

    def left(self, time: float) -> float:
        return max(self.time + self.duration - time, 0.0)

    def at(self, time: float) -> Step:
        elapsed = min(max(time - self.time, 0.0), self.duration)
        left = 1 - elapsed / self.duration if self.duration else 0.0
        lasting = elapsed * (1 + left) / 2
        positions = [p + v * lasting for p, v in zip(self.positions, self.velocities, strict=True)]
        return Step(positions, [], [v * left for v in self.velocities], [0.0] * len(positions))


class GuardedPositionPort(GuardedPort, PositionPort):
    overrun = 0.02  # it follows the steps' chords, and catches up with late ones

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self._sender = SenderTiming(self._safety.stream_jitter)
        self._way = _Way(0.0, (), (), 0.0)
        self._was_refused = self._sends_its_stop = False

    def send(self, step: Step, now: float, due: float | None = None) -> None:
        self._timing = self._sender.take(now, self.period) if due is None else (due, self.period)
        self._sends_its_stop = False
        StreamPort.send(self, step, now)

    def skip_to(self, time: float) -> None:
        if self.state in MOVING:
            self._move_along(time - self.period)
            self._credit, self.stepped_at = max(self._time_credit(time), self._credit), time

    def motion(self, now: float) -> Array:
        self._follow_silence(now)
        return super().motion(now)

    def commanded_velocities(self, now: float) -> Sequence[float]:
        """Joints whose controller refuses the steps are not frozen for standing still."""
        if (report := self.status.guarded) and report.refused_steps:
            return report.velocities
        return super().commanded_velocities(now)

    def tick(self, now: float, is_latched: bool) -> Finding | None:
        self._follow_silence(now)
        warning = self._follow_refusal(now)
        return super().tick(now, is_latched) or warning

    def _examine(self, values: Sequence[float], now: float) -> Step:
        self._follow_silence(now)
        return super()._examine(values, now)

    def _stamped(self, values: Sequence[float], way: WayToRest, period: float) -> GuardedStep:
        """A sender below `command_rate` moves more slowly than its steps were checked for."""
        if self._sends_its_stop:
            return GuardedStep(
                self._stamp, period, values, way.velocities, self._way.left(self._stamp)
            )
        share = self.period / period
        velocities = [velocity * share for velocity in way.velocities]
        # As it was checked: the next step may already slow down.
        duration = max(way.duration - self.period, 0.0) * share
        self._way = _Way(self._stamp, values, velocities, duration)
        return GuardedStep(self._stamp, period, values, velocities, duration)

    def _has_stalled(self, now: float) -> bool:
        """Only a plain controller stops dead at its last position."""
        return super()._has_stalled(now) and not self._is_heard()

    def _follow_silence(self, now: float) -> None:
        if self.state is RUNNING and super()._has_stalled(now):
            self._move_along(now)

    def _follow_refusal(self, now: float) -> Finding | None:
        """After lost steps, or a stall of its loop, the controller is not where they lead."""
        report, was_refused = self.status.guarded, self._was_refused
        self._was_refused = bool(report and report.refused_steps)
        if not (report and report.refused_steps) or self.state not in MOVING:
            return None
        duration = self.braking_time(report.velocities)
        self._way = _Way(self.status.guarded_at, report.positions, report.velocities, duration)
        self._move_along(now)
        cause = "the controller fell too far behind the stream, and braked instead of catching up"
        return None if was_refused else Finding(cause, Severity.WARNING, quantity="controller")

    def _move_along(self, time: float) -> None:
        self.last = self._way.at(time)._replace(rest=self.last.rest)
        self._gate.start_from(self.last.values, self.last.velocities)

    def _prepare_brake(self, now: float) -> None:
        if self.state is IDLE or not self._is_heard():
            super()._prepare_brake(now)

    def _next_braking_step(self, now: float, elapsed: float) -> Step:
        if not self._is_heard():
            return super()._next_braking_step(now, elapsed)
        self._move_along(now)
        # Unless told, the controller first waits at speed, and is then not where a stream resumes.
        if 0 < now - self._stamp <= max(self.period, TICK_PERIOD) + _LATE:
            self._timing, self._sends_its_stop = (now, self.period), True
        return self.last

    def _hold(self, now: float, is_latched: bool) -> None:
        """This takes out the little by which the controller overshoots, and no more than that."""
        if report := self.status.guarded if self._is_heard() else None:
            gaps = np.abs(np.subtract(report.positions, self.last.values))
            if (gaps <= self.limits.tolerance).all():
                self._timing, self._sends_its_stop = (now, max(self.period, TICK_PERIOD)), False
            elif report.mode is Mode.RESTING and self.status.guarded_at > self._stamp:
                self._way = _Way(now, report.positions, report.velocities, 0.0)
                self._move_along(now)
        super()._hold(now, is_latched)
