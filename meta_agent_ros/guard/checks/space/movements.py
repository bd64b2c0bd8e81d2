"""Motions of some of the joints, with a bound on how far each joint goes between two moments."""

from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from meta_agent_ros.guard.checks.extrema import rate_bounds
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array


class Disturbance(NamedTuple):
    """Another controller's motion, as it bears on the loads."""

    columns: list[int]  # its joints among the body's
    states: Array  # (states, 3, those joints)


class Movement(Protocol):
    @property
    def joints(self) -> tuple[str, ...]: ...

    @property
    def span(self) -> tuple[float, float]: ...

    def positions(self, times: Array) -> Array:
        """(times, joints)"""

    def odometer(self, times: Array) -> Array:
        """(times, joints). Between two times, no joint travels further than its reading rises."""

    def states(self, braking: Array) -> Array:
        """(states, 3, joints): those that load the rest of the body most, the fastest first.

        It may be stopped at any moment, at the decelerations `braking`.
        """


class Line(NamedTuple):
    """Straight, in the joints, from time 0 to time 1."""

    joints: tuple[str, ...]
    first: Array
    last: Array
    rates: Array | None = None  # (2, joints): a stream's present velocity and acceleration

    @property
    def span(self) -> tuple[float, float]:
        return 0.0, 1.0

    def positions(self, times: Array) -> Array:
        return self.first + times[:, None] * (self.last - self.first)

    def odometer(self, times: Array) -> Array:
        return np.asarray(times[:, None] * np.abs(self.last - self.first))

    def states(self, braking: Array) -> Array:
        rest = 0 * self.last
        if self.rates is None:
            return np.array([[self.last, rest, rest]])
        present = np.array([self.first, *self.rates])
        return np.array([present, braking_from(present, braking), [self.last, rest, rest]])


_SAMPLES, _PARTS = 64, 4  # of a curve; the hardest push of each part stands for that part
_STATES: WeakKeyDictionary[Curve, tuple[Array, Array]] = WeakKeyDictionary()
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

    def states(self, braking: Array) -> Array:
        if self.curve not in _STATES:
            times = np.linspace(0, self.curve.duration, _SAMPLES)
            samples = np.array([self.curve.sample(times, order) for order in range(3)])
            _STATES[self.curve] = times, samples.swapaxes(0, 1)
        times, samples = _STATES[self.curve]
        left = samples[max(int(np.searchsorted(times, self.span[0])) - 1, 0) :]
        speeds, pushes = (np.abs(left[:, 1:]) / braking).max(axis=2).T
        parts = np.array_split(np.arange(len(left)), min(_PARTS, len(left)))
        hardest = [left[part[pushes[part].argmax()]] for part in parts]
        fastest = left[speeds.argmax()]
        return np.array([fastest, braking_from(fastest, braking), *hardest, left[-1]])


def braking_from(state: Array, braking: Array) -> Array:
    """The same position and velocity, at the start of a stop."""
    duration = max(float((np.abs(state[1]) / braking).max(initial=0)), 1e-9)
    return np.array([state[0], state[1], -state[1] / duration])
