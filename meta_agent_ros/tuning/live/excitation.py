"""The test motion: a slow move out and back, with a frequency sweep riding on each leg.

The slow move keeps the joint sliding one way, so that friction is a constant load on the sweep.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from meta_agent_ros.errors import RobotError
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import METRES_PER_RADIAN
from meta_agent_ros.hardware.profile.joint import Joint

LEG_TIME = 1.6
DURATION = 2 * LEG_TIME
MAX_TRAVEL = 0.4  # rad
LOWEST_HZ, HIGHEST_HZ = 1.2, 24.0
# Shares of the joint's limits. The loop may amplify the sweep, so it gets well under half.
ROOM_SHARE, VELOCITY_SHARE, ACCELERATION_SHARE, JERK_SHARE = 0.4, 0.2, 0.3, 0.4
USUAL_SIZE = 0.28  # of the velocity limit, for the slow move
SLOW_SHARE = 0.12  # of the other limits, for the slow move
SWEEP_SPEED = 0.7  # of the slow move's mean speed, so that the joint seldom turns back
_PEAK_SPEED, _PEAK_ACCELERATION, _PEAK_JERK = 1.875, 5.8, 72.0  # of a unit `blend`, at most
_NO_SWEEP = 1e-6
_FINE_STEP = 2e-4


@dataclass(frozen=True)
class Excitation:
    travel: float  # signed
    velocity: float  # the sweep's amplitude stays within each of these three
    acceleration: float
    jerk: float
    top: float  # the sweep's highest frequency, in rad/s

    @classmethod
    def within(
        cls, name: str, limits: Joint, home: float, rate: float, size: float | None = None
    ) -> "Excitation":
        """Sized from a joint's limits, towards the side with more room.

        `size` is the slow move's top speed as a share of the limit, in place of a short travel.
        """
        if missing := limits.missing_limits():
            raise RobotError(f"{name} cannot be tuned without {', '.join(missing)} in the profile")
        speed = limits.max_velocity or 0.0
        up = math.inf if limits.max_position is None else limits.max_position - home
        down = math.inf if limits.min_position is None else home - limits.min_position
        acceleration = limits.max_acceleration or speed / 0.3
        jerk = limits.max_jerk or math.inf
        short = MAX_TRAVEL * (METRES_PER_RADIAN * 2 if limits.type == "prismatic" else 1)
        travel = min(
            math.inf if size else short,
            ROOM_SHARE * max(up, down),
            (size or USUAL_SIZE) * speed * LEG_TIME / _PEAK_SPEED,
            SLOW_SHARE * (3 if size else 1) * acceleration * LEG_TIME**2 / _PEAK_ACCELERATION,
            SLOW_SHARE * jerk * LEG_TIME**3 / _PEAK_JERK,
        )
        return cls(
            travel if up >= down else -travel,
            min(VELOCITY_SHARE * speed, SWEEP_SPEED * travel / LEG_TIME),
            ACCELERATION_SHARE * acceleration,
            JERK_SHARE * jerk,
            2 * math.pi * min(HIGHEST_HZ, rate / 6),
        )

    def scaled(self, share: float) -> "Excitation":
        sizes = {
            n: getattr(self, n) * share for n in ("travel", "velocity", "acceleration", "jerk")
        }
        return replace(self, **sizes)

    def without_sweep(self) -> "Excitation":
        return replace(self, velocity=_NO_SWEEP * self.velocity)

    @property
    def top_speed(self) -> float:
        """Of the slow move."""
        return abs(self.travel) * _PEAK_SPEED / LEG_TIME

    def sample(self, times: Array) -> Array:
        """(3, times): the offset from home, its velocity and its acceleration."""
        before, now, after = (self._offset(times + shift * _FINE_STEP) for shift in (-1, 0, 1))
        moving = (times > 0) & (times < DURATION)
        rates = (after - before) / (2 * _FINE_STEP), (after - 2 * now + before) / _FINE_STEP**2
        return np.array([now, *rates]) * moving

    def _offset(self, times: Array) -> Array:
        back = times > LEG_TIME
        along = np.clip(times / LEG_TIME - back, 0, 1)
        slow = self.travel * np.where(back, 1 - blend(along), blend(along))
        lowest = min(2 * math.pi * LOWEST_HZ, self.top / 4)
        middle = math.sqrt(lowest * self.top)
        first, last = np.where(back, 0.8 * middle, lowest), np.where(back, self.top, 1.5 * middle)
        w, phase = _chirp(along, LEG_TIME, first, last)
        # A smooth minimum: a corner in the amplitude would be a spike in the acceleration.
        each = np.array([w / self.velocity, w**2 / self.acceleration, w**3 / self.jerk])
        wave = _fade(along, 0.25) * np.sin(phase)
        return np.asarray(slow + wave / np.linalg.norm(each, 4, axis=0))


def is_wheel(limits: Joint) -> bool:
    """With no end to reach, a short travel would only keep it from getting up to speed."""
    return limits.min_position is None and limits.max_position is None


def sweep(times: Array, duration: float, lowest: float, top: float) -> Array:
    """Of amplitude 1, between two frequencies in rad/s, fading in and out."""
    along = np.clip(times / duration, 0, 1)
    _, phase = _chirp(along, duration, lowest, top)
    return np.asarray(_fade(along, 0.12) * np.cos(phase))


def _chirp(
    along: Array, duration: float, first: Array | float, last: Array | float
) -> tuple[Array, Array]:
    """The frequency and phase of an exponential sweep, at shares of its duration."""
    w = first * (last / first) ** along
    return w, (w - first) * duration / np.log(last / first)


def _fade(along: Array, edge: float) -> Array:
    """1, but for a blend from and to 0 over this share at each end."""
    return blend(np.minimum(np.minimum(along, 1 - along) / edge, 1))


def blend(share: Array) -> Array:
    """From 0 to 1, with no velocity or acceleration at either end."""
    return share**3 * (10 - 15 * share + 6 * share**2)
