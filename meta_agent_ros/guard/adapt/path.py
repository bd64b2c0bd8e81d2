"""The path of a trajectory, with its corners rounded so that it can be run without a stop."""

import numpy as np

from meta_agent_ros.hardware.motion.curve import Curve, differentiate
from meta_agent_ros.hardware.motion.trajectory import Array

_LONGEST_ROUNDING = 0.499  # of a segment, so that those of its two ends never meet
_CORNER = 1e-4  # a jump in velocity, in tolerances a second


class RoundedPath:
    """A place on it is named by the time at which the sender's curve is there."""

    def __init__(self, curve: Curve, tolerance: Array) -> None:
        """Where the velocity jumps, a parabola cuts the corner by at most `tolerance`."""
        self.curve = curve
        spans, slopes = np.diff(curve.knots), differentiate(curve.coefficients, 1)
        jumps = (slopes[0] / spans).T[1:] - (slopes.sum(axis=0) / spans).T[:-1]
        sizes = np.linalg.norm(jumps / tolerance, axis=1)
        sharp = sizes > _CORNER
        room = _LONGEST_ROUNDING * np.minimum(spans[:-1], spans[1:])
        self._corners, self._jumps = curve.knots[1:-1][sharp], jumps[sharp]
        self._reaches = np.minimum(room[sharp], 4 / sizes[sharp])

    @property
    def knots(self) -> Array:
        """Between two of these, the path is one polynomial."""
        edges = self._corners - self._reaches, self._corners + self._reaches
        return np.unique(np.concatenate([self.curve.knots, *edges]))

    def sample(self, along: Array, order: int = 0) -> Array:
        """(places, joints) of the position (order 0), or of its first derivative."""
        values = self.curve.sample(along, order)
        if not len(self._corners):
            return values
        starts = self._corners - self._reaches
        corner = np.maximum(np.searchsorted(starts, along, side="right") - 1, 0)
        offset, reach = along - self._corners[corner], self._reaches[corner]
        depth = np.maximum(reach - np.abs(offset), 0)
        if order:
            weight = np.where(offset < 0, depth, -depth) / (2 * reach)
        else:
            weight = depth**2 / (4 * reach)
        return np.asarray(values + weight[:, None] * self._jumps[corner])
