"""How fast a path can be run within velocity and acceleration limits.

s_dot is the speed along the path, as a share of the sender's. With x its square, a joint's
acceleration is q'' x + q' x' / 2, which is linear in the x at both ends of a short cell. So one
pass backwards and one forwards give the highest s_dot everywhere (Pham and Pham's TOPP-RA, 2018).
"""

from dataclasses import dataclass
from operator import add

import numpy as np

from meta_agent_ros.guard.adapt.path import RoundedPath
from meta_agent_ros.hardware.motion.trajectory import Array

_CELL_TIME = 0.004  # seconds that a cell takes, about
_LEAST_CELLS = 4  # of each polynomial
_MOST_CELLS = 40_000  # beyond those; a longer motion gets longer cells
_BLOCK = 2**20  # pairs of joints that are compared at a time
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Pacing:
    along: Array  # places on the path
    s_dot: Array
    times: Array  # at which they are passed

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    def places(self, times: Array) -> Array:
        cell = np.clip(np.searchsorted(self.times, times, side="right") - 1, 0, len(self.s_dot) - 2)
        span = self.times[cell + 1] - self.times[cell]
        elapsed = np.clip(times - self.times[cell], 0, span)
        gain = (self.s_dot[cell + 1] - self.s_dot[cell]) / np.maximum(span, _TINY)
        return np.asarray(self.along[cell] + elapsed * (self.s_dot[cell] + gain * elapsed / 2))


def fastest_pacing(
    path: RoundedPath, velocity: Array, acceleration: Array, top_s_dots: Array, flying: bool
) -> Pacing:
    """It ends at rest, and begins so unless `flying`. Each segment has one of `top_s_dots`."""
    along = _cells(path, velocity, acceleration, top_s_dots.max())
    spans, slopes = np.diff(along)[:, None], path.sample(along, 1)
    middle, bend = np.diff(path.sample(along), axis=0) / spans, np.diff(slopes, axis=0) / spans
    # In a cell, |after * x[i + 1] - before * x[i]| <= 1 for each joint.
    after, before = ((middle / spans + side * bend) / (2 * acceleration) for side in (1, -1))
    turns = after * before <= _TINY  # the joint reverses or rests in this cell
    after, before = np.abs(after), np.abs(before)
    cell_tops = 1 / np.maximum(((after + before) * turns).max(axis=1), _TINY)
    after, before = np.where(turns, _TINY, after), np.where(turns, _TINY, before)

    segments = np.searchsorted(path.curve.knots[1:-1], along, side="right")
    tops = np.minimum(top_s_dots[segments], (velocity / (np.abs(slopes) + _TINY)).min(axis=1)) ** 2
    tops[:-1] = np.minimum(tops[:-1], np.minimum(cell_tops, _curvature_tops(after, before)))
    tops[1:] = np.minimum(tops[1:], cell_tops)
    tops[0], tops[-1] = tops[0] * flying, 0.0

    squares = _swept(tops[::-1].tolist(), before[::-1], after[::-1])[::-1]
    s_dot = np.sqrt(_swept(squares, after, before))
    durations = 2 * spans[:, 0] / np.maximum(s_dot[:-1] + s_dot[1:], _TINY)
    return Pacing(along, s_dot, np.append(0.0, np.cumsum(durations)))


def _cells(path: RoundedPath, velocity: Array, acceleration: Array, top_s_dot: float) -> Array:
    """Finer where the sender is too fast, since those parts will be stretched."""
    knots = path.knots
    spans = np.diff(knots)
    probes = (knots[:-1, None] + spans[:, None] * np.linspace(1e-6, 1 - 1e-6, 5)).ravel()
    slopes = path.sample(probes, 1).reshape(len(spans), 5, -1)
    cruising = spans * (np.abs(slopes) / velocity).max(axis=(1, 2))
    changes = (np.abs(np.diff(slopes, axis=1)).sum(axis=1) / acceleration).max(axis=1)
    needed = np.max([spans / top_s_dot, cruising, np.sqrt(changes * spans)], axis=0)
    cell_time = max(_CELL_TIME, needed.sum() / _MOST_CELLS)
    counts = np.maximum(np.ceil(needed / cell_time), _LEAST_CELLS).astype(int)
    edges = np.append(0, np.cumsum(counts))
    return np.interp(np.arange(edges[-1] + 1), edges, knots)


def _curvature_tops(after: Array, before: Array) -> Array:
    """Above this x, one joint needs s_dot to fall faster than another lets it."""
    tops, rows = np.empty(len(after)), max(_BLOCK // after.shape[1] ** 2, 1)
    for first in range(0, len(after), rows):
        a, b = after[first : first + rows], before[first : first + rows]
        conflict = b[:, :, None] * a[:, None, :] - a[:, :, None] * b[:, None, :]
        shares = conflict / (a[:, :, None] + a[:, None, :])
        tops[first : first + rows] = 1 / np.maximum(shares.max(axis=(1, 2)), _TINY)
    return tops


def _swept(tops: list[float], reached: Array, left: Array) -> list[float]:
    """Each x as high as its top, and the x before it, allow."""
    squares = [tops[0]]
    for top, bases, gains in zip(
        tops[1:], (1 / reached).tolist(), (left / reached).tolist(), strict=True
    ):
        squares.append(min(top, *map(add, bases, map(squares[-1].__mul__, gains))))
    return squares
