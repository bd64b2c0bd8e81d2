"""Streamed positions. The controller jumps to each one, so the steps are what is limited."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from meta_agent_ros.guard.channels.channel import ASTRAY_TOLERANCES, SETTLE_TIME, Context
from meta_agent_ros.guard.channels.hold import Hold
from meta_agent_ros.guard.channels.stream import SLACK, Step, StreamChannel
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.validation.verdict import Finding

_CLOCK_DRIFT = 0.99  # a sender's clock may run this much faster than ours
_LONGEST_LEAD = 0.02  # seconds by which a stop sets out ahead of a measured position


class PositionStream(StreamChannel):
    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self._hold = self._new_hold()
        self._braked_from: Array | None = None  # (3, joints): command, its lead, and its velocity

    def reference(self, time: float) -> Array | None:
        return np.array(self.last.values) if len(self.last.values) else None

    def motion(self, now: float) -> Array:
        """(3, joints): the command that the next one follows on from."""
        states, last = self._context.senses.require(self.axes, now), self.last
        if not len(last.values):
            last = self._resting([state.position for state in states])
        elif self._has_stalled(now) or not self.moving(now):
            last = self._resting(last.values)
        return np.array([last.values, last.velocities, last.accelerations or [0.0] * len(states)])

    def tick(self, now: float) -> Finding | None:
        if not self._is_latched:
            self.forget_if_displaced(now)
        return super().tick(now)

    def release(self) -> None:
        super().release()
        self._hold, self._least_errors = self._new_hold(), None

    def forget(self) -> None:
        super().forget()
        self.last = Step((), [])

    def recall(self, memory: Any) -> None:
        # By now the last command is too old to go on from.
        super().recall(memory)
        self.forget()

    def _examine(self, values: Sequence[float], now: float) -> Step:
        states = self._context.senses.require(self.axes, now)
        last = self.last
        if not self._is_recent(now):
            last = self._anchor(values, [state.position for state in states])
            if findings := self._first_step_findings(last.values, states, now):
                return self._resting(values)._replace(findings=findings)
        elif self._has_stalled(now):
            last = self._resting(last.values)
        rate, exceeded = 1 / self.period, self.limits.exceeded
        findings, velocities, accelerations = [], [], []
        for index, (low, high, max_velocity, max_acceleration, max_jerk) in enumerate(self._rows):
            position, before = values[index], last.values[index]
            velocity = (position - before) * rate
            acceleration = (velocity - last.velocities[index]) * rate
            jerk = (acceleration - last.accelerations[index]) * rate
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
            velocities.append(velocity)
            accelerations.append(acceleration)
        # The next command may already slow down, hence half a step less.
        lasting = max(self._braking_time(velocities) - self.period, 0) / 2
        findings = findings or self._check_instant(values, velocities, lasting, now)
        return Step(values, findings, velocities, accelerations, self.period * _CLOCK_DRIFT)

    def _first_step_findings(
        self, anchor: Sequence[float], states: Sequence[JointState], now: float
    ) -> list[Finding]:
        """A stream may begin a tolerance away, and many such steps must not add up to a contact."""
        if not self._context.profile.collision:
            return []
        steps = [to - state.position for to, state in zip(anchor, states, strict=True)]
        return [
            f for f in self._check_instant(anchor, steps, 0.0, now) if f.quantity == "clearance"
        ]

    def _is_recent(self, now: float) -> bool:
        """Trial gains keep the joints watched, but not their last command in mind."""
        forgotten_at = self._sent_at + SETTLE_TIME + self._safety.command_timeout
        return len(self.last.values) > 0 and now <= min(self.watch_until, forgotten_at)

    def _has_stalled(self, now: float) -> bool:
        """The joints have had time to stop at the last command."""
        return now - self._sent_at > self._max_credit + self.period

    def _anchor(self, values: Sequence[float], measured: list[float]) -> Step:
        """Where a new stream sets out from: the joints, or the command that they still hold."""
        anchors = []
        for index, (value, position) in enumerate(zip(values, measured, strict=True)):
            tolerance, (low, high) = self.limits.tolerance[index], self._rows[index][:2]
            if abs(value - position) <= tolerance and min(low, position) <= value <= max(
                high, position
            ):
                anchors.append(value)
            else:
                held = self.last.values[index] if len(self.last.values) else position
                anchors.append(held if abs(value - held) < abs(value - position) else position)
        return self._resting(anchors)

    def _new_hold(self) -> Hold:
        return Hold(self.limits, ASTRAY_TOLERANCES * self.limits.tolerance)

    def _prepare_brake(self, now: float) -> None:
        self._hold, self._braked_from = self._new_hold(), None
        if len(self.last.values):
            self.last = self._resting(self.last.values) if self._has_stalled(now) else self.last
            return
        position, velocity, _, time = np.array(self._context.senses.require(self.axes, now)).T
        velocity = np.clip(velocity, -self.limits.velocity, self.limits.velocity)
        velocity *= [self._stillness.moves(axis, now) for axis in self.axes]
        lead = now - time + min(self._safety.latency / 2, _LONGEST_LEAD)
        self.last = Step(self._within_range(position, velocity * lead), [], velocity.tolist())
        self._sent_at = now

    def _first_step_time(self, now: float) -> float:
        """The positions go on in time with those before."""
        return min(max(now - self._sent_at, 0), self._safety.latency)

    def _next_braking_step(self, now: float, elapsed: float) -> Step:
        position, velocity = np.array(self.last.values), np.array(self.last.velocities)
        needed = self._braking_time(self.last.velocities)
        velocity = velocity * (max(1 - elapsed / needed, 0.0) if needed else 0.0)
        self.braking = bool(velocity.any())
        values = self._within_range(position, velocity * elapsed)
        if states := self.fresh_states(now):
            values = self._near_the_joints(np.array(values), np.array(states).T, now).tolist()
        return Step(values, [], velocity.tolist(), [0.0] * len(velocity))

    def _near_the_joints(self, command: Array, states: Array, now: float) -> Array:
        """Joints stall while commands are lost, and would leap at the next one that arrives.

        So a stop leads them by no more than their speed explains, by the lead that it began with.
        """
        measured = states[0] + states[1] * (now - states[3])
        if self._braked_from is None:
            last = np.array(self.last.values)
            lead = self.limits.difference(command, measured)
            self._braked_from = np.array([last, lead, self.last.velocities])
        first, lead, velocity = self._braked_from
        way, speed = np.sign(velocity), np.maximum(np.abs(velocity), self.limits.rest_velocity)
        allowed = np.abs(lead) * np.clip(way * states[1] / speed, 0, 1) + self.limits.tolerance
        excess = way * self.limits.difference(command, measured) - allowed
        return np.asarray(command - way * np.clip(excess, 0, way * (command - first)))

    def _next_holding_step(self, now: float) -> Step:
        if not self._is_latched:
            return self.last
        return self._resting(self.give_way(self._hold, np.array(self.last.values), now).tolist())

    def _within_range(self, position: Array, step: Array) -> list[float]:
        low, high = np.minimum(self.limits.low, position), np.maximum(self.limits.high, position)
        values: list[float] = np.clip(position + step, low, high).tolist()
        return values
