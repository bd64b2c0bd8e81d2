"""Whether a base has room to brake before what its laser scanners see."""

import cmath
from collections.abc import Iterator

import numpy as np

from meta_agent_ros.guard.checks.interface import Check, Instant
from meta_agent_ros.guard.checks.scan import Scan
from meta_agent_ros.hardware.profile.space import Base
from meta_agent_ros.validation.verdict import Finding

_STANDING = 1e-9  # m/s


class RoomToBrake(Check):
    def __init__(self, base: Base) -> None:
        self._scanners = base.all_scanners
        self._corners = np.array([complex(*c) for c in base.footprint]) if base.footprint else None
        self._radius = 0.0 if base.footprint else base.outer_radius
        self._outer = base.outer_radius
        self._corner_reach = base.outer_radius - self._radius
        self._blind_velocity = min(scanner.max_blind_velocity for scanner in self._scanners)

    def of_instant(self, instant: Instant) -> Iterator[Finding]:
        if instant.limits.joints:
            return
        scans = []
        for scanner, scan in zip(self._scanners, instant.scans, strict=True):
            name = scanner.topic if len(self._scanners) > 1 else "scan"
            if scan is None:
                yield Finding("stale state: no scan has arrived", joint=name, quantity="state_age")
            elif (age := instant.time - scan.time) > scanner.timeout:
                yield _finding("stale state", name, "state_age", age, scanner.timeout, "s")
            else:
                scans.append(scan)
        if len(scans) == len(self._scanners):
            yield from self._obstacles(scans, instant)

    def _unseen(
        self, scans: list[Scan], speed: float, heading: float, instant: Instant
    ) -> Finding | None:
        """Unless a scanner sees all of the way to rest."""
        ways = [
            (
                speed * (scanner.timeout + instant.lasting),
                scan.reach - self._outer - scanner.clearance,
            )
            for scanner, scan in zip(self._scanners, scans, strict=True)
            if scan.sees(heading)
        ]
        if not ways:
            cause = "the scanner does not see that way"
            return _finding(cause, "linear", "velocity", speed, self._blind_velocity, "m/s")
        way, seen = min(ways, key=lambda pair: pair[0] - pair[1])
        cause = "no room to brake within the scan's range_max"
        return (
            _finding(cause, "linear", "stopping_distance", way, seen, "m") if way > seen else None
        )

    def _obstacles(self, scans: list[Scan], instant: Instant) -> Iterator[Finding]:
        forward, turn, *sideways = instant.velocities
        velocity = complex(forward, sum(sideways) + 0.0)
        speed, heading = cmath.polar(velocity)
        if speed > self._blind_velocity and (
            unseen := self._unseen(scans, speed, heading, instant)
        ):
            yield unseen
            return
        fastest = speed + abs(turn) * self._corner_reach
        for scanner, scan in zip(self._scanners, scans, strict=True):
            time, margin = scanner.timeout + instant.lasting, self._radius + scanner.clearance
            if fastest > _STANDING and (
                (share := scan.free_share(velocity * time, turn * time, self._corners, margin)) < 1
            ):
                cause, way = "no room to brake before an obstacle", fastest * time
                yield _finding(cause, "linear", "stopping_distance", way, way * share, "m")
                return


def _finding(
    cause: str, name: str, quantity: str, value: float, limit: float, unit: str
) -> Finding:
    return Finding(cause, joint=name, quantity=quantity, value=value, limit=limit, unit=unit)
