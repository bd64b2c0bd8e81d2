"""Whether a base has room to brake before what its laser scanner sees."""

import math
from dataclasses import dataclass

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.space import Scanner

_ARC_SAMPLES = 24
_AHEAD = math.radians(30)  # to each side of the way of travel
_VALID_SHARE = 0.5  # of the rays ahead, below which the base counts as blind
_NEAR_FIELD = 1e-3


@dataclass(frozen=True, eq=False)
class Scan:
    time: float
    points: np.ndarray  # complex x + iy in the base's frame
    sees_forward: bool
    sees_backward: bool

    @classmethod
    def of(
        cls,
        scanner: Scanner,
        ranges: Array,
        angle_min: float,
        angle_increment: float,
        range_min: float,
        time: float,
    ) -> "Scan":
        """As REP 117 has it: +inf is free, -inf is too near to measure, and NaN is unknown."""
        bearings = scanner.yaw + angle_min + angle_increment * np.arange(len(ranges))
        nearest = max(range_min, _NEAR_FIELD)
        ranges = np.where(np.isneginf(ranges), nearest, ranges)
        valid = (ranges >= nearest) & np.isfinite(bearings)
        hit = valid & np.isfinite(ranges)
        points = complex(scanner.x, scanner.y) + ranges[hit] * np.exp(1j * bearings[hit])

        def sees(heading: float) -> bool:
            ahead = np.cos(bearings[valid] - heading) >= math.cos(_AHEAD)
            return bool(ahead.sum() * abs(angle_increment) >= _VALID_SHARE * 2 * _AHEAD)

        return cls(time, points, sees(0.0), sees(math.pi))

    def free_way(self, way: float, curvature: float, radius: float) -> float:
        """How much of an arc of length `way` (negative: backwards) a circle can travel."""
        points = self.points[np.abs(self.points) < 2 * abs(way) + radius]
        if not len(points):
            return abs(way)
        along = np.linspace(0, way, _ARC_SAMPLES + 1)
        turned = curvature * along
        centres = along * np.sinc(turned / (2 * np.pi)) * np.exp(0.5j * turned)
        gaps = np.abs(points - centres[:, None])
        # Widening by half a step covers the way between samples. What is already within the
        # circle blocks only a motion that brings it nearer, so that the base can back away.
        widened = radius + abs(way) / _ARC_SAMPLES / 2
        blocked = (gaps[1:] < np.minimum(widened, gaps[0])).any(axis=1)
        return float(abs(along[blocked.argmax()])) if blocked.any() else abs(way)
