"""Streamed efforts. Zero effort would drop the arm, so a stop is a ramp that ends in a hold."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from meta_agent_ros.guard.channels.channel import ASTRAY_TOLERANCES, Context
from meta_agent_ros.guard.channels.hold import Hold
from meta_agent_ros.guard.channels.hold_feedback import HoldFeedback
from meta_agent_ros.guard.channels.stream import Step, StreamChannel
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.validation.verdict import Finding, RejectionError, Severity

_NOTABLE_PACE = 0.5  # one halving can come of a bump or a hand


class EffortStream(StreamChannel):
    """The guard runs the loop: a reference that slows to rest, the efforts that the URDF says it
    takes, and the `hold` gains on the error. Behind stale states, only the first two are left.
    """

    required_limits = ("max_acceleration", "max_effort")
    repeat_time = math.inf

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        hold = self.controller.hold
        for joint in self.axes:
            if joint not in hold:
                cause = f"missing limit: to stop it, controller {name} must give its hold gains"
                raise RejectionError(Finding(cause, joint=joint, quantity="joint"))
        kp, kd = np.array([(hold[joint].kp, hold[joint].kd) for joint in self.axes]).T
        self._feedback = HoldFeedback(kp, kd, self.limits.rest_velocity, self._safety.latency)
        self._max_efforts: list[float] = self.limits.effort.tolist()
        self._last_seen: dict[str, JointState] = {}  # a state that turns NaN leaves the senses
        self._position, self._velocity = np.zeros((2, len(self.axes)))  # of the reference
        self._hold = Hold(self.limits, math.inf, integrates=False)
        self._was_blind = self._was_softened = False

    def tick(self, now: float) -> Finding | None:
        return super().tick(now) or self._news_of_softening()

    def memory(self, now: float) -> Any:
        return self.commanded_at, self.needs_the_guard(now)

    def recall(self, memory: Any) -> None:
        self.forget()
        self.commanded_at, self.running = memory

    def needs_the_guard(self, now: float) -> bool:
        return self.moving(now) or self._is_holding(now)

    def shift_clock(self, seconds: float) -> None:
        super().shift_clock(seconds)
        self._last_seen = {n: s._replace(time=s.time + seconds) for n, s in self._last_seen.items()}

    def _news_of_softening(self) -> Finding | None:
        pace, joint = min(zip(self._feedback.paces, self.axes, strict=True))
        was_softened = self._was_softened
        self._was_softened = pace < 1 if was_softened else pace < _NOTABLE_PACE
        if was_softened or not self._was_softened:
            return None
        cause = (
            "it swung in its hold, which is now softer and may sag: the machine is overloaded,"
            " commands take longer than safety.latency to arrive, or its hold gains are too high"
        )
        return Finding(cause, Severity.WARNING, joint=joint, quantity="stop")

    def _examine(self, values: Sequence[float], now: float) -> Step:
        findings = [
            self.limits.exceeded(index, "effort", abs(effort), self._max_efforts[index])
            for index, effort in enumerate(values)
            if abs(effort) > self._max_efforts[index]
        ]
        return Step(values, findings or self._held_findings(now))

    def _held_findings(self, now: float) -> list[Finding]:
        """An effort says little about the motion that follows, so the measured one is checked."""
        states = self._context.senses.require(self.axes, now)
        self._last_seen |= self._context.senses.joints.latest
        velocities = [self._velocity_of(index, state, now) for index, state in enumerate(states)]
        findings = [
            self.limits.exceeded(index, "velocity", abs(velocity), row[2])
            for index, (velocity, row) in enumerate(zip(velocities, self._rows, strict=True))
            if abs(velocity) > row[2]
        ]
        lasting = self.reaction + self._braking_time(velocities) / 2
        positions = [state.position for state in states]
        return findings or self._check_instant(positions, velocities, lasting, now)

    def _velocity_of(self, index: int, state: JointState, now: float) -> float:
        is_slow = abs(state.velocity) <= self.limits.rest_velocity[index]
        return 0.0 if is_slow or self._stillness.rests(self.axes[index], now) else state.velocity

    def _can_hold(self) -> bool:
        """At rest under someone else's efforts, the joints are best left to those."""
        return self._repeat_until == math.inf

    def _held_values(self) -> Sequence[float]:
        return tuple(self._position.tolist())

    def _hold_at(self, values: Sequence[float]) -> None:
        self._set_out_from(np.array(values), np.zeros(len(values)))

    def _prepare_brake(self, now: float) -> None:
        self._last_seen |= self._context.senses.joints.latest
        states = [self._last_seen[name] for name in self.axes]
        ages = np.clip([now - state.time for state in states], 0, self.reaction)
        velocity = np.array([self._velocity_of(i, s, now) for i, s in enumerate(states)])
        position = np.array([state.position for state in states]) + velocity * ages
        self._set_out_from(position, velocity)

    def _set_out_from(self, position: Array, velocity: Array) -> None:
        self._position, self._velocity = position, velocity
        self._hold, self._was_blind = Hold(self.limits, math.inf, integrates=False), False
        self._feedback.restart()

    def _next_braking_step(self, now: float, elapsed: float) -> Step:
        before = self._velocity
        needed = self._braking_time(before.tolist())
        self._velocity = before * max(1 - elapsed / needed, 0.0) if needed else before
        self._position = self._position + (before + self._velocity) / 2 * min(elapsed, needed)
        self.braking = bool(self._velocity.any())
        return self._track(now, -before / needed if self.braking else 0 * before)

    def _next_holding_step(self, now: float) -> Step:
        if not self._was_blind:
            # Without a latch it bears more load, but not a joint that another has taken away.
            self._hold.tolerances = 1 if self._is_latched else ASTRAY_TOLERANCES
            self._position = self.give_way(self._hold, self._position, now)
        return self._track(now, 0 * self._position)

    def _track(self, now: float, acceleration: Array) -> Step:
        self._last_seen |= self._context.senses.joints.latest
        if (states := self.fresh_states(now)) is None:
            # Feedback on an old state would push without end.
            self._was_blind = True
            efforts = self._feed_forward(self._position, acceleration)
        else:
            if self._was_blind:
                self._prepare_brake(now)
                self.braking = bool(self._velocity.any())
            position, velocity, _, time = np.array(states).T
            error = self.limits.difference(self._position, position + self._velocity * (now - time))
            rests = [self._stillness.rests(axis, now) for axis in self.axes]
            feedback = self._feedback.efforts(
                error, self._velocity - velocity, now - time, rests, now
            )
            efforts = self._feed_forward(position, acceleration) + feedback
        return Step(np.clip(efforts, -self.limits.effort, self.limits.effort).tolist(), [])

    def _feed_forward(self, position: Array, acceleration: Array) -> Array:
        body = self._context.body
        pose = {n: s.position for n, s in self._last_seen.items() if math.isfinite(s.position)}
        if not body or not body.needs(self.axes) <= pose.keys():
            return np.zeros(len(self.axes))
        pose |= dict(zip(self.axes, position.tolist(), strict=True))
        return body.efforts(pose, self.axes, self._velocity, acceleration)
