"""A rigid-body fit to a trial, over only the samples in which the joint slides.

While friction holds a joint still it takes whatever value balances the effort, which no linear
model can follow. This fit supplies that value, and an inertia good enough for a first step.
"""

from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.signal import savgol_filter

from meta_agent_ros.hardware.controller import Gains
from meta_agent_ros.hardware.trajectory import Array
from meta_agent_ros.tuning.identify import PoorDataError
from meta_agent_ros.tuning.plant import Plant
from meta_agent_ros.tuning.trace import Trace, noise

ASSUMED_DELAY = 0.008
ASSUMED_ERROR = 0.15
SMOOTHING_TIME = 0.06


@dataclass(frozen=True, eq=False)
class RigidBody:
    inertia: float
    damping: float
    friction: float
    convincing: bool  # the inertia explains more than is left unexplained
    direction: Array  # friction at each sample, as a share of its sliding value

    @classmethod
    def of(cls, test: Trace, gains: Gains) -> "RigidBody":
        """`test` is evenly sampled."""
        step, error = test.step, test.error
        window = smoothing_window(step)
        command = gains.kp * error + gains.ki * cumulative_trapezoid(error, dx=step, initial=0)
        command = savgol_filter(command + gains.kd * np.gradient(error, step), window, 2)
        motion, sliding = sliding_motion(test)
        acceleration, speed, direction, _ = motion
        if sliding.sum() < 4 * window:
            raise PoorDataError(
                "the joint hardly moved; its gains may be too low to overcome friction"
            )
        columns = np.array([*motion, np.ones(len(speed))]).T
        values = np.linalg.lstsq(columns[sliding], command[sliding], rcond=None)[0]
        inertia, damping, friction = values[:3].tolist()
        left = command - columns @ values
        if friction > 0:
            stuck = np.abs(speed) < _creeping(test.velocity, speed)
            direction = np.where(stuck, np.clip(direction + left / friction, -1.2, 1.2), direction)
        convincing = inertia * np.std(acceleration[sliding]) > 0.7 * np.std(left[sliding])
        return cls(inertia, damping, friction, bool(convincing), direction)

    def plant(self, velocity_loop: bool, top: float) -> Plant:
        if not self.convincing:
            raise PoorDataError("no model explains how the joint follows its controller's output")
        damping = max(self.damping, 0.01 * self.inertia)
        den = (self.inertia, damping) if velocity_loop else (self.inertia, damping, 0.0)
        doubt = (top / 10,), (ASSUMED_ERROR,)
        return Plant((1.0,), den, ASSUMED_DELAY, max(self.friction, 0.0), (1.0, top), *doubt)


def smoothing_window(step: float) -> int:
    return max(5, round(SMOOTHING_TIME / step) | 1)


def sliding_motion(test: Trace) -> tuple[list[Array], np.ndarray]:
    """Acceleration, speed, direction and position, and the samples in which the joint slides."""
    velocity, window = test.velocity, smoothing_window(test.step)
    speed, acceleration = (savgol_filter(velocity, window, 2, n, test.step) for n in (0, 1))
    direction = np.tanh(savgol_filter(velocity, 7, 3) / _creeping(velocity, speed))
    sliding = np.convolve(np.abs(direction) < 0.9, np.ones(window), "same") == 0
    return [acceleration, speed, direction, test.position - test.position.mean()], sliding


def _creeping(velocity: Array, smoothed: Array) -> float:
    return max(2 * noise(velocity), 0.005 * float(np.abs(smoothed).max()), 1e-12)
