"""Plays the guard's steps on the loop's clock, and the last one's way to rest."""

import math

import numpy as np

from meta_agent_ros.hardware.control.guarded import GuardedStep
from meta_agent_ros.sim.guarded.limits import Limits
from meta_agent_ros.sim.guarded.reference import Target

_DRIFT, _JUMP = 0.01, 0.5
_MAX_COAST, _HARDER = 0.02, 1.1


class SenderClock:
    def __init__(self) -> None:
        self.offset = math.inf
        self._heard_at = self._newest = 0.0

    def take(self, stamp: float, now: float) -> bool:
        """False if a later step has come already."""
        self.offset += _DRIFT * (now - self._heard_at)
        self._heard_at = now
        if abs(now - stamp - self.offset) > _JUMP:
            self.offset = now - stamp
        elif stamp <= self._newest:
            return False
        self.offset, self._newest = min(self.offset, now - stamp), stamp
        return True


class Segment:
    def __init__(
        self, step: GuardedStep, start: float, before: GuardedStep | None, limits: Limits
    ) -> None:
        self.step, self._due = step, start + step.period
        self.values, self._velocities = np.array(step.values), np.array(step.velocities)
        self._span, self._slope = step.period, self._velocities
        self._acceleration = np.zeros(len(self.values))
        if before and 1e-6 < (span := step.stamp - before.stamp) < 3 * step.period:
            self._span, self._slope = span, (self.values - before.values) / span
            self._acceleration = (self._velocities - before.velocities) / span
        speeds = np.maximum(np.abs(self._velocities), 1e-12)
        shortest = float(np.max(speeds / (_HARDER * limits.braking)))
        slack = float(np.min(limits.tolerance / speeds))
        self._coast = min(max(step.time_to_rest - shortest, 0.0) / 2 + slack, _MAX_COAST)
        self._braking = max(step.time_to_rest - 2 * self._coast, shortest)

    def is_braking(self, now: float) -> bool:
        return now > self._due + self._coast

    def is_over(self, now: float) -> bool:
        return now > self._due + self._coast + self._braking

    def is_overdue(self, now: float) -> bool:
        return now > self._due + _MAX_COAST

    def at(self, now: float) -> Target:
        time = max(now - self._due, -self._span)
        if time < 0:
            way = time * (self._slope + self._acceleration * (time + self._span) / 2)
            velocity, acceleration = (
                self._velocities + time * self._acceleration,
                self._acceleration,
            )
        else:
            braked = min(max(time - self._coast, 0.0), self._braking)
            left = 1 - braked / self._braking
            way = self._velocities * (min(time, self._coast) + braked * (1 + left) / 2)
            velocity, slows = self._velocities * left, braked > 0 and left > 0
            acceleration = (
                self._acceleration if time <= 1e-9 else -self._velocities / self._braking * slows
            )
        return Target(self.values + way, velocity, acceleration, is_checked=True)
