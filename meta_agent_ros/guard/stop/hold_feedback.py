"""The feedback with which the guard stops and holds joints on an effort controller.

The guard closes this loop over DDS, and a loop with too much delay swings ever wider. It can see
how old a state is, but not how late its commands arrive. So it also softens a joint that swings.
"""

import math
from dataclasses import dataclass

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array

_SWING_SPEED = 3  # times rest_velocity; a slower reversal may be noise
_LONGEST_PAUSE = 1.0  # seconds; swings further apart have nothing to do with each other
_DECAY = 0.6  # a well damped swing keeps less than this of the last one's speed
_GROWTH = 4  # commands on their way make a softened swing grow, but not by more
_LEAST_SCALE = 1 / 8  # a softer hold would drop any load that the URDF lacks
_RECOVERY_TIME = 10.0  # seconds at rest in which the scale doubles


@dataclass
class _Swings:
    """A swing is a joint's speed error while it keeps one sign. Too fast a one halves the scale."""

    least_speed: float
    scale: float = 1.0
    peak: float = 0.0  # of the present swing, with its sign
    allowed_speed: float = math.inf
    seen_at: float = -math.inf

    def observe(self, speed_error: float, now: float) -> None:
        speed = abs(speed_error)
        if speed < self.least_speed:
            return
        if not 0 <= now - self.seen_at <= _LONGEST_PAUSE:
            self.peak, self.allowed_speed = speed_error, math.inf
        elif speed_error * self.peak < 0:
            self.peak, self.allowed_speed = speed_error, _DECAY * abs(self.peak)
        self.peak, self.seen_at = max(self.peak, speed_error, key=abs), now
        if speed > self.allowed_speed:
            self.scale, self.allowed_speed = max(self.scale / 2, _LEAST_SCALE), _GROWTH * speed

    def recover(self, seconds: float) -> None:
        self.scale = min(self.scale * 2 ** (seconds / _RECOVERY_TIME), 1.0)


class HoldFeedback:
    """A PD loop. A gain scale multiplies kd, and its square kp, which only slows the loop."""

    def __init__(self, kp: Array, kd: Array, rest_velocity: Array, latency: float) -> None:
        self._kp, self._kd, self._latency = kp, kd, latency
        self._swings = [_Swings(_SWING_SPEED * speed) for speed in rest_velocity.tolist()]
        self._used_at = math.inf
        self._resting_error, self._resting_effort = np.zeros((2, len(kp)))

    @property
    def gain_scales(self) -> list[float]:
        """What each joint's swings have left it; 1 is the profile's gains."""
        return [swings.scale for swings in self._swings]

    def restart(self) -> None:
        """The reference was put where the joints are."""
        self._used_at = math.inf
        self._resting_error, self._resting_effort = np.zeros((2, len(self._kp)))

    def efforts(
        self, error: Array, speed_error: Array, ages: Array, rests: list[bool], now: float
    ) -> Array:
        """From reference - state, the states' ages, and which joints are at rest."""
        elapsed, self._used_at = max(now - self._used_at, 0.0), now
        for swings, speed, at_rest in zip(self._swings, speed_error.tolist(), rests, strict=True):
            if at_rest:
                swings.recover(elapsed)
            else:
                swings.observe(speed, now)
        # An effort stays in force until the next, so on average it is half a step older still.
        delay = np.maximum(ages + elapsed / 2, self._latency)
        scale = np.minimum(self._latency / delay, self.gain_scales)
        # What held a joint at rest carries its load, so a change of scale leaves that part alone.
        spring = self._resting_effort + scale**2 * self._kp * (error - self._resting_error)
        self._resting_effort = np.where(rests, spring, self._resting_effort)
        self._resting_error = np.where(rests, error, self._resting_error)
        return np.asarray(spring + scale * self._kd * speed_error)
