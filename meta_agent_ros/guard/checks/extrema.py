"""Bounds polynomials over continuous time, with no sampling and no root finding.

A polynomial never leaves the range of its Bernstein control points, and takes the first and last
as values. Splitting it in eight narrows that range about 64-fold. So the few pieces that might
pass a limit are split until they provably do or do not.
"""

from math import comb
from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.motion.curve import Curve, differentiate
from meta_agent_ros.hardware.motion.trajectory import Array

TOLERANCE = 1e-9  # of a limit, or in SI units where the limit is below 1
_PARTS = 8
_MAX_SPLITS = 12
_SHORT_SEGMENT = 0.15  # seconds; the control points of a longer one are a loose bound


def _to_bernstein(degree: int) -> Array:
    powers = range(degree + 1)
    return np.array([[comb(i, n) / comb(degree, n) for n in powers] for i in powers])


def _splitter(degree: int) -> Array:
    """Takes control points to those of each part: (points * parts, points)."""
    powers, basis = range(degree + 1), _to_bernstein(degree)
    shifts = [
        [[comb(n, k) * part ** max(n - k, 0) / _PARTS**n for n in powers] for k in powers]
        for part in range(_PARTS)
    ]
    parts: Array = basis @ np.array(shifts) @ np.linalg.inv(basis)
    return parts.transpose(1, 0, 2).reshape(-1, degree + 1)


_CONTROL = [_to_bernstein(5 - order) @ differentiate(np.eye(6), order) for order in range(4)]
_SPLIT = {degree + 1: _splitter(degree) for degree in range(2, 6)}


class Peak(NamedTuple):
    joint: int
    time: float
    value: float


class _Pieces(NamedTuple):
    control: Array  # (points, pieces)
    joint: np.ndarray
    begin: Array
    span: Array

    @classmethod
    def of(cls, control: Array, knots: Array, chosen: np.ndarray) -> "_Pieces":
        joint, segment = np.nonzero(chosen)
        begin = knots[segment]
        return cls(control[:, joint, segment], joint, begin, knots[segment + 1] - begin)

    def split(self, chosen: np.ndarray) -> "_Pieces":
        points, span = len(self.control), self.span[chosen] / _PARTS
        return _Pieces(
            (_SPLIT[points] @ self.control[:, chosen]).reshape(points, -1),
            np.tile(self.joint[chosen], _PARTS),
            (self.begin[chosen] + np.arange(_PARTS)[:, None] * span).ravel(),
            np.tile(span, _PARTS),
        )


def control_points(curve: Curve, order: int) -> Array:
    """(points, joints, segments) for position (order 0), velocity, acceleration or jerk."""
    _, joints, segments = curve.coefficients.shape
    control = (_CONTROL[order] @ curve.coefficients.reshape(6, -1)).reshape(-1, joints, segments)
    if order:
        control *= (1 / np.diff(curve.knots)) ** order
    return control


def rate_bounds(curve: Curve, order: int) -> tuple[Array, Array]:
    """Times, and between each two of them (pieces, joints) a bound on the size of a derivative."""
    control, knots = control_points(curve, order), curve.knots
    points, joints, segments = control.shape
    if curve.duration / segments < _SHORT_SEGMENT:
        return knots, np.abs(control).max(axis=0).T
    parts = (_SPLIT[points] @ control.reshape(points, -1)).reshape(points, _PARTS, joints, segments)
    edges = knots[:-1, None] + np.diff(knots)[:, None] * np.arange(_PARTS) / _PARTS
    bounds = np.abs(parts).max(axis=0).transpose(2, 0, 1).reshape(segments * _PARTS, joints)
    return np.append(edges, knots[-1]), bounds


def peaks_above(control: Array, knots: Array, limits: Array) -> list[Peak]:
    """The highest value of each joint that passes its limit. A limit may be infinite."""
    slack = TOLERANCE * np.clip(np.abs(limits), 1.0, 1e9)
    best = limits + slack
    suspects = control.max(axis=0) > best[:, None]
    if not suspects.any():
        return []
    pieces, when = _Pieces.of(control, knots, suspects), np.full(len(limits), np.nan)
    for splits in range(_MAX_SPLITS + 1):
        top = pieces.control.max(axis=0)
        # What is still undecided after the last split counts as reached.
        first, last = (top, top) if splits == _MAX_SPLITS else pieces.control[[0, -1]]
        reached = np.maximum(first, last)
        np.maximum.at(best, pieces.joint, reached)
        record = reached == best[pieces.joint]
        when[pieces.joint[record]] = (pieces.begin + pieces.span * (last > first))[record]
        # Once a joint is known to fail, its peak is only needed to six digits.
        bar = best + np.where(np.isnan(when), 0.0, 1e-6 * np.abs(best) + slack)
        undecided = top > bar[pieces.joint]
        if not undecided.any():
            break
        pieces = pieces.split(undecided)
    return [Peak(int(j), float(when[j]), float(best[j])) for j in np.flatnonzero(~np.isnan(when))]


def rise_above(control: Array, knots: Array, joint: int, limit: float) -> Peak | None:
    """A moment at which the joint is above `limit` and still rising, if there is one."""
    chosen = np.zeros(control.shape[1:], dtype=bool)
    chosen[joint] = True
    pieces, slack = _Pieces.of(control, knots, chosen), TOLERANCE * max(abs(limit), 1.0)
    for splits in range(_MAX_SPLITS + 1):
        first, last = pieces.control[[0, -1]]
        undecided = pieces.control.max(axis=0) > limit + slack
        undecided &= np.diff(pieces.control, axis=0).max(axis=0) > slack
        if not undecided.any():
            break
        rising = undecided if splits == _MAX_SPLITS else last > np.maximum(first, limit) + slack
        if rising.any():
            worst = np.where(rising, last, -np.inf).argmax()
            return Peak(joint, float(pieces.begin[worst] + pieces.span[worst]), float(last[worst]))
        pieces = pieces.split(undecided)
    return None
