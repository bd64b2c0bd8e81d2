"""A trajectory that a controller runs, and how far along it that controller is."""

import math
from dataclasses import dataclass

import numpy as np

from meta_agent_ros.hardware.control.report import ControllerReport
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import MIN_STEP, Array, Trajectory

POINT_STEP = 0.01  # between the points of a copy, through which cubics stay within microradians
_KNOTS_PER_STEP = 6
_MOMENT = 1e-9
_CORNER = 1e-3  # a jump in velocity
_AT_REST = 1e-7
_HORIZON = 60.0  # seconds


@dataclass(eq=False)
class ActiveTrajectory:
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
        values[:, :, -1], given[-1] = self.curve.state(along[-1]), 3
        return Trajectory(copied.joints, copied.times, values, given, copied.efforts)

    def retimed(self, along: Array, times: Array, s_dot: Array) -> Trajectory:
        """It passes the curve's points `along` at `times`, at `s_dot` times the curve's speed."""
        curve, sent = self.curve, self.trajectory
        # Where the velocity jumps, as between straight segments, a cubic would swing past the path.
        knots = self._knots(along[0], along[-1] + _MOMENT)
        jumps = np.abs(curve.sample(knots + _MOMENT, 1) - curve.sample(knots - _MOMENT, 1))
        corners = np.searchsorted(along, knots[jumps.max(axis=1) > _CORNER])
        given = np.full(len(along), 2)
        given[np.clip(np.append(corners - 1, corners), 0, len(along) - 1)] = 1
        velocities = curve.sample(along, 1) * (s_dot * (given > 1))[:, None]
        values = np.array([curve.sample(along).T, velocities.T, 0 * velocities.T])
        efforts = None
        if sent.efforts is not None:
            efforts = np.array([np.interp(along, sent.times, joint) for joint in sent.efforts])
            # Efforts that end at 0 belong to the motion and hold no load, so they fade with it.
            efforts *= np.where(sent.efforts[:, -1:] == 0, s_dot**2, 1.0)
        return Trajectory(sent.joints, np.round(times, 9), values, given, efforts)

    def _knots(self, first: float, last: float) -> Array:
        knots = self.curve.knots
        return knots[np.searchsorted(knots, first) : np.searchsorted(knots, last)]

    def _grid(self, first: float, last: float) -> Array:
        even = np.linspace(first, last, math.ceil((last - first) / POINT_STEP) + 1)
        knots = self._knots(first, last)
        # However dense the sender's points, a stop's must stay few enough to send at once.
        grid = np.union1d(even, knots[:: 1 + len(knots) // (_KNOTS_PER_STEP * len(even))])
        return np.asarray(grid[np.append(np.diff(grid) > 10 * MIN_STEP, True)])


def straight_on(joints: tuple[str, ...], report: ControllerReport) -> ActiveTrajectory:
    """A guess at someone else's trajectory, from one report."""
    position, velocity = report.reference
    line = Trajectory.from_arrays(joints, [0, _HORIZON], [position, position + velocity * _HORIZON])
    curve = Curve.through(line, line.values[:, :, 0])
    return ActiveTrajectory(line, curve, 0.0, report.time, report.speed_scaling)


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
