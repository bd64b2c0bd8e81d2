"""The law by which joints follow a moving target within their limits, each on its own."""

import numpy as np

from meta_agent_ros.guard.checks.limits import BRAKING_SHARE, Limits
from meta_agent_ros.hardware.motion.trajectory import Array

# Shares of the limits. A real joint overshoots its reference.
_VELOCITY_SHARE, _ACCELERATION_SHARE, _JERK_SHARE = 0.93, 0.75, 0.95
_CLOSING_SHARE = 0.6  # of the acceleration, with which a gap to the target is closed
_VELOCITY_GAIN = 45.0  # 1/s; steps of 10 ms can still carry it out
_DAMPING = 4  # the velocity's gain over the position's, for no overshoot
_ROOM_MARGIN = 1.4  # another joint may gain speed, which makes a stop of all of them longer


class Follower:
    def __init__(self, limits: Limits, acceleration: Array) -> None:
        """`acceleration` is the limit, also for joints that state none."""
        self.velocity = limits.velocity * _VELOCITY_SHARE
        self.acceleration = acceleration * _ACCELERATION_SHARE
        self.jerk = limits.jerk * _JERK_SHARE
        margin = np.minimum(limits.tolerance / 2, (limits.high - limits.low) / 4)
        self.low, self.high = limits.low + margin, limits.high - margin
        self._braking = acceleration * BRAKING_SHARE
        self._gain = np.minimum(_VELOCITY_GAIN, self.jerk / self.acceleration)
        self._settling = _DAMPING / self._gain
        self._closing = self.acceleration * _CLOSING_SHARE

    def within_range(self, position: Array) -> Array:
        return np.asarray(np.minimum(np.maximum(position, self.low), self.high))

    def velocity_towards(self, position: Array, target: Array, target_velocity: Array) -> Array:
        """The target's own, and as much more as can be braked away within the gap."""
        gap, offset = target - position, self._closing * self._settling
        closing = np.sqrt(2 * self._closing * np.abs(gap) + offset**2) - offset
        return np.asarray(_within(target_velocity, self.velocity) + np.copysign(closing, gap))

    def next_acceleration(
        self, state: Array, wanted: Array, period: float, reaction: float = 0.0
    ) -> Array:
        """From `state` (3, joints) towards the `wanted` velocity, slowing before the range ends.

        A stop would begin `reaction` seconds late.
        """
        position, velocity, acceleration = state
        lasting = reaction + (np.abs(velocity) / self._braking).max() / 2
        time_left = _ROOM_MARGIN * lasting + self._settling
        most = np.minimum(np.maximum(self.high - position, 0) / time_left, self.velocity)
        least = np.maximum(np.minimum(self.low - position, 0) / time_left, -self.velocity)
        wanted = np.minimum(np.maximum(wanted, least), most)
        push = _within(self._gain * (wanted - velocity), self.acceleration)
        return np.asarray(acceleration + _within(push - acceleration, self.jerk * period))


def _within(values: Array, limits: Array) -> Array:
    """As np.clip, which takes several times as long."""
    return np.asarray(np.minimum(np.maximum(values, -limits), limits))
