"""The curve that joint_trajectory_controller runs through a trajectory's waypoints."""

from dataclasses import dataclass
from math import factorial

import numpy as np
from numpy.typing import ArrayLike

from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory

# Segments worked on at a time. Temporary arrays then stay in the cache, however long the curve.
BLOCK = 512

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
    is_quintic: bool = False  # every point gave accelerations

    @classmethod
    def through(cls, trajectory: Trajectory, start: Array) -> "Curve":
        """`start` is (3, joints): the position, velocity and acceleration that it sets out from.

        A first point that is due at once replaces the start, as a step.
        """
        times, values, given = trajectory.times, trajectory.values, trajectory.given
        if times[0] > 0:
            times, given = np.append(0.0, times), np.append(3, given)
        elif len(times) > 1:
            start, values = values[:, :, 0], values[:, :, 1:]
        else:
            times, given, start = np.array([0.0, 1e-3]), np.ones(2, int), values[:, :, 0]
        spans, shared = np.diff(times), np.minimum(given[:-1], given[1:])
        coefficients = np.empty((6, *values.shape[1:]))
        for first in range(0, len(spans), BLOCK):
            block = slice(first, first + BLOCK)
            coefficients[:, :, block] = _hermite(
                start, values[:, :, block], spans[block], shared[block]
            )
            start = values[:, :, block][:, :, -1]
        return cls(trajectory.joints, times, coefficients, bool(shared.min() == 3))

    def blocks(self) -> list["Curve"]:
        """Parts that overlap by a segment, so that each knot lies inside one of them."""
        return [
            Curve(
                self.joints,
                self.knots[first : first + BLOCK + 2],
                self.coefficients[:, :, first : first + BLOCK + 1],
                self.is_quintic,
            )
            for first in range(0, max(len(self.knots) - 2, 1), BLOCK)
        ]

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


def _hermite(start: Array, values: Array, spans: Array, shared: np.ndarray) -> Array:
    ends = np.empty((6, *values.shape[1:]))
    ends[:3, :, 0], ends[:3, :, 1:], ends[3:] = start, values[:, :, :-1], values
    ends[3] -= ends[0]
    ends[1::3] *= spans
    ends[2::3] *= spans * spans
    highest = int(shared.max())
    coefficients: Array = (_MATRICES[highest] @ ends.reshape(6, -1)).reshape(ends.shape)
    for fields in range(int(shared.min()), highest):
        chosen = shared == fields
        coefficients[:, :, chosen] = np.tensordot(_MATRICES[fields], ends[:, :, chosen], 1)
    return coefficients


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
