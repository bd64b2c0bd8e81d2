"""Streamed positions. The controller jumps to each one, so the steps are what is limited."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from meta_agent_ros.guard.ports.port import ASTRAY_TOLERANCES, SETTLE_TIME, Context
from meta_agent_ros.guard.ports.stream import SLACK, Step, StreamPort
from meta_agent_ros.guard.stop.hold import Hold
from meta_agent_ros.guard.stop.machine import IDLE
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.validation.verdict import Finding

_CLOCK_DRIFT = 0.99  # a sender's clock may run this much faster than ours
_LONGEST_LEAD = 0.02  # seconds by which a stop sets out ahead of a measured position


class PositionPort(StreamPort):
    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self._held = self._new_hold()
        self._braked_from: Array | None = None  # (2, joints): the command's lead, and its velocity

    def reference(self, time: float) -> Array | None:
        return None if self.state is IDLE else np.array(self.last.values)

    def motion(self, now: float) -> Array:
        """(3, joints): the command that the next one follows on from."""
        states, last = self._context.robot_state.require(self.axes, now), self.last
        if self.state is IDLE:
            last = _resting([state.position for state in states])
        elif self._has_stalled(now):
            last = _resting(last.values)
        return np.array([last.values, last.velocities, last.accelerations])

    def commanded_velocities(self, now: float) -> Sequence[float]:
        return () if self._has_stalled(now) else self.last.velocities

    def tick(self, now: float, is_latched: bool) -> Finding | None:
        if not is_latched:
            self.yield_if_displaced(now)
        return super().tick(now, is_latched)

    def release(self) -> None:
        super().release()
        self._held = self._new_hold()

    def recall(self, memory: Any) -> None:
        """By now the last command is too old to go on from."""
        self.yield_joints()

    def _gate_rows(self) -> list[list[float]]:
        return [row[:4] for row in self._rows]

    def _examine(self, values: Sequence[float], now: float) -> Step:
        states = self._context.robot_state.require(self.axes, now)
        last, origin = self.last, list[float]()
        if not self._is_recent(now):
            last = _resting(origin := self._origin(values, [state.position for state in states]))
            if findings := self._first_step_findings(origin, states, now):
                return _resting(values)._replace(findings=findings)
        elif self._has_stalled(now):
            last = _resting(last.values)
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
        cost = self.period * _CLOCK_DRIFT
        step = Step(values, findings, velocities, accelerations, cost, origin=origin)
        # The next command may already slow down, hence half a step less.
        lasting = max(self.braking_time(velocities) - self.period, 0) / 2
        return self._with_way_to_rest(step, values, lasting, now)

    def _first_step_findings(
        self, origin: Sequence[float], states: Sequence[JointState], now: float
    ) -> list[Finding]:
        """A stream may begin a tolerance away, and many such steps must not add up to a contact."""
        if not self._context.profile.collision:
            return []
        steps = [to - state.position for to, state in zip(origin, states, strict=True)]
        findings = self._with_way_to_rest(Step(origin, [], steps), origin, 0.0, now).findings
        return [finding for finding in findings if finding.quantity == "clearance"]

    def _is_recent(self, now: float) -> bool:
        """Trial gains keep the joints watched, but not their last command in mind."""
        forgotten_at = self.stepped_at + SETTLE_TIME + self._safety.command_timeout
        return self.state is not IDLE and now <= min(self.watch_until, forgotten_at)

    def _has_stalled(self, now: float) -> bool:
        """The joints have had time to stop at the last command."""
        return now - self.stepped_at > self._max_credit + self.period

    def _origin(self, values: Sequence[float], measured: list[float]) -> list[float]:
        """Where a new stream sets out from: the joints, or the command that they still hold."""
        origin = []
        for index, (value, position) in enumerate(zip(values, measured, strict=True)):
            low, high = min(self._rows[index][0], position), max(self._rows[index][1], position)
            if abs(value - position) <= self.limits.tolerance[index] and low <= value <= high:
                origin.append(value)
            else:
                held = position if self.state is IDLE else self.last.values[index]
                origin.append(held if abs(value - held) < abs(value - position) else position)
        return origin

    def _new_hold(self) -> Hold:
        return Hold(self.limits, ASTRAY_TOLERANCES * self.limits.tolerance)

    def _prepare_brake(self, now: float) -> None:
        self._held, self._braked_from = self._new_hold(), None
        if self.state is not IDLE:
            self.last = _resting(self.last.values) if self._has_stalled(now) else self.last
            return
        position, _, _, time = np.array(self._context.robot_state.require(self.axes, now)).T
        velocity = np.clip(self.seen_velocities(now), -self.limits.velocity, self.limits.velocity)
        lead = now - time + min(self._safety.latency / 2, _LONGEST_LEAD)
        values = self._within_range(position, velocity * lead)
        self.last, self.stepped_at = _resting(values)._replace(velocities=velocity.tolist()), now
        self._gate.start_from(values, self.last.velocities)

    def _first_step_time(self, now: float) -> float:
        """The positions go on in time with those before."""
        return min(max(now - self.stepped_at, 0), self._safety.latency)

    def _next_braking_step(self, now: float, elapsed: float) -> Step:
        velocities = self._slowed(self.last.velocities, elapsed)
        position, travel = np.array(self.last.values), np.multiply(velocities, elapsed)
        if not self._joints.faults and (states := self.fresh_states(now)):
            travel = self._near_the_joints(position, travel, np.array(states).T, now)
        return _resting(self._within_range(position, travel))._replace(velocities=velocities)

    def _near_the_joints(self, command: Array, travel: Array, states: Array, now: float) -> Array:
        """Joints stall while commands are lost, and would leap at the next one that arrives.

        So a stop leads them by no more than their speed explains, by the lead that it began with.
        """
        lead = self.limits.difference(command + travel, states[0] + states[1] * (now - states[3]))
        if self._braked_from is None:
            self._braked_from = np.array([lead, self.last.velocities])
        first_lead, velocity = self._braked_from
        way, speed = np.sign(velocity), np.maximum(np.abs(velocity), self.limits.rest_velocity)
        allowed = np.abs(first_lead) * np.clip(way * states[1] / speed, 0, 1)
        excess = way * lead - allowed - self.limits.tolerance
        return np.asarray(travel - way * np.clip(excess, 0, np.abs(travel)))

    def _next_holding_step(self, now: float, is_latched: bool) -> Step:
        """Only a PID gives under a hand. A stiff drive that seems to is measured wrongly."""
        if not (is_latched and self.controller.message_type.endswith("MultiDOFCommand")):
            return self.last
        return _resting(self.give_way(self._held, np.array(self.last.values), now).tolist())

    def _within_range(self, position: Array, step: Array) -> list[float]:
        low, high = np.minimum(self.limits.low, position), np.maximum(self.limits.high, position)
        values: list[float] = np.clip(position + step, low, high).tolist()
        return values


def _resting(values: Sequence[float]) -> Step:
    zeros = [0.0] * len(values)
    return Step(values, [], zeros, zeros)
