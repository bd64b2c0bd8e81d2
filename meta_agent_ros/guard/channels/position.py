"""Streamed positions. The controller jumps to each one, so the steps are what is limited."""

import math
from collections.abc import Sequence

import numpy as np

from meta_agent_ros.guard.channels.channel import SETTLE_TIME, Context
from meta_agent_ros.guard.channels.stream import SLACK, Step, StreamChannel
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.validation.verdict import Finding

_CLOCK_DRIFT = 0.99  # a sender's clock may run this much faster than ours


class PositionStream(StreamChannel):
    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self._rested_at: list[float] = []

    def reference(self, time: float) -> Array | None:
        return np.array(self.last.values) if len(self.last.values) else None

    def tick(self, now: float) -> Finding | None:
        if self._is_recent(now):
            latest = self._context.senses.joints.latest
            self._rested_at = [latest[n].position if n in latest else math.nan for n in self.axes]
        return super().tick(now)

    def _examine(self, values: Sequence[float], now: float) -> Step:
        states = self._context.senses.require(self.axes, now)
        last = self.last
        if not self._is_recent(now):
            last = self._anchor(values, [state.position for state in states])
        elif now - self._sent_at > self._max_credit + self.period:
            # The joints have had time to stop at the last command.
            last = self._resting(last.values)
        rate, exceeded = 1 / self.period, self.limits.exceeded
        findings, velocities, accelerations, rests = [], [], [], []
        for index, (low, high, max_velocity, max_acceleration, max_jerk) in enumerate(self._rows):
            position, before = values[index], last.values[index]
            velocity = (position - before) * rate
            acceleration = (velocity - last.velocities[index]) * rate
            jerk = (acceleration - last.accelerations[index]) * rate
            # The next command may already slow down, hence half a step less.
            way = max(velocity * velocity / (2 * max_acceleration) - abs(position - before) / 2, 0)
            rest = position + way if velocity > 0 else position - way
            if (position > high and velocity > 0) or (position < low and velocity < 0):
                findings.append(
                    exceeded(index, "position", position, high if velocity > 0 else low)
                )
            elif abs(velocity) > max_velocity * SLACK:
                findings.append(exceeded(index, "velocity", abs(velocity), max_velocity))
            elif abs(acceleration) > max_acceleration * SLACK:
                findings.append(
                    exceeded(index, "acceleration", abs(acceleration), max_acceleration)
                )
            elif abs(jerk) > max_jerk * SLACK:
                findings.append(exceeded(index, "jerk", abs(jerk), max_jerk))
            elif (rest > high and velocity > 0) or (rest < low and velocity < 0):
                findings.append(self._no_room(index, position, velocity, way))
            velocities.append(velocity)
            accelerations.append(acceleration)
            rests.append(rest)
        findings = findings or self._body_findings(velocities, rests, now)
        return Step(values, findings, velocities, accelerations, self.period * _CLOCK_DRIFT)

    def _is_recent(self, now: float) -> bool:
        """Trial gains keep the joints watched, but not their last command in mind."""
        return now <= min(
            self.watch_until, self._sent_at + SETTLE_TIME + self._safety.command_timeout
        )

    def _anchor(self, values: Sequence[float], measured: list[float]) -> Step:
        """Where a new stream sets out from: the joints, or the command that they still hold."""
        anchors = []
        for index, (value, position) in enumerate(zip(values, measured, strict=True)):
            tolerance, (low, high) = self.limits.tolerance[index], self._rows[index][:2]
            if abs(value - position) <= tolerance and min(low, position) <= value <= max(
                high, position
            ):
                anchors.append(value)
            elif self._rested_at and abs(position - self._rested_at[index]) <= tolerance:
                held = self.last.values[index] if len(self.last.values) else position
                anchors.append(held if abs(value - held) < abs(value - position) else position)
            else:
                anchors.append(position)
        return self._resting(anchors)

    def _resting(self, positions: Sequence[float]) -> Step:
        zeros = [0.0] * len(positions)
        return Step(positions, [], zeros, zeros)

    def _next_braking_step(self, now: float, elapsed: float) -> Step:
        position, velocity = np.array(self.last.values), np.array(self.last.velocities)
        if now - self._sent_at > self._max_credit + self.period:
            velocity *= 0
        slowing = np.minimum(self.limits.acceleration, 1e12) * max(elapsed, 1e-9)
        velocity = np.sign(velocity) * np.maximum(np.abs(velocity) - slowing, 0)
        low, high = np.minimum(self.limits.low, position), np.maximum(self.limits.high, position)
        position = np.clip(position + velocity * elapsed, low, high)
        self.braking = bool(velocity.any())
        return Step(position.tolist(), [], velocity.tolist(), [0.0] * len(velocity))
