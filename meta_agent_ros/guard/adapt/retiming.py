"""Runs a trajectory's path within the limits, and with no jump in velocity or acceleration.

The paced path is sampled evenly and averaged, and the samples become a cubic B-spline's control
points. Such a spline's derivatives never exceed the differences of its control points, and the
controller's quintics reproduce it exactly.
"""

import math
from dataclasses import dataclass

import numpy as np

from meta_agent_ros.guard.adapt.pacing import Pacing, fastest_pacing
from meta_agent_ros.guard.adapt.path import RoundedPath
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import MAX_DURATION, Array, Trajectory, malformed

# Shares of the velocity and acceleration limits. A real joint overshoots its reference, so the
# first is used unless that makes the motion so late that MoveIt would give up on it.
_SHARES = (0.95, 0.9), (0.99, 0.99)
_OVERRUN_FACTOR, _OVERRUN_MARGIN = 1.09, 0.2
_CATCHING_UP = 1.1  # the highest path speed where a trajectory gives velocities
_FASTEST_LINE = 2.0  # from rest to rest, a straight segment may need twice its mean speed
_SHORT_LINE = 0.25  # seconds; a shorter segment is one sample of a curve
_STEP = 0.02  # between the points, unless the path needs more or the limit on points fewer
_MOST_POINTS = 5000
_ROUNDING, _AVERAGING = 0.35, 0.3  # shares of the path's tolerance
_TRIES = 30
_GENTLER = 0.75
_MARGIN = 1.0001  # against rounding to whole nanoseconds
_FINER = 4


@dataclass(frozen=True, eq=False)
class Retiming:
    limits: Limits
    acceleration: Array  # also for joints that state no limit
    tolerance: Array  # by which the result may leave the path

    def of(self, asked: Trajectory, start: Array, flying: bool = False) -> Trajectory:
        """Along the curve from `start` (3, joints), to rest, and no sooner than was asked.

        Its first point is at time 0, and at rest unless `flying`.
        """
        path = RoundedPath(Curve.through(asked, start), self.tolerance * _ROUNDING)
        for shares in _SHARES:
            retimed = self._at_shares(asked, path, *shares, flying)
            if retimed.duration <= asked.duration * _OVERRUN_FACTOR + _OVERRUN_MARGIN:
                break
        return retimed

    def _at_shares(
        self,
        asked: Trajectory,
        path: RoundedPath,
        velocity_share: float,
        acceleration_share: float,
        flying: bool,
    ) -> Trajectory:
        limits, step = self.limits, _STEP
        velocity = limits.velocity * velocity_share
        acceleration = self.acceleration * acceleration_share
        for attempt in range(_TRIES):
            tops = _top_s_dot(path.curve, acceleration)
            pacing = fastest_pacing(path, velocity, acceleration, tops, flying)
            if not pacing.duration <= MAX_DURATION:
                break
            count = math.ceil(pacing.duration / max(step, pacing.duration / _MOST_POINTS))
            places, control = self._averaged(path, pacing, count, flying)
            if self._keeps_to(path, places, control):
                return self._spline(asked, places, control, pacing.duration / count)
            if attempt == 0:
                step /= 2
            else:
                acceleration = acceleration * _GENTLER
        raise malformed(f"within the limits it would take over {MAX_DURATION:g} s", "time")

    def _averaged(
        self, path: RoundedPath, pacing: Pacing, count: int, flying: bool
    ) -> tuple[Array, Array]:
        """Places on the path, and control points: means over as long as the jerk limits need."""
        step, limits = pacing.duration / count, self.limits
        along = pacing.places(np.linspace(0, pacing.duration, count + 1))
        ends = path.sample(along[[0, -1]])
        low, high = np.minimum(limits.low, ends.min(0)), np.maximum(limits.high, ends.max(0))
        samples = np.clip(path.sample(along), low, high)
        peaks = np.abs(np.diff(np.pad(samples, ((not flying, 1), (0, 0)), "edge"), 2, axis=0))
        ramp = (2 * peaks.max(axis=0, initial=0) / step**2 / limits.jerk).max()
        width = min(max(math.ceil(ramp / step), 1), _MOST_POINTS)
        places, control = (_mean_over(values, width, flying) for values in (along, samples))
        control[-3:] = ends[1]
        return places, control

    def _keeps_to(self, path: RoundedPath, places: Array, control: Array) -> bool:
        """Running behind or ahead on the path is no deviation from it."""
        points, along = _knots_of(control)[0], _knots_of(places)[0]
        scale = self.tolerance * _AVERAGING
        nearest = np.linalg.norm((points - path.sample(along)) / scale, axis=1)
        for _ in range(_FINER):
            slopes = path.sample(along, 1) / scale
            offsets = (points - path.sample(along)) / scale
            shift = (offsets * slopes).sum(axis=1) / ((slopes**2).sum(axis=1) + 1e-9)
            along = np.clip(along + shift, 0, path.curve.duration)
            gaps = np.linalg.norm((points - path.sample(along)) / scale, axis=1)
            nearest = np.minimum(nearest, gaps)
        return bool(nearest.max() <= 1)

    def _spline(self, asked: Trajectory, places: Array, control: Array, step: float) -> Trajectory:
        limits = self.limits
        for order, limit in enumerate((limits.velocity, self.acceleration, limits.jerk), 1):
            peaks = np.abs(np.diff(control, order, axis=0)).max(axis=0, initial=0)
            step = max(step, float((peaks / limit).max()) ** (1 / order) * _MARGIN)
        position, change, bend = _knots_of(control)
        position[-1] = control[-1]
        step = max(step, asked.duration / (len(position) - 1))
        step = math.floor(step * 1e9) / 1e9
        times = np.round(step * np.arange(len(position)), 9)
        times[-1] = max(times[-1], asked.duration)
        values = np.array([position.T, change.T / step, bend.T / step**2])
        efforts = asked.efforts
        if efforts is not None:
            along = _knots_of(places)[0]
            efforts = np.array([np.interp(along, asked.times, joint) for joint in efforts])
        return Trajectory(asked.joints, times, values, np.full(len(times), 3), efforts)


def _top_s_dot(curve: Curve, acceleration: Array) -> Array:
    """For each segment. A straight one needs time to start and stop, and may make up for that."""
    spans = np.diff(curve.knots)
    is_line = ~curve.coefficients[2:].any(axis=(0, 1)) & (spans > _SHORT_LINE)
    ramps = (np.abs(curve.coefficients[1]).T / acceleration).max(axis=1) / spans**2
    on_time = 2 / (1 + np.sqrt(np.maximum(1 - 4 * ramps, 0)))
    return np.where(is_line, np.minimum(on_time * _CATCHING_UP, _FASTEST_LINE), _CATCHING_UP)


def _mean_over(values: Array, width: int, flying: bool) -> Array:
    """A running mean, with three equal values at each end that is at rest."""
    edges = [(width + 1, width + 1)] + [(0, 0)] * (values.ndim - 1)
    sums = np.cumsum(np.pad(values - values[0], edges, "edge"), axis=0)
    sums = np.concatenate([0 * sums[:1], sums])
    means = values[0] + (sums[width:] - sums[:-width]) / width
    return np.asarray(means[min(width + 1, len(means) - 4) * flying :])


def _knots_of(control: Array) -> tuple[Array, Array, Array]:
    """A uniform cubic B-spline's value at its knots, and its two derivatives by a step."""
    bend = np.diff(control, 2, axis=0)
    return control[1:-1] + bend / 6, (control[2:] - control[:-2]) / 2, bend
