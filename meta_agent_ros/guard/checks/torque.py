"""Holds the effort that a motion takes, by inverse dynamics, to each joint's limit."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from meta_agent_ros.guard.checks.interface import Check, Excess, Instant, Path
from meta_agent_ros.guard.checks.joint_limits import velocity_jumps
from meta_agent_ros.hardware.profile.joint import Joint
from meta_agent_ros.validation.verdict import Finding

# Gravity's share does not shrink with the speed, so a slow-down is a guess that may be raised.
_LEAST_SLOW_DOWN = 1.2
_NO_JUMP = 1e-3  # of an acceleration limit
_BY_DYNAMICS = "by inverse dynamics"


class Torque(Check):
    needs_sweep = True

    def __init__(self, limits: Mapping[str, Joint]) -> None:
        self._limits = limits

    def of_path(self, path: Path) -> Iterator[Excess]:
        assert path.sweep
        for name, (needed, time) in path.sweep.peak_efforts.items():
            if finding := self._exceeded(name, needed, _BY_DYNAMICS, time):
                yield Excess(
                    finding, max(_LEAST_SLOW_DOWN, math.sqrt(needed / (finding.limit or 1)))
                )
        yield from self._of_jumps(path)

    def of_instant(self, instant: Instant) -> Iterator[Finding]:
        assert instant.way
        if instant.way.knows_accelerations:
            for name, needed in zip(instant.way.body.joints, instant.way.loads, strict=False):
                if finding := self._exceeded(name, needed, _BY_DYNAMICS):
                    yield finding

    def _of_jumps(self, path: Path) -> Iterator[Excess]:
        """A jump in velocity is an acceleration that lasts for one control period."""
        assert path.sweep
        sweep, pushes = path.sweep, velocity_jumps(path.curve, path.start, path.limits) * path.rate
        knots = (np.abs(pushes) > _NO_JUMP * path.limits.acceleration).any(axis=1)
        if not (knots.any() and sweep.body.has_inertia):
            return
        times, own = path.curve.knots[knots], np.isin(path.curve.joints, sweep.curve.joints)
        motion = np.array([sweep.motion(times, order) for order in range(3)])
        motion[2][:, sweep.columns] += pushes[knots][:, own]
        for name, efforts in zip(sweep.body.joints, sweep.load_bounds(motion).T, strict=False):
            needed, time = float(efforts.max()), float(times[efforts.argmax()])
            if finding := self._exceeded(name, needed, "for the jump in velocity here", time):
                yield Excess(finding, max(_LEAST_SLOW_DOWN, needed / (finding.limit or 1)))

    def _exceeded(
        self, name: str, needed: float, cause: str, time: float | None = None
    ) -> Finding | None:
        joint = self._limits[name]
        if not joint.max_effort or needed <= joint.max_effort:
            return None
        return Finding(
            cause,
            joint=name,
            quantity="effort",
            time=time,
            value=needed,
            limit=joint.max_effort,
            unit=joint.unit("effort"),
        )
