"""What streamed commands share: their shape, their pace, their silence and their stop."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meta_agent_ros.guard.channels.channel import SETTLE_TIME, TICK_PERIOD, Channel, Context
from meta_agent_ros.guard.checks.interface import Instant
from meta_agent_ros.guard.checks.limits import BRAKING_SHARE
from meta_agent_ros.guard.checks.space.movements import Movement
from meta_agent_ros.validation.verdict import Finding, RejectionError

SLACK = 1 + 1e-6  # lets a stream run right at a limit despite rounding


class Step(NamedTuple):
    """A checked command, and what the channel is to remember of it."""

    values: Sequence[float]
    findings: list[Finding]
    velocities: Sequence[float] = ()
    accelerations: Sequence[float] = ()
    cost: float = 0.0  # seconds of real time that the change needs


class StreamChannel(Channel):
    """These controllers repeat their last command for ever, so every stream ends with a stop.

    Plain lists and floats are used throughout: for a few joints they are several times faster
    than arrays.
    """

    repeat_time = 0.2  # for which a stop's last command is repeated, in case one is lost

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self.period = 1 / self.controller.command_rate  # or its smoother's, while that sends
        self.interruptions = 0  # how often a stream was ended from outside
        self.running = False
        self.braking = False
        self.last = Step((), [])
        self._sent_at = self._repeat_until = -math.inf
        self._is_latched = False
        self._credit = 0.0
        # Where the joints would stop: after the command last checked, and after the one in force.
        self._checked_rest: list[float] | None = None
        self._rest: list[float] | None = None
        # The longest that a command stays in force after it should have been stopped.
        self.reaction = self._safety.state_timeout + self._safety.latency
        limits = self.limits
        columns = limits.low, limits.high, limits.velocity, limits.acceleration, limits.jerk
        self._rows: list[list[float]] = np.array(columns).T.tolist()
        self._checks = [check for check in context.checks if not check.needs_sweep]
        self._sweeping_checks = [
            check for check in context.checks if check.needs_sweep and check.judges_instants
        ]

    @abstractmethod
    def _examine(self, values: Sequence[float], now: float) -> Step: ...

    @abstractmethod
    def _prepare_brake(self, now: float) -> None:
        """Choose the motion from which to brake: the last commanded, or the measured."""

    @abstractmethod
    def _next_braking_step(self, now: float, elapsed: float) -> Step:
        """The next command of a stop. It clears `braking` with the last one."""

    def _next_holding_step(self, now: float) -> Step:
        return self.last

    def _held_values(self) -> Sequence[float]:
        return tuple(self.last.values)

    def _hold_at(self, values: Sequence[float]) -> None:
        self.last = self._resting(values)

    def _resting(self, values: Sequence[float]) -> Step:
        zeros = [0.0] * len(values)
        return Step(values, [], zeros, zeros)

    def _can_hold(self) -> bool:
        """A command is known that keeps the joints at rest."""
        return len(self.last.values) > 0

    def _held_findings(self, now: float) -> list[Finding]:
        """Why the command in force may stay no longer."""
        return []

    def with_all_axes(self, values: Sequence[float]) -> Sequence[float]:
        return values

    def require_usable(self, values: Sequence[float], now: float) -> None:
        if len(values) != len(self.axes):
            cause = f"{len(values)} values for the {len(self.axes)} of {self.name}"
            raise RejectionError(Finding(cause, quantity="format"))
        if not math.isfinite(sum(values)):
            worst = max(range(len(values)), key=lambda i: (math.isnan(values[i]), abs(values[i])))
            cause = f"the command is {values[worst]}, not a usable number"
            raise RejectionError(Finding(cause, joint=self.axes[worst], quantity="format"))
        if self.is_switched_off:
            raise RejectionError(Finding(self.inactivity(now), quantity="controller"))

    def prepare(self, values: Sequence[float], now: float) -> Step:
        self.require_usable(values, now)
        step = self._examine(values, now)
        if step.cost > self._time_credit(now):
            cause = f"commands come faster than the command_rate of {1 / self.period:g} Hz"
            step.findings.append(Finding(cause, quantity="rate"))
        return step

    def send(self, step: Step, now: float) -> None:
        self._context.outputs.send_values(self.name, step.values)
        self._remember(step, now)
        self._rest = self._checked_rest
        if not self.running:
            self.take_joints(now)
        self.running, self.braking, self._repeat_until = True, False, -math.inf

    def moving(self, now: float) -> bool:
        return self.running or self.braking

    def movement(self, now: float) -> Movement | None:
        return self._line_to(self._rest, now) if self._rest and self.moving(now) else None

    def tick(self, now: float) -> Finding | None:
        silence = now - self._sent_at
        if self.is_switched_off:
            self.forget()
        elif self.braking:
            self.go_on_braking(now)
        elif self._is_holding(now):
            self.last = self._next_holding_step(now)
            self._sent_at = now if self.braking else self._sent_at
            self._context.outputs.send_values(self.name, self.last.values)
        elif self.running and silence > (timeout := self._safety.command_timeout):
            self.brake(now, "")
            cause = "the stream fell silent"
            return Finding(cause, quantity="command_age", value=silence, limit=timeout, unit="s")
        elif self.running and silence > self.period:
            self._checked_rest = self._rest
            if findings := self._held_findings(now):
                self.brake(now, "")
                return findings[0]
            self._rest = self._checked_rest
        return None

    def brake(self, now: float, reason: str) -> None:
        self.interruptions += 1
        self.hold_back(now)

    def hold_back(self, now: float) -> None:
        """Brake, but let the smoother take the stream up again."""
        if self.running:
            self._begin_braking(now)

    def go_on_braking(self, now: float) -> None:
        if self.braking and now != self._sent_at:
            self._continue_braking(now, min(max(now - self._sent_at, 0), self._safety.latency))

    def enforce_stop(self, now: float) -> None:
        was_latched, self._is_latched = self._is_latched, True
        if self.braking:
            return
        # A hold from before the latch may be one that another commander has left behind.
        is_held = was_latched and self._is_holding(now)
        if self.running or (not is_held and self.seen_moving(now)):
            self._begin_braking(now)
        elif self._can_hold():
            self._repeat_until = now + self.repeat_time

    def release(self) -> None:
        super().release()
        self._is_latched = False
        if math.isfinite(self._repeat_until):
            self._repeat_until = -math.inf

    def forget(self) -> None:
        super().forget()
        self.running = self.braking = False
        self.interruptions += 1
        self._repeat_until = -math.inf

    def latched_hold(self, now: float) -> Sequence[float] | None:
        """What it keeps the joints at, once a latched stop has brought them to rest."""
        is_held = self._is_latched and self._is_holding(now) and not self.moving(now)
        return self._held_values() if is_held else None

    def resume_hold(self, values: Sequence[float], now: float) -> None:
        """Go on with another process's hold, even if the latest states are from before it."""
        self.running, self._is_latched = False, True
        self._sent_at, self._repeat_until = now, now + self.repeat_time
        self._hold_at(values)

    def hear_another(self) -> None:
        """Someone else commands the controller. Unless latched, a hold must not fight them."""
        if not (self._is_latched or self.running or self.braking):
            self.forget()

    def shift_clock(self, seconds: float) -> None:
        self._sent_at += seconds
        self._repeat_until += seconds

    @property
    def _max_credit(self) -> float:
        return self.period + self._safety.stream_jitter

    def _is_holding(self, now: float) -> bool:
        return now < self._repeat_until

    def _begin_braking(self, now: float) -> None:
        self.running = False
        self._prepare_brake(now)
        self.braking = True
        self._continue_braking(now, self._first_step_time(now))

    def _first_step_time(self, now: float) -> float:
        return min(TICK_PERIOD, self.period)

    def _continue_braking(self, now: float, elapsed: float) -> None:
        step = self._next_braking_step(now, elapsed)
        self._repeat_until = now + self.repeat_time
        self._remember(step, now)
        self._context.outputs.send_values(self.name, step.values)

    def _remember(self, step: Step, now: float) -> None:
        self._credit = max(self._time_credit(now) - step.cost, 0.0)
        self.last, self._sent_at = step, now
        self.watch(now, now + SETTLE_TIME + self._safety.command_timeout)

    def _time_credit(self, now: float) -> float:
        """Commands that were delayed may catch up, but never run ahead of real time by more."""
        return min(self._credit + now - self._sent_at, self._max_credit)

    def _rows_between(self, old: Sequence[float], new: Sequence[float]) -> list[list[float]]:
        """Each axis's limits, for a change from one velocity to the other."""
        return self._rows

    def _time_to_change(self, old: Sequence[float], new: Sequence[float]) -> float:
        rows = self._rows_between(old, new)
        return max([abs(b - a) / row[3] for a, b, row in zip(old, new, rows, strict=True)])

    def _braking_time(self, velocities: Sequence[float]) -> float:
        """A stop slows all axes in step, so it lasts as long as the slowest needs."""
        return self._time_to_change(velocities, [0.0] * len(velocities)) / BRAKING_SHARE

    def _check_instant(
        self, positions: Sequence[float], velocities: Sequence[float], lasting: float, now: float
    ) -> list[Finding]:
        """Judge this moment, and the straight way to rest: `lasting` s at these velocities."""
        self._checked_rest = None
        if not any(velocities):
            return []
        context = self._context
        instant = Instant(now, self.limits, positions, velocities, lasting, context.senses.scans)
        findings = [finding for check in self._checks for finding in check.of_instant(instant)]
        if findings or not (self._sweeping_checks and context.body and positions):
            return findings
        at_rest = [
            at + velocity * lasting for at, velocity in zip(positions, velocities, strict=True)
        ]
        pose, others = context.pose(self.axes, now), self.movements_around(now)
        way = context.body.way_to_rest(pose, self.axes, velocities, at_rest, others)
        instant = instant._replace(way=way)
        findings = [f for check in self._sweeping_checks for f in check.of_instant(instant)]
        self._checked_rest = None if findings else at_rest
        return findings
