"""Whether a base has room to brake before what its laser scanner sees."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from meta_agent_ros.guard.checks.interface import Check, Instant
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.space import Scanner
from meta_agent_ros.validation.verdict import Finding

_ARC_SAMPLES = 24
_AHEAD = math.radians(30)  # to each side of the way of travel
_BESIDE = math.radians(60)  # a blind sector counts up to here, as far as the scanner looks
_VALID_SHARE = 0.5  # of the rays ahead, below which the base counts as blind
_NEAR_FIELD = 1e-3
_TURNING_ON_THE_SPOT = 1e-9  # m/s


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
        return cls(time, points[~own], forward, backward)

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


class RoomToBrake(Check):
    def __init__(self, scanner: Scanner, radius: float) -> None:
        self._scanner, self._radius = scanner, radius + scanner.clearance

    def of_instant(self, instant: Instant) -> Iterator[Finding]:
        if instant.limits.joints:
            return
        scanner, scan, (speed, turn) = self._scanner, instant.scan, instant.velocities
        if scan is None:
            yield Finding("stale state: no scan has arrived", joint="scan", quantity="state_age")
        elif (age := instant.time - scan.time) > scanner.timeout:
            yield _finding("stale state", "scan", "state_age", age, scanner.timeout, "s")
        elif abs(speed) > scanner.max_blind_velocity and not (
            scan.sees_forward if speed > 0 else scan.sees_backward
        ):
            cause, limit = "the scanner does not see that way", scanner.max_blind_velocity
            yield _finding(cause, "linear", "velocity", abs(speed), limit, "m/s")
        elif abs(speed) > _TURNING_ON_THE_SPOT:
            way = speed * (scanner.timeout + instant.lasting)
            if (free := scan.free_way(way, turn / speed, self._radius)) < abs(way):
                cause = "no room to brake before an obstacle"
                yield _finding(cause, "linear", "stopping_distance", abs(way), free, "m")


def _finding(
    cause: str, name: str, quantity: str, value: float, limit: float, unit: str
) -> Finding:
    return Finding(cause, joint=name, quantity=quantity, value=value, limit=limit, unit=unit)
