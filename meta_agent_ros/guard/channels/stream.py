"""What streamed commands share: their shape, their pace and their silence."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meta_agent_ros.guard.channels.channel import SETTLE_TIME, Channel, Context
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

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self.period = 1 / self.controller.command_rate
        self.axes = self.limits.names
        self.running = False
        self.braking = False
        self.last = Step((), [])
        self._sent_at = -math.inf
        self._credit = 0.0
        self._max_credit = self.period + self._safety.stream_jitter
        # The longest that a command stays in force after it should have been stopped.
        self._reaction = self._safety.state_timeout + self._safety.latency
        limits = self.limits
        columns = limits.low, limits.high, limits.velocity, limits.acceleration, limits.jerk
        self._rows: list[list[float]] = np.array(columns).T.tolist()

    @abstractmethod
    def _examine(self, values: Sequence[float], now: float) -> Step: ...

    @abstractmethod
    def _next_braking_step(self, now: float, elapsed: float) -> Step:
        """The next command of a stop. It clears `braking` with the last one."""

    def _held_findings(self, now: float) -> list[Finding]:
        """Why the command in force may stay no longer."""
        return []

    def prepare(self, values: Sequence[float], now: float) -> Step:
        if len(values) != len(self.axes):
            cause = f"{len(values)} values for the {len(self.axes)} of {self.name}"
            raise RejectionError(Finding(cause, quantity="format"))
        if not math.isfinite(sum(values)):
            worst = max(range(len(values)), key=lambda i: (math.isnan(values[i]), abs(values[i])))
            cause = f"the command is {values[worst]}, not a usable number"
            raise RejectionError(Finding(cause, joint=self.axes[worst], quantity="format"))
        if self.status.lifecycle not in ("", "active"):
            raise RejectionError(Finding(self.inactivity(now), quantity="controller"))
        step = self._examine(values, now)
        if step.cost > self._time_credit(now):
            cause = f"commands come faster than the command_rate of {1 / self.period:g} Hz"
            step.findings.append(Finding(cause, quantity="rate"))
        return step

    def send(self, step: Step, now: float) -> None:
        self._context.outputs.send_values(self.name, step.values)
        self._remember(step, now)
        self.running, self.braking = True, False

    def moving(self, now: float) -> bool:
        return self.running or self.braking

    def tick(self, now: float) -> Finding | None:
        silence = now - self._sent_at
        if self.braking:
            self._continue_braking(now)
        elif self.running and silence > (timeout := self._safety.command_timeout):
            self.brake(now, "")
            cause = "the stream fell silent"
            return Finding(cause, quantity="command_age", value=silence, limit=timeout, unit="s")
        elif self.running and silence > self.period and (findings := self._held_findings(now)):
            self.brake(now, "")
            return findings[0]
        return None

    def brake(self, now: float, reason: str) -> None:
        if self.running:
            self.running, self.braking = False, True
            self._continue_braking(now)

    def shift_clock(self, seconds: float) -> None:
        self._sent_at += seconds

    def _continue_braking(self, now: float) -> None:
        step = self._next_braking_step(now, min(max(now - self._sent_at, 0), self._safety.latency))
        self._context.outputs.send_values(self.name, step.values)
        self._remember(step, now)

    def _remember(self, step: Step, now: float) -> None:
        self._credit = max(self._time_credit(now) - step.cost, 0.0)
        self.last, self._sent_at = step, now
        self.watch(now, now + SETTLE_TIME + self._safety.command_timeout)

    def _time_credit(self, now: float) -> float:
        """Commands that were delayed may catch up, but never run ahead of real time by more."""
        return min(self._credit + now - self._sent_at, self._max_credit)

    def _no_room(self, index: int, position: float, velocity: float, way: float) -> Finding:
        limit = self._rows[index][velocity > 0]
        rest = position + math.copysign(way, velocity)
        return self.limits.exceeded(index, "position", rest, limit, cause="no room to brake")

    def _body_findings(
        self, velocities: Sequence[float], at_rest: Sequence[float], now: float
    ) -> list[Finding]:
        body = self._context.body
        if not body or not any(velocities):
            return []
        pose = self._context.pose(self.axes, now) | self._context.senses.pose(self.axes, now)
        return body.check_instant(pose, self.axes, np.array(velocities), np.array(at_rest))
