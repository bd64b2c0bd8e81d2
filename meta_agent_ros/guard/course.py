"""A trajectory that a controller runs, and how far along it that controller is."""

import math
from dataclasses import dataclass

import numpy as np

from meta_agent_ros.hardware.curve import Curve
from meta_agent_ros.hardware.trajectory import MIN_STEP, Array, Trajectory

POINT_STEP = 0.01  # between the points of a copy, through which cubics stay within microradians
_BEFORE = 1e-9
_AT_REST = 1e-7


@dataclass(eq=False)
class Course:
    trajectory: Trajectory
    curve: Curve
    elapsed: float  # along the curve, at `time`
    time: float
    speed_scaling: float = 1.0

    def elapsed_at(self, time: float) -> float:
        return self.elapsed + (time - self.time) * self.speed_scaling

    def is_over(self, time: float) -> bool:
        return self.elapsed_at(time) >= self.trajectory.duration

    def rests(self, first: float, last: float) -> bool:
        return bool(np.abs(self.curve.sample(self._grid(first, last), 1)).max() < _AT_REST)

    def copy(self, first: float, last: float) -> Trajectory:
        """The part between these two elapsed times, with a first point at time 0."""
        along = self._grid(first, last)
        copied = self.retimed(along, along - along[0], np.ones(len(along)))
        values, given = copied.values.copy(), copied.given.copy()
        # What follows sets out from the whole state.
        values[2, :, -1], given[-1] = self.curve.sample(along[-1], 2)[0], 3
        return Trajectory(copied.joints, copied.times, values, given, copied.efforts)

    def retimed(self, along: Array, times: Array, pace: Array) -> Trajectory:
        """It passes the curve's points `along` at `times`, at `pace` times the curve's speed."""
        curve, sent = self.curve, self.trajectory
        velocities = curve.sample(along, 1)
        # Where the velocity jumps, as between straight segments, only straight ones follow it.
        corners = np.abs(velocities - curve.sample(along - _BEFORE, 1)).max(axis=1) > 1e-3
        given = np.where(corners & (pace > 0), 1, 2)
        velocities *= (pace * (given > 1))[:, None]
        values = np.array([curve.sample(along).T, velocities.T, 0 * velocities.T])
        efforts = None
        if sent.efforts is not None:
            efforts = np.array([np.interp(along, sent.times, joint) for joint in sent.efforts])
        return Trajectory(sent.joints, np.round(times, 9), values, given, efforts)

    def _grid(self, first: float, last: float) -> Array:
        knots = self.curve.knots
        inside = knots[np.searchsorted(knots, first) : np.searchsorted(knots, last)]
        even = np.linspace(first, last, math.ceil((last - first) / POINT_STEP) + 1)
        grid = np.union1d(even, inside)
        return np.asarray(grid[np.append(np.diff(grid) > 10 * MIN_STEP, True)])


def followed_by(lead: Trajectory, rest: Trajectory) -> Trajectory:
    """`rest` begins where `lead` ends. A first point that is due at once replaces the last."""
    kept = len(lead.times) - (rest.times[0] == 0)
    efforts = None
    if lead.efforts is not None or rest.efforts is not None:
        before, after = (0 * t.values[0] if t.efforts is None else t.efforts for t in (lead, rest))
        efforts = np.hstack([before[:, :kept], after])
    return Trajectory(
        lead.joints,
        np.append(lead.times[:kept], lead.duration + rest.times),
        np.dstack([lead.values[:, :, :kept], rest.values]),
        np.append(lead.given[:kept], rest.given),
        efforts,
    )
