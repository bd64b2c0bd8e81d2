"""Streamed efforts. Zero effort would drop the arm, so a stop is a spring and damper."""

import math
from collections.abc import Sequence

import numpy as np

from meta_agent_ros.guard.channels.channel import Context
from meta_agent_ros.guard.channels.stream import Step, StreamChannel
from meta_agent_ros.validation.verdict import Finding, RejectionError


class EffortStream(StreamChannel):
    required_limits = ("max_acceleration", "max_effort")

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        hold = self.controller.hold
        for joint in self.axes:
            if joint not in hold:
                cause = f"missing limit: to stop it, controller {name} must give its hold gains"
                raise RejectionError(Finding(cause, joint=joint, quantity="joint"))
        self._kp, self._kd = np.array([(hold[joint].kp, hold[joint].kd) for joint in self.axes]).T
        self._max_efforts: list[float] = self.limits.effort.tolist()
        self._hold_at: np.ndarray | None = None
        self._gravity = np.zeros(len(self.axes))

    def send(self, step: Step, now: float) -> None:
        super().send(step, now)
        self._hold_at = None

    def moving(self, now: float) -> bool:
        return self.running

    def watch(self, now: float, until: float) -> None:
        # The hold goes on for ever. Were it watched for ever, no stop could be reset.
        if not self.braking:
            super().watch(now, until)

    def _examine(self, values: Sequence[float], now: float) -> Step:
        findings = [
            self.limits.exceeded(index, "effort", abs(effort), self._max_efforts[index])
            for index, effort in enumerate(values)
            if abs(effort) > self._max_efforts[index]
        ]
        return Step(values, findings or self._held_findings(now))

    def _held_findings(self, now: float) -> list[Finding]:
        """An effort says little about the motion that follows, so the measured one is checked."""
        findings, velocities, rests = [], [], []
        for index, state in enumerate(self._context.senses.require(self.axes, now)):
            low, high, max_velocity, max_acceleration, _ = self._rows[index]
            velocity, speed = state.velocity, abs(state.velocity)
            way = speed * (self._reaction + speed / (2 * max_acceleration))
            rest = state.position + math.copysign(way, velocity)
            if speed > max_velocity:
                findings.append(self.limits.exceeded(index, "velocity", speed, max_velocity))
            elif (
                rest > high if velocity > 0 else rest < low
            ) and speed > self.limits.rest_velocity[index]:
                findings.append(self._no_room(index, state.position, velocity, way))
            velocities.append(velocity)
            rests.append(rest)
        return findings or self._body_findings(velocities, rests, now)

    def _next_braking_step(self, now: float, elapsed: float) -> Step:
        senses, body, efforts = self._context.senses, self._context.body, self._gravity
        latest = senses.joints.latest
        if body and body.needs(self.axes) <= latest.keys():
            gravity = body.gravity({name: state.position for name, state in latest.items()})
            efforts = self._gravity = np.array([gravity.get(name, 0.0) for name in self.axes])
        try:
            position, velocity = np.array([state[:2] for state in senses.require(self.axes, now)]).T
        except RejectionError:
            # Feedback on an old state would push without end.
            self._hold_at = None
        else:
            if self._hold_at is None:
                self._hold_at = position
            error = self.limits.difference(self._hold_at, position)
            efforts = efforts + self._kp * error - self._kd * velocity
        return Step(np.clip(efforts, -self.limits.effort, self.limits.effort).tolist(), [])
