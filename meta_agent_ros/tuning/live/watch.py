"""Ends a trial at the first sign of trouble, before the guard's own limits are near."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.joint import Joint
from meta_agent_ros.tuning.live.trace import Trace

LIMIT_SHARE = 0.85  # of the velocity and tracking-error limits
SATURATED_SHARE = 0.95
WINDOWS = (0.2, 0.6, 1.8)  # seconds; a fast oscillation must be caught quickly
MIN_CYCLES = 2.5
AMPLIFICATION = 3.0  # of the reference; a robust loop stays under 1.5
COUNTS = 1.5  # of the encoder; a steady joint can seem to swing by 1.3
WORSE_OSCILLATION = 2.0
BRAKING_TIME = 0.2
# A resonance grows for a while after it is noticed, so this share is lower than the others.
ACCELERATION_SHARE, ACCELERATION_SPAN = 0.7, 0.05
_COUNTING_SHARE = 0.07


class Trouble(NamedTuple):
    kind: str  # oscillation, saturation, velocity, acceleration, position, tracking or hole
    message: str
    frequency: float = 0.0  # rad/s, of an oscillation
    size: float = 0.0  # and its amplitude

    def is_worse_than(self, other: "Trouble") -> bool:
        """Of two oscillations, by how far or how hard. One that is dying away still shows."""
        growth = self.size / other.size * max(1.0, (self.frequency / other.frequency) ** 2)
        return self.kind != "oscillation" or growth > WORSE_OSCILLATION


@dataclass(frozen=True)
class Alarm:
    limits: Joint
    max_error: float
    quiet: float  # an oscillation of the output smaller than this is harmless, unless it is fast
    shaking: float  # or with a smaller acceleration than this
    velocity_loop: bool
    lateness: float  # by which the controller may have begun late, which is known only afterwards
    max_acceleration: float = math.inf

    def check(self, trace: Trace) -> Trouble | None:
        if len(trace.time) < 4:
            return None
        recent = trace.since(trace.time[-1] - 0.1)
        trouble = self.near_limit(self._smoothed(trace).since(recent.time[0])) or self._astray(
            trace, recent
        )
        # Whatever limit it nears, an oscillation is the cause to act on.
        found = self.oscillation(trace, MIN_CYCLES - bool(trouble))
        return found or trouble

    def oscillation(self, trace: Trace, cycles: float = MIN_CYCLES) -> Trouble | None:
        for window in WINDOWS:
            # A long window changes little from one look to the next.
            is_due = window == WINDOWS[0] or trace.time[-1] % (window / 6) <= 0.03
            if cycles == MIN_CYCLES and not is_due:
                continue
            recent = trace.since(trace.time[-1] - window)
            count = len(recent.time)
            if count < 12:
                continue
            grid, span = np.linspace(recent.time[0], recent.time[-1], count, retstep=True)
            error = _amplitudes(np.interp(grid, recent.time, recent.error))
            peak = int(error.argmax())
            w, size = 2 * math.pi * peak / (4 * count * span), float(error[peak])
            # At half the sampling rate a line meets its own mirror image, and noise doubles.
            floor = 8 * np.median(error) * (2 if peak > 2 * count - 8 else 1)
            if peak < 4 * cycles or size < floor:
                continue
            if size / (w if self.velocity_loop else 1) < COUNTS * trace.resolution:
                continue
            acceleration = size * w ** (1 if self.velocity_loop else 2)
            lags = np.linspace(0, self.lateness, 5)
            asked = [
                _amplitudes(np.interp(grid - lag, trace.time, trace.reference)) for lag in lags
            ]
            driven = AMPLIFICATION * max(each[peak - 4 : peak + 5].max() for each in asked)
            if size > driven and (size > self.quiet or acceleration > self.shaking):
                said = f"it oscillates at {w / math.tau:.3g} Hz by {size:.2g} {self._unit()}"
                return Trouble("oscillation", said, w, size)
        return None

    def near_limit(self, recent: Trace) -> Trouble | None:
        limits = self.limits
        effort = np.abs(recent.effort)
        if limits.max_effort and np.sum(effort >= SATURATED_SHARE * limits.max_effort) >= 2:
            return Trouble(
                "saturation", f"its effort saturates at {effort.max():.3g} {limits.unit('effort')}"
            )
        speed = float(np.abs(recent.velocity).max())
        if speed > LIMIT_SHARE * (limits.max_velocity or math.inf):
            return Trouble(
                "velocity", f"its velocity reached {speed:.3g} {limits.unit('velocity')}"
            )
        if (push := _peak_acceleration(recent)) > self.max_acceleration:
            unit = limits.unit("acceleration")
            return Trouble("acceleration", f"its acceleration reached {push:.3g} {unit}")
        velocity = float(np.mean(recent.velocity[-4:]))
        end = limits.max_position if velocity > 0 else limits.min_position
        moving = abs(velocity) > 0.05 * (limits.max_velocity or 0.0)
        if end is not None and moving and (end - recent.position[-1]) / velocity < BRAKING_TIME:
            return Trouble("position", f"it is heading for its limit at {end:.3g} {limits.unit()}")
        return None

    def acceleration_share(self, trace: Trace) -> float:
        """A whole trial's highest acceleration, over that at which a trial is ended."""
        # Noise in the reported velocity would not grow with the motion, so positions must agree.
        differenced = replace(trace, velocity=_rate(trace.time, trace.position))
        by_position = _peak_acceleration(differenced.since(trace.time[0] + ACCELERATION_SPAN))
        return min(by_position, _peak_acceleration(trace)) / self.max_acceleration

    def _smoothed(self, trace: Trace) -> Trace:
        """Its velocity is a mean over so long that single counts do not pass for acceleration."""
        allowed = self.max_acceleration * ACCELERATION_SPAN * _COUNTING_SHARE
        span = min(trace.resolution / allowed, ACCELERATION_SPAN)
        recent = trace.since(trace.time[-1] - 0.1 - span)
        if len(recent.time) < 4 or (count := round(span / recent.step)) < 2:
            return recent
        mean = np.convolve(recent.velocity, np.full(count, 1 / count))[: len(recent.time)]
        return replace(recent, velocity=mean).since(recent.time[min(count, len(mean)) - 1])

    def _astray(self, trace: Trace, recent: Trace) -> Trouble | None:
        asked = trace.since(recent.time[0] - self.lateness)
        age = recent.time[:, None] - asked.time
        possible = np.where((age >= 0) & (age <= self.lateness), asked.reference, np.nan)
        nearest = np.clip(recent.output, np.nanmin(possible, axis=1), np.nanmax(possible, axis=1))
        error = float(np.abs(recent.output - nearest).max())
        if error > self.max_error:
            return Trouble("tracking", f"its tracking error reached {error:.3g} {self._unit()}")
        return None

    def _unit(self) -> str:
        return self.limits.unit("velocity" if self.velocity_loop else "position")


def _peak_acceleration(trace: Trace) -> float:
    return float(np.abs(_rate(trace.time, trace.velocity)).max())


def _rate(time: Array, signal: Array) -> Array:
    earlier = np.interp(time - ACCELERATION_SPAN, time, signal)
    return np.asarray((signal - earlier) / ACCELERATION_SPAN)


def _amplitudes(signal: Array) -> Array:
    """Four lines for each cycle in the window."""
    basis, taper = _trend_and_taper(len(signal))
    wiggle = (signal - signal @ basis @ basis.T) * taper
    return np.asarray(np.abs(np.fft.rfft(wiggle, 4 * len(signal))) * 2 / taper.sum())


@lru_cache(maxsize=32)
def _trend_and_taper(count: int) -> tuple[Array, Array]:
    return np.linalg.qr(np.vander(np.linspace(-1, 1, count), 3))[0], np.hanning(count)
