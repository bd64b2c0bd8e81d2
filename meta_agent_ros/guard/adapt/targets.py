"""A sender's recent position targets, with the jitter taken out of their times."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.hardware.motion.trajectory import Array

_KEPT = 64  # targets; at 1 kHz they cover the delay with which they are played
_PHASE_GAIN, _PERIOD_GAIN = 0.08, 0.003  # they average the jitter of about 25 targets
_OUT_OF_STEP = 0.04  # seconds; a target further off its beat shows a pause or a new rate
_LEAST_GAP = 1e-4
_WILD_SPEED = 3  # times the velocity limit
_MOST_DOUBTED = 2  # in a row


@dataclass(frozen=True, eq=False)
class Targets:
    times: tuple[float, ...] = ()
    positions: tuple[Array, ...] = ()
    heard_at: float = -math.inf
    period: float = 0.0  # the sender's, as far as it is known
    beat: float = 0.0  # the time of the last target, doubted or not
    count: int = 0  # on this beat
    doubted: tuple[Array, ...] = ()  # leaps that no later target has confirmed

    def flows(self, now: float, timeout: float) -> bool:
        return 0 <= now - self.heard_at <= timeout

    def followed_by(
        self, position: Array, due: float, now: float, limits: Limits, timeout: float
    ) -> "Targets":
        """With one more, which arrived `now`. After `timeout` of silence it begins a new stream."""
        if not self.flows(now, timeout):
            return Targets((due,), (position,), now, 0.0, due, 1)
        later = self._on_the_beat(due, now)
        if self._is_wild(position, limits, later.beat - self.times[-1]):
            return replace(later, doubted=(*self.doubted, position))
        times, positions = (*self.times, later.beat), (*self.positions, position)
        return replace(later, times=times[-_KEPT:], positions=positions[-_KEPT:], doubted=())

    def at(self, time: float, reach: float) -> tuple[Array, Array]:
        """Position and velocity. The motion is taken to go on for `reach` s after the last."""
        times, positions = self.times, self.positions
        reach += self.period * len(self.doubted)
        if len(times) == 1 or time > times[-1] + reach:
            return positions[-1], 0 * positions[-1]
        if time <= times[0]:
            return positions[0], 0 * positions[0]
        after = min(bisect_left(times, time), len(times) - 1)
        slope = (positions[after] - positions[after - 1]) / (times[after] - times[after - 1])
        return positions[after] + slope * (time - times[after]), slope

    def _on_the_beat(self, due: float, now: float) -> "Targets":
        """A straight-line fit of the times, whose memory grows until it has the gains above."""
        error, count = due - self.beat - self.period, self.count + 1
        if count > 2 and abs(error) > _OUT_OF_STEP:
            count = 3
        phase_gain = max(2 * (2 * count - 1) / (count * (count + 1)), _PHASE_GAIN)
        period_gain = max(6 / (count * (count + 1)), _PERIOD_GAIN)
        beat = self.beat + max(self.period + phase_gain * error, _LEAST_GAP)
        period = max(self.period + period_gain * error, _LEAST_GAP)
        return replace(self, heard_at=now, period=period, beat=beat, count=count)

    def _is_wild(self, position: Array, limits: Limits, gap: float) -> bool:
        leap = np.abs(position - self.positions[-1])
        reachable = _WILD_SPEED * limits.velocity * gap
        if len(self.doubted) >= _MOST_DOUBTED or (leap <= reachable + limits.tolerance).all():
            return False
        return not self.doubted or np.abs(position - self.doubted[-1]).max() > leap.max() / 2
