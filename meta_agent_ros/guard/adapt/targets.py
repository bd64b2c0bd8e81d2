"""A sender's recent targets, and the smooth motion that they stand for.

That motion is the quadratic B-spline which has the targets as its control points. It never leaves
their range, and its velocity and acceleration never exceed their differences. So a stream that
keeps the limits is passed on as it is, one and a half periods late.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.hardware.motion.trajectory import Array

_KEPT = 64  # targets; at 1 kHz they cover the delay with which they are played
_PHASE_GAIN, _PERIOD_GAIN = 0.08, 0.003  # they average the jitter of about 25 targets
_OUT_OF_STEP = 0.04  # seconds; a target further off its beat shows a pause or a new rate
_LEAST_PERIOD = 1e-3
_JITTER = 0.015  # seconds by which a target may be late, at the least
_WILD_SPEED = 3  # times the velocity limit
_MOST_DOUBTED = 2  # in a row
_FAR, _NEAR = 10, 2  # position tolerances from the joint: an approach begins, and ends


class Reference(NamedTuple):
    position: Array
    velocity: Array
    acceleration: Array
    newest: Array  # the last target
    is_far: np.ndarray  # for each joint: the target is to be approached slowly
    recent: tuple[Array, ...] = ()  # targets, the newest last
    period: float = 0.0  # between those


@dataclass(frozen=True, eq=False)
class Beat:
    """When a sender's commands arrive, with the jitter taken out."""

    heard_at: float = -math.inf
    time: float = 0.0  # of the last one
    period: float = 0.0  # as far as it is known
    count: int = 0

    def flows(self, now: float, timeout: float) -> bool:
        return 0 <= now - self.heard_at <= timeout

    def followed_at(self, now: float, timeout: float) -> "Beat":
        """A straight-line fit of the times, whose memory grows until it has the gains above."""
        if not self.flows(now, timeout):
            return Beat(now, now, 0.0, 1)
        error, count = now - self.time - self.period, self.count + 1
        if count > 2 and abs(error) > _OUT_OF_STEP:
            count = 3
        phase_gain = max(2 * (2 * count - 1) / (count * (count + 1)), _PHASE_GAIN)
        period_gain = max(6 / (count * (count + 1)), _PERIOD_GAIN)
        period = max(self.period + period_gain * error, _LEAST_PERIOD)
        return Beat(now, self.time + self.period + phase_gain * error, period, count)


@dataclass(frozen=True, eq=False)
class Targets:
    positions: tuple[Array, ...] = ()
    beat: Beat = Beat()
    is_far: np.ndarray | None = None
    doubted: tuple[Array, ...] = ()  # jumps that no later target has confirmed

    def followed_by(
        self, position: Array, joints_at: Array, now: float, limits: Limits, timeout: float
    ) -> "Targets":
        """With one more, which arrived `now`. After `timeout` of silence it begins a new stream."""
        beat = self.beat.followed_at(now, timeout)
        if beat.count > 1 and self._may_follow(position, limits, beat):
            # Less its step, or a moving target could pass the joint unnoticed.
            gaps = np.abs(position - joints_at) - np.abs(position - self.positions[-1])
            assert self.is_far is not None
            is_far = self.is_far & (gaps > _NEAR * limits.tolerance)
            return Targets((*self.positions, position)[-_KEPT:], beat, is_far)
        if beat.count > 1 and not self._confirms(position):
            positions = (*self.positions, self.positions[-1])[-_KEPT:]
            return replace(self, positions=positions, beat=beat, doubted=(*self.doubted, position))
        return Targets((position,), beat, np.abs(position - joints_at) > _FAR * limits.tolerance)

    def at(self, time: float) -> Reference:
        """A target that is late is guessed, but only for the way up to the last that came."""
        assert self.is_far is not None
        positions, period, newest = self.positions, self.beat.period, self.positions[-1]
        if (place := self._place(time)) >= 0 or len(positions) == 1:
            return Reference(newest, 0 * newest, 0 * newest, newest, self.is_far, positions, period)
        nearest = round(place)
        index, offset = len(positions) - 1 + nearest, place - nearest
        before, middle = positions[max(index - 1, 0)], positions[max(index, 0)]
        if nearest:
            bend = positions[max(index + 1, 0)] - 2 * middle + before
        else:
            bend = middle - 2 * before + positions[max(index - 2, 0)]
        slope = middle - before + bend / 2
        position = middle + slope * offset + bend * (offset**2 / 2 + 1 / 8)
        velocity = (slope + bend * offset) / period
        return Reference(
            position, velocity, bend / period**2, newest, self.is_far, positions, period
        )

    def for_step(self, time: float, step: float) -> Reference:
        """With the rates of a stream whose next step is to be where the targets are at `time`."""
        assert self.is_far is not None
        before, last, coming = (self._position(time - back * step) for back in (2, 1, 0))
        change, path = last - before, (self.positions, self.beat.period)
        rates = change / step, (coming - last - change) / step**2
        return Reference(last, *rates, self.positions[-1], self.is_far, *path)

    def _place(self, time: float) -> float:
        """Among the targets, with the newest at 0."""
        period = self.beat.period
        return (time - self.beat.time - max(period / 2, _JITTER)) / period - 1 if period else 0.0

    def _position(self, time: float) -> Array:
        """As by `at`, but far quicker."""
        positions, nearest = self.positions, round(place := self._place(time))
        if nearest >= 0 or (index := len(positions) - 1 + nearest) < 1:
            return self.at(time).position
        before, after = (0.5 - place + nearest) ** 2 / 2, (0.5 + place - nearest) ** 2 / 2
        return np.asarray(
            np.dot((before, 1 - before - after, after), positions[index - 1 : index + 2])
        )

    def _may_follow(self, position: Array, limits: Limits, beat: Beat) -> bool:
        """Some joint could make this step."""
        seconds = max(beat.period, beat.heard_at - self.beat.heard_at, _JITTER)
        reach = _WILD_SPEED * limits.velocity * seconds * (1 + len(self.doubted))
        return bool((np.abs(position - self.positions[-1]) <= reach + limits.tolerance).all())

    def _confirms(self, position: Array) -> bool:
        if len(self.doubted) >= _MOST_DOUBTED:
            return True
        jump = np.abs(position - self.positions[-1]).max()
        return bool(self.doubted) and np.abs(position - self.doubted[-1]).max() <= jump / 2
