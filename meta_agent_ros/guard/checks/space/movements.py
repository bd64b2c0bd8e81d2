"""Motions of some of the joints, with a bound on how far each joint goes between two moments."""

from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from meta_agent_ros.guard.checks.extrema import rate_bounds
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array


class Movement(Protocol):
    @property
    def joints(self) -> tuple[str, ...]: ...

    @property
    def span(self) -> tuple[float, float]: ...

    def positions(self, times: Array) -> Array:
        """(times, joints)"""

    def odometer(self, times: Array) -> Array:
        """(times, joints). Between two times, no joint travels further than its reading rises."""


class Line(NamedTuple):
    """Straight, in the joints, from time 0 to time 1."""

    joints: tuple[str, ...]
    first: Array
    last: Array

    @property
    def span(self) -> tuple[float, float]:
        return 0.0, 1.0

    def positions(self, times: Array) -> Array:
        return self.first + times[:, None] * (self.last - self.first)

    def odometer(self, times: Array) -> Array:
        return np.asarray(times[:, None] * np.abs(self.last - self.first))


_ODOMETERS: WeakKeyDictionary[Curve, tuple[Array, Array, Array]] = WeakKeyDictionary()


class Remainder(NamedTuple):
    """What is left of a curve."""

    curve: Curve
    begin: float = 0.0

    @property
    def joints(self) -> tuple[str, ...]:
        return self.curve.joints

    @property
    def span(self) -> tuple[float, float]:
        return min(max(self.begin, 0.0), self.curve.duration), self.curve.duration

    def positions(self, times: Array) -> Array:
        return self.curve.sample(times)

    def odometer(self, times: Array) -> Array:
        if self.curve not in _ODOMETERS:
            knots, speeds = rate_bounds(self.curve, 1)
            ways = speeds * np.diff(knots)[:, None]
            _ODOMETERS[self.curve] = knots, speeds, np.cumsum(ways, axis=0) - ways
        knots, speeds, readings = _ODOMETERS[self.curve]
        piece = np.searchsorted(knots[1:-1], times, side="right")
        return np.asarray(readings[piece] + speeds[piece] * (times - knots[piece])[:, None])
