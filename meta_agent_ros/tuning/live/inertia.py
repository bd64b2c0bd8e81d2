"""A rigid-body fit to a trial, over only the samples in which the joint slides.

While friction holds a joint still it takes whatever value balances the effort, which no linear
model can follow. This fit supplies that value, and an inertia good enough for a first step.
"""

from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import uniform_filter1d
from scipy.signal import savgol_filter

from meta_agent_ros.hardware.control.law import ControlLaw
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.identify.body import estimator
from meta_agent_ros.tuning.identify.model import PoorDataError
from meta_agent_ros.tuning.identify.plant import Plant
from meta_agent_ros.tuning.live.trace import Trace, noise

ASSUMED_DELAY = 0.008
ASSUMED_ERROR = 0.15
SMOOTHING_TIME = 0.06
_NOISE_SHARE = 0.01  # of the top speed


@dataclass(frozen=True, eq=False)
class RigidBody:
    inertia: float
    damping: float
    friction: float
    convincing: bool  # the inertia explains more than is left unexplained
    direction: Array  # friction at each sample, as a share of its sliding value

    @classmethod
    def of(cls, test: Trace, gains: Gains, law: ControlLaw | None = None) -> "RigidBody":
        """`test` is evenly sampled."""
        step, error = test.step, test.error
        window = smoothing_window(step)
        command = gains.kp * error + gains.ki * cumulative_trapezoid(error, dx=step, initial=0)
        command = command + test.feedforward(law or ControlLaw())
        command = savgol_filter(command + gains.kd * np.gradient(error, step), window, 2)
        motion, sliding = sliding_motion(test)
        acceleration, speed, direction, _ = motion
        if sliding.sum() < 4 * window:
            raise PoorDataError(
                "the joint hardly moved; its gains may be too low to overcome friction"
            )
        columns = np.array([*motion, np.ones(len(speed))]).T
        values = estimator(columns[sliding]) @ command[sliding]
        inertia, damping, friction = values[:3].tolist()
        left = command - columns @ values
        if friction > 0:
            stuck = np.abs(speed) < _creeping(_uncounted(test), speed)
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


def drive_plant(body: RigidBody, velocity_loop: bool, top: float) -> Plant:
    """A first model of a drive that is told a velocity: it follows, a little late."""
    if not body.damping > 0:
        raise PoorDataError("its velocity does not follow the one that its controller commands")
    lag = max(body.inertia / body.damping, ASSUMED_DELAY)
    den = (lag, 1.0) if velocity_loop else (lag, 1.0, 0.0)
    doubt = (top / 10,), (ASSUMED_ERROR,)
    return Plant((1 / body.damping,), den, ASSUMED_DELAY, 0.0, (1.0, top), *doubt)


def smoothing_window(step: float) -> int:
    return max(5, round(SMOOTHING_TIME / step) | 1)


def sliding_motion(test: Trace) -> tuple[list[Array], np.ndarray]:
    """Acceleration, speed, direction and position, and the samples in which the joint slides."""
    velocity, window = _uncounted(test), smoothing_window(test.step)
    speed, acceleration = (savgol_filter(test.velocity, window, 2, n, test.step) for n in (0, 1))
    direction = np.tanh(savgol_filter(velocity, 7, 3) / _creeping(velocity, speed))
    sliding = np.convolve(np.abs(direction) < 0.9, np.ones(window), "same") == 0
    return [acceleration, speed, direction, test.position - test.position.mean()], sliding


def _uncounted(test: Trace) -> Array:
    """The velocity, as a mean over enough samples that a coarse encoder shows which way it goes."""
    samples = noise(test.velocity) / (_NOISE_SHARE * np.abs(test.velocity).max() + 1e-300)
    samples = min(int(samples) | 1, smoothing_window(test.step) // 2 | 1)
    return np.asarray(uniform_filter1d(test.velocity, samples))


def _creeping(velocity: Array, smoothed: Array) -> float:
    return max(2 * noise(velocity), 0.005 * float(np.abs(smoothed).max()), 1e-12)
