"""What a laser scanner sees, and how much of a base's way it shows to be free."""

import math
from dataclasses import dataclass

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.space import Scanner

_ARC_SAMPLES = 24
_AHEAD = math.radians(30)  # to each side of the way of travel
_BESIDE = math.radians(60)  # a blind sector counts up to here, as far as the scanner looks
_VALID_SHARE = 0.5  # of the rays ahead, below which the base counts as blind
_NEAR_FIELD = 1e-3
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Scan:
    time: float
    points: np.ndarray  # complex x + iy in the base's frame
    sees_forward: bool
    sees_backward: bool
    rays: tuple[Array, np.ndarray, float, float]  # as `_sees` takes them
    reach: float  # from the base's centre; beyond it, nothing is known to be free

    @classmethod
    def of(
        cls,
        scanner: Scanner,
        ranges: Array,
        angle_min: float,
        angle_increment: float,
        range_min: float,
        range_max: float,
        time: float,
    ) -> "Scan":
        """As REP 117 has it: +inf is free up to `range_max`, -inf is too near, NaN is unknown."""
        angles = angle_min + angle_increment * np.arange(len(ranges))
        bearings = scanner.yaw + (-angles if scanner.upside_down else angles)
        nearest = max(range_min, _NEAR_FIELD)
        ranges = np.where(np.isneginf(ranges), nearest, ranges)
        if scanner.zero_is_free:
            ranges = np.where(ranges == 0, np.inf, ranges)
        valid = (ranges >= nearest) & np.isfinite(bearings)
        hit = np.flatnonzero(valid & np.isfinite(ranges))
        points = complex(scanner.x, scanner.y) + ranges[hit] * np.exp(1j * bearings[hit])
        # The robot's own parts are no obstacle, but nothing is seen behind them.
        own = np.abs(points) < scanner.own_radius
        valid[hit[own]] = False
        forward, backward = (
            _sees(bearings - heading, valid, abs(angle_increment), scanner.max_gap)
            for heading in (0.0, math.pi)
        )
        rays = bearings, valid, abs(angle_increment), scanner.max_gap
        reach = range_max if range_max > 0 else float(ranges[hit].max(initial=0))
        offset = math.hypot(scanner.x, scanner.y)
        return cls(time, points[~own], forward, backward, rays, reach - offset)

    def sees(self, heading: float) -> bool:
        if heading in (0.0, math.pi):
            return self.sees_backward if heading else self.sees_forward
        bearings, valid, increment, max_gap = self.rays
        return _sees(bearings - heading, valid, increment, max_gap)

    def free_share(
        self, way: complex, turn: float, corners: np.ndarray | None, margin: float
    ) -> float:
        """How much of a steady motion keeps the polygon, or the centre, `margin` from all points.

        `way` is as far forward and to the left as the base would go without its `turn`.
        """
        reach = 0.0 if corners is None else float(np.abs(corners).max())
        points = self.points[np.abs(self.points) < 2 * abs(way) + reach * (1 + abs(turn)) + margin]
        if not len(points):
            return 1.0
        shares = np.linspace(0, 1, _ARC_SAMPLES + 1)[:, None]
        turned = turn * shares
        centres = way * shares * np.sinc(turned / (2 * np.pi)) * np.exp(0.5j * turned)
        seen = (points - centres) * np.exp(-1j * turned)
        gaps = np.abs(seen) if corners is None else _distance(corners, seen)
        # Widening by half a step covers the way between samples. What is already within the
        # margin blocks only a motion that brings it nearer, so that the base can back away.
        widened = margin + (abs(way) + reach * abs(turn)) / _ARC_SAMPLES / 2
        blocked = (gaps[1:] < np.minimum(widened, gaps[0] - _ROUNDING)).any(axis=1)
        return float(shares[blocked.argmax(), 0]) if blocked.any() else 1.0


def _distance(corners: np.ndarray, points: np.ndarray) -> Array:
    """From a polygon, and negative inside it."""
    edges, offsets = np.roll(corners, -1) - corners, points[..., None] - corners
    along = (offsets * edges.conj()).real / np.maximum(np.abs(edges) ** 2, _ROUNDING)
    distance = np.abs(offsets - np.clip(along, 0, 1) * edges).min(axis=-1)
    winding = np.angle((offsets - edges) * offsets.conj()).sum(axis=-1)
    return np.asarray(np.where(np.abs(winding) > np.pi, -distance, distance))


def _sees(bearings: Array, valid: np.ndarray, increment: float, max_gap: float) -> bool:
    """Most rays around bearing zero are valid, and no blind sector is wider than `max_gap`."""
    if not valid.any():
        return False
    bearings = (bearings + np.pi) % (2 * np.pi) - np.pi
    seen = np.sort(bearings[valid])
    if np.sum(np.abs(seen) <= _AHEAD) * increment < _VALID_SHARE * 2 * _AHEAD:
        return False
    looked = bearings[np.abs(bearings) <= _BESIDE]
    edges = [min(looked.min(), -_AHEAD), *seen[np.abs(seen) <= _BESIDE], max(looked.max(), _AHEAD)]
    return bool(np.diff(edges).max() <= max_gap + increment)
