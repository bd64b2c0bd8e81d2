"""Judges a trajectory from a given starting state. It keeps no state of its own."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from meta_agent_ros.guard.checks.interface import Check, Excess, Path
from meta_agent_ros.guard.checks.joint_limits import JointLimits
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.checks.sweeps import Sweep
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import MAX_DURATION, Array, Trajectory
from meta_agent_ros.hardware.profile.controller import ASSUMED_RATE
from meta_agent_ros.validation.verdict import ACCEPTED, Finding, Verdict

_FINAL_VELOCITY = 1.19e-7  # the controller drops a trajectory that ends faster than this
_SLOW_DOWN_TRIES = 4


@dataclass(frozen=True, eq=False)
class TrajectoryCheck:
    limits: Limits  # in the order of the trajectory's joints
    start: Array | None = None  # (3, joints); None for rest at the first point
    rate: float = ASSUMED_RATE
    checks: Sequence[Check] = (JointLimits(),)
    sweep: Callable[[Curve], Sweep] | None = None  # for those checks that need one

    def examine(self, trajectory: Trajectory) -> tuple[Verdict, Curve]:
        """The verdict, and the curve that was judged."""
        excesses, curve = self._excesses(trajectory)
        if not excesses:
            return ACCEPTED, curve
        findings = {(e.finding.joint, e.finding.quantity): e.finding for e in excesses[::-1]}
        return Verdict(tuple(findings.values())[::-1], self._slow_down(trajectory, excesses)), curve

    def _excesses(self, trajectory: Trajectory) -> tuple[list[Excess], Curve]:
        found, limits = [Excess(f) for f in self._point_findings(trajectory)], self.limits
        first = trajectory.values[0, :, 0]
        start = np.array([first, 0 * first, 0 * first]) if self.start is None else self.start.copy()
        # The controller shifts a continuous joint's start by whole turns.
        start[0] = np.where(limits.wraps, first - limits.difference(first, start[0]), start[0])
        if trajectory.times[0] == 0:
            found += map(Excess, limits.steps_exceeded(np.abs(first - start[0]), limits.tolerance))
        curve = Curve.through(trajectory, start)
        path = Path(curve, start, limits, self.rate, self.start is not None)
        found += self._apply(path)
        if not found and self.sweep:
            found += self._apply(path._replace(sweep=self.sweep(curve)))
        return found, curve

    def _apply(self, path: Path) -> list[Excess]:
        checks = [check for check in self.checks if check.needs_sweep == bool(path.sweep)]
        return [excess for check in checks for excess in check.of_path(path)]

    def _point_findings(self, trajectory: Trajectory) -> Iterator[Finding]:
        limits, final = self.limits, np.abs(trajectory.values[1, :, -1])
        for joint in np.flatnonzero(final > _FINAL_VELOCITY).tolist():
            cause = "a trajectory must end at rest"
            yield limits.exceeded(joint, "velocity", final[joint], 0, trajectory.duration, cause)
        if trajectory.efforts is None:
            return
        for joint, efforts in enumerate(np.abs(trajectory.efforts)):
            limit, time = limits.effort[joint], float(trajectory.times[efforts.argmax()])
            if math.isinf(limit) and efforts.any():
                cause = "missing limit: an effort needs max_effort in the profile"
                yield Finding(cause, joint=limits.names[joint], quantity="effort")
            elif efforts.max() > limit:
                yield limits.exceeded(joint, "effort", efforts.max(), limit, time)

    def _slow_down(self, trajectory: Trajectory, excesses: list[Excess]) -> float | None:
        """A factor that has been checked to pass. From a moving start there may be none."""
        factor = 1.0
        for _ in range(_SLOW_DOWN_TRIES):
            if any(excess.slow_down is None for excess in excesses):
                return None
            needed = factor * max(excess.slow_down or 1.0 for excess in excesses)
            if needed * trajectory.duration > MAX_DURATION:
                return None
            factor = math.ceil(needed * 100 + 1e-6) / 100
            if not (excesses := self._excesses(trajectory.slowed(factor))[0]):
                return factor
        return None
