"""A rigid-body fit to a trial, over only the samples in which the joint slides.

While friction holds a joint still it takes whatever value balances the effort, which no linear
model can follow. This fit supplies that value, and an inertia good enough for a first step.
"""

from dataclasses import dataclass

import numpy as np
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
_NOISE_SHARE = 0.01  # of the top speed


@dataclass(frozen=True, eq=False)
class RigidBody:
    inertia: float
    damping: float
    friction: float
    convincing: bool  # the inertia explains more than is left unexplained
    direction: Array  # friction at each sample, as a share of its sliding value

    @classmethod
    def of(cls, test: Trace, gains: Gains, law: ControlLaw) -> "RigidBody":
        """`test` is evenly sampled."""
        command = test.smoothed(test.pid(gains, test.error) + test.feedforward(law))
        motion, sliding = sliding_motion(test)
        acceleration, speed, direction, _ = motion
        if sliding.sum() < 4 * test.window:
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

    def plant(self, velocity_loop: bool, commands_velocity: bool, top: float) -> Plant:
        """A drive that is told a velocity is taken to follow it, a little late."""
        if commands_velocity and not self.damping > 0:
            raise PoorDataError("its velocity does not follow the one that its controller commands")
        if commands_velocity:
            den, friction = (max(self.inertia, ASSUMED_DELAY * self.damping), self.damping), 0.0
        elif self.convincing:
            den, friction = (self.inertia, max(self.damping, 0.01 * self.inertia)), self.friction
        else:
            raise PoorDataError("no model explains how the joint follows its controller's output")
        doubt = (1.0, top), (top / 10,), (ASSUMED_ERROR,)
        poles = den if velocity_loop else (*den, 0.0)
        return Plant((1.0,), poles, ASSUMED_DELAY, max(friction, 0.0), *doubt)


def sliding_motion(test: Trace) -> tuple[list[Array], np.ndarray]:
    """Acceleration, speed, direction and position, and the samples in which the joint slides."""
    velocity = _uncounted(test)
    speed, acceleration = (test.smoothed(test.velocity, order) for order in (0, 1))
    direction = np.tanh(savgol_filter(velocity, 7, 3) / _creeping(velocity, speed))
    sliding = np.convolve(np.abs(direction) < 0.9, np.ones(test.window), "same") == 0
    return [acceleration, speed, direction, test.position - test.position.mean()], sliding


def _uncounted(test: Trace) -> Array:
    """The velocity, as a mean over enough samples that a coarse encoder shows which way it goes."""
    samples = noise(test.velocity) / (_NOISE_SHARE * np.abs(test.velocity).max() + 1e-300)
    samples = min(int(samples) | 1, test.window // 2 | 1)
    return np.asarray(uniform_filter1d(test.velocity, samples))


def _creeping(velocity: Array, smoothed: Array) -> float:
    return max(2 * noise(velocity), 0.005 * float(np.abs(smoothed).max()), 1e-12)
