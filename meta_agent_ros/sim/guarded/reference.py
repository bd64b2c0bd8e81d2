"""The motion that the loop commands. It changes only here, and only within the limits."""

from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.control.guarded import Limited
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.sim.guarded.limits import (
    ACCELERATION_SHARE,
    VELOCITY_SHARE,
    Limits,
    stopping_speed,
)

_CLOSING_TIME, _OVER_BRAKING, _OVERRUN = 0.02, 1.15, 0.01


class Target(NamedTuple):
    position: Array | None
    velocity: Array
    acceleration: Array | float = 0.0
    is_checked: bool = False


class Reference:
    def __init__(self, count: int) -> None:
        self.position, self.velocity = np.zeros(count), np.zeros(count)
        self.limited = np.zeros(count, int)

    def advance(self, target: Target, limits: Limits, reaction: float, period: float) -> None:
        wanted = self._wanted_velocity(target, limits, period)
        full = limits.acceleration * period
        own = np.minimum(ACCELERATION_SHARE * full, _OVER_BRAKING * limits.braking * period)
        most = np.clip(np.abs(target.acceleration) * period, own, full)
        change = target.acceleration * period
        change = np.clip(change / max(np.max(np.abs(change) / full), 1.0), -most, most)
        more = wanted - (self.velocity + change)
        room = most - np.copysign(1, more) * change + 1e-12
        free = self.velocity + change + self._scaled(more, room, Limited.ACCELERATION)
        distances = np.array([self.position - limits.low, limits.high - self.position])
        down, up = stopping_speed(distances - limits.tolerance, limits.braking, reaction)
        kept = np.clip(free, -down, up)
        self.limited[kept != free] |= Limited.RANGE.value
        self.velocity = np.clip(kept, self.velocity - full, self.velocity + full)
        self.position = self.position + self.velocity * period

    def brake(self, limits: Limits, share: float, reaction: float, period: float) -> None:
        if self.velocity.any():
            needed = max(period, np.max(np.abs(self.velocity) / (share * limits.braking)))
            slower = Target(None, self.velocity * (1 - period / needed), is_checked=True)
            self.advance(slower, limits, reaction, period)

    def _wanted_velocity(self, target: Target, limits: Limits, period: float) -> Array:
        wanted = target.velocity
        if target.position is not None:
            gap = target.position - target.velocity * period - self.position
            distance = np.maximum(np.abs(gap), 1e-9)
            braking = limits.braking
            target_time = np.maximum(np.sign(gap) * target.velocity, 0) / braking
            speeds = np.minimum(
                stopping_speed(distance, braking, _CLOSING_TIME),
                stopping_speed(distance, braking, target_time) + braking * _OVERRUN,
            )
            wanted = wanted + (speeds / distance).min() * gap
        checked = np.abs(target.velocity) * target.is_checked
        most = np.clip(checked, VELOCITY_SHARE * limits.velocity, limits.velocity)
        return self._scaled(wanted, most, Limited.VELOCITY)

    def _scaled(self, values: Array, most: Array, flag: Limited) -> Array:
        excess = np.abs(values) / most
        self.limited[excess > 1] |= flag.value
        return np.asarray(values / max(excess.max(), 1.0))
