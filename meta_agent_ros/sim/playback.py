"""Samples a trajectory in each control cycle, as joint_trajectory_controller does."""

from dataclasses import replace

import numpy as np

from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory

_SAMPLES_AHEAD = 128
# The controller counts whole nanoseconds, so a cycle that falls on a point is past that point.
_ROUNDING = 1e-10


class Playback:
    def __init__(
        self, trajectory: Trajectory, start: Array, delay: float, start_age: float, splines: bool
    ) -> None:
        """It is stamped `delay` s from now, and sets out from where `start` was `start_age` ago.

        `start` is (4, joints): position, velocity, acceleration and effort.
        """
        self.elapsed = -delay
        self.duration = trajectory.duration
        self._shift = delay + start_age if trajectory.times[0] + delay > _ROUNDING else 0.0
        shifted = replace(trajectory, times=trajectory.times + self._shift)
        self._curve = Curve.through(shifted, start[:3])
        efforts = np.zeros_like(shifted.values[0]) if shifted.efforts is None else shifted.efforts
        self._times = np.append(0.0, shifted.times)
        self._points = np.dstack([start[:, :, None], [*shifted.values, efforts]])
        self._splines = splines
        self._batch, self._timing, self._cycle = np.empty(0), (0.0, 0.0), 0

    def advance(self, step: float) -> None:
        self.elapsed += step
        self._cycle += 1

    def sample(self, step: float, period: float) -> Array:
        """(2, 4, joints): for now, and for one `period` on. It expects to advance by `step`."""
        if self._cycle >= len(self._batch) or self._timing != (step, period):
            times = self.elapsed + self._shift + step * np.arange(_SAMPLES_AHEAD) + _ROUNDING
            self._batch = np.stack([self._at(times), self._at(times + period)], axis=1)
            self._timing, self._cycle = (step, period), 0
        both: Array = self._batch[self._cycle]
        return both

    def _at(self, times: Array) -> Array:
        if not self._splines:
            coming = np.searchsorted(self._times, times).clip(max=len(self._times) - 1)
            # It stays at the start until the first point is due, and then jumps to each next one.
            return np.moveaxis(self._points[:, :, coming * (times >= self._times[1])], 2, 0)
        motion = [self._curve.sample(times, order) for order in range(3)]
        efforts = [np.interp(times, self._times, joint) for joint in self._points[3]]
        return np.stack([*motion, np.transpose(efforts)], axis=1)
