"""The curve that joint_trajectory_controller runs through a trajectory's waypoints."""

from dataclasses import dataclass
from math import factorial

import numpy as np
from numpy.typing import ArrayLike

from meta_agent_ros.hardware.trajectory import Array, Trajectory

# A segment's coefficients in s = t / h, from (p0, v0 h, a0 h², p1 - p0, v1 h, a1 h²). It is
# linear, cubic or quintic as both of its ends give one, two or three fields.
_HERMITE = {
    1: [[1, 0, 0, 0, 0, 0], [0, 0, 0, 1, 0, 0], *[[0] * 6] * 4],
    2: [
        [1, 0, 0, 0, 0, 0],
        [0, 1, 0, 0, 0, 0],
        [0, -2, 0, 3, -1, 0],
        [0, 1, 0, -2, 1, 0],
        *[[0] * 6] * 2,
    ],
    3: [
        [1, 0, 0, 0, 0, 0],
        [0, 1, 0, 0, 0, 0],
        [0, 0, 0.5, 0, 0, 0],
        [0, -6, -1.5, 10, -4, 0.5],
        [0, 8, 1.5, -15, 7, -1],
        [0, -3, -0.5, 6, -3, 0.5],
    ],
}
_MATRICES = {given: np.array(rows, dtype=float) for given, rows in _HERMITE.items()}
_FALLING = [
    np.array([factorial(n) / factorial(n - order) for n in range(order, 6)]) for order in range(4)
]


@dataclass(frozen=True, eq=False)
class Curve:
    joints: tuple[str, ...]
    knots: Array  # (segments + 1,) seconds from the start
    coefficients: Array  # (6, joints, segments), lowest power first, over s from 0 to 1

    @classmethod
    def through(cls, trajectory: Trajectory, start: Array) -> "Curve":
        """`start` is (3, joints): the position, velocity and acceleration that it sets out from.

        A first point that is due at once replaces the start, as a step.
        """
        times, values, given = trajectory.times, trajectory.values, trajectory.given
        if times[0] > 0:
            times, given = np.append(0.0, times), np.append(3, given)
            values = np.concatenate([start[:, :, None], values], axis=2)
        elif len(times) == 1:
            times, given, values = np.array([0.0, 1e-3]), np.ones(2, int), values.repeat(2, axis=2)
        spans = np.diff(times)
        ends = np.empty((6, values.shape[1], len(spans)))
        ends[0] = values[0, :, :-1]
        np.subtract(values[0, :, 1:], ends[0], out=ends[3])
        for order, scale in (1, spans), (2, spans * spans):
            np.multiply(values[order, :, :-1], scale, out=ends[order])
            np.multiply(values[order, :, 1:], scale, out=ends[3 + order])
        shared = np.minimum(given[:-1], given[1:])
        highest = int(shared.max())
        coefficients = (_MATRICES[highest] @ ends.reshape(6, -1)).reshape(ends.shape)
        for fields in range(int(shared.min()), highest):
            chosen = shared == fields
            coefficients[:, :, chosen] = np.tensordot(_MATRICES[fields], ends[:, :, chosen], 1)
        return cls(trajectory.joints, times, coefficients)

    @property
    def duration(self) -> float:
        return float(self.knots[-1])

    def sample(self, times: ArrayLike, order: int = 0) -> Array:
        """(times, joints) of position or a derivative. Past its end, the curve rests."""
        at = np.atleast_1d(np.asarray(times, dtype=float))
        segment = np.searchsorted(self.knots[1:-1], at, side="right")
        span = self.knots[segment + 1] - self.knots[segment]
        s = np.minimum(np.maximum((at - self.knots[segment]) / span, 0.0), 1.0)
        values = evaluate(differentiate(self.coefficients[:, :, segment], order), s)
        if order:
            values *= (at <= self.duration) / span**order
        return values.T

    def state(self, time: float) -> Array:
        """(3, joints): position, velocity and acceleration."""
        return np.concatenate([self.sample(time, order) for order in range(3)])


def differentiate(coefficients: Array, order: int) -> Array:
    """The derivative by s of polynomials with six coefficients along the first axis."""
    if not order:
        return coefficients
    factors: Array = _FALLING[order].reshape(-1, *[1] * (coefficients.ndim - 1))
    return coefficients[order:] * factors


def evaluate(coefficients: Array, s: Array) -> Array:
    total: Array = coefficients[-1] + 0.0 * s
    for coefficient in coefficients[-2::-1]:
        total = total * s + coefficient
    return total
