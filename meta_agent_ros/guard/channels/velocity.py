"""Streamed velocities. A stop is a ramp to zero."""

from collections.abc import Sequence
from typing import Any

from meta_agent_ros.guard.channels.channel import Context
from meta_agent_ros.guard.channels.stream import SLACK, Step, StreamChannel
from meta_agent_ros.guard.checks.limits import BRAKING_SHARE
from meta_agent_ros.validation.verdict import Finding

# Of the acceleration limit. A ramp is a staircase, which at the limit the true motion exceeds.
_RAMP_SHARE = 0.9


class VelocityStream(StreamChannel):
    required_limits: tuple[str, ...] = ("max_acceleration",)

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self._set_out_from([0.0] * len(self.axes))

    def positions(self, now: float) -> list[float]:
        return [state.position for state in self._context.senses.require(self.axes, now)]

    def forget(self) -> None:
        super().forget()
        self._set_out_from([0.0] * len(self.axes))

    def memory(self, now: float) -> Any:
        return self.commanded_at, self.moving(now), tuple(self.last.values)

    def recall(self, memory: Any) -> None:
        self.forget()
        self.commanded_at, self.running, values = memory
        self._set_out_from(values)

    def _examine(self, values: Sequence[float], now: float) -> Step:
        last, rate, ramp = self.last, 1 / self.period, self.controller.ramp
        allowed = min(self.period, self._time_credit(now))
        sent = self.ramped(values, allowed, _RAMP_SHARE) if ramp else values
        findings, accelerations, cost = [], [], 0.0
        for index, (_, _, max_velocity, max_acceleration, max_jerk) in enumerate(
            self._rows_between(last.values, sent)
        ):
            change = sent[index] - last.values[index]
            acceleration = change * rate
            jerk = (acceleration - last.accelerations[index]) * rate
            if ramp:
                max_velocity = self._rows_between(last.values, values)[index][2]
            if abs(values[index]) > max_velocity * SLACK:
                findings.append(self._exceeded(index, "velocity", values[index], max_velocity))
            elif abs(acceleration) > max_acceleration * SLACK:
                findings.append(
                    self._exceeded(index, "acceleration", acceleration, max_acceleration)
                )
            elif abs(jerk) > max_jerk * SLACK and not ramp:
                findings.append(self._exceeded(index, "jerk", jerk, max_jerk))
            elif abs(change) > cost * max_acceleration:
                cost = abs(change) / max_acceleration
            accelerations.append(acceleration)
        findings = findings or self._room_findings(sent, now)
        return Step(sent, findings, (), accelerations, cost / SLACK)

    def _held_findings(self, now: float) -> list[Finding]:
        return self._room_findings(self.last.values, now)

    def _room_findings(self, velocities: Sequence[float], now: float) -> list[Finding]:
        lasting = self.reaction + self._braking_time(velocities) / 2
        return self._check_instant(self.positions(now), velocities, lasting, now)

    def _prepare_brake(self, now: float) -> None:
        """An axis that is seen to do otherwise than it was told is braked from what it does."""
        values = list(self.last.values)
        for index, axis in enumerate(self.axes):
            if (state := self._stillness.fresh(axis, now)) and self._stillness.moves(axis, now):
                seen = [state.velocity] * len(values)
                _, _, max_velocity, max_acceleration, _ = self._rows_between(seen, seen)[index]
                lag = max_acceleration * (self._safety.latency + now - state.time)
                if not values[index] or abs(state.velocity - values[index]) > lag:
                    values[index] = min(max(state.velocity, -max_velocity), max_velocity)
        self._set_out_from(values)

    def _next_braking_step(self, now: float, elapsed: float) -> Step:
        zeros = [0.0] * len(self.axes)
        values = self.ramped(zeros, elapsed * BRAKING_SHARE)
        self.braking = any(values)
        return Step(values, [], (), zeros)

    def _set_out_from(self, values: Sequence[float]) -> None:
        self.last = Step(values, [], (), [0.0] * len(self.axes))

    def ramped(
        self, target: Sequence[float], seconds: float, held_back: float = 1.0
    ) -> Sequence[float]:
        """As far towards `target` as the acceleration limits allow, along a straight line."""
        needed = self._time_to_change(self.last.values, target)
        if needed <= seconds:
            return target
        share = seconds / needed * held_back
        return [
            old + (new - old) * share for old, new in zip(self.last.values, target, strict=True)
        ]

    def _exceeded(self, index: int, quantity: str, value: float, limit: float) -> Finding:
        return self.limits.exceeded(index, quantity, abs(value), limit)
