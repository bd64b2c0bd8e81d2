"""Ends a trial at the first sign of trouble, before the guard's own limits are near."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.joint import Joint
from meta_agent_ros.hardware.trajectory import Array
from meta_agent_ros.tuning.trace import Trace

LIMIT_SHARE = 0.85  # of the velocity and tracking-error limits
SATURATED_SHARE = 0.95
WINDOWS = (0.2, 0.6, 1.8)  # seconds; a fast oscillation must be caught quickly
MIN_CYCLES = 2.5
AMPLIFICATION = 3.0  # of the reference; a robust loop stays under 1.5
BRAKING_TIME = 0.2


class Trouble(NamedTuple):
    kind: str  # oscillation, saturation, velocity, position or tracking
    message: str
    frequency: float = 0.0  # rad/s, of an oscillation


@dataclass(frozen=True)
class Alarm:
    limits: Joint
    max_error: float
    quiet: float  # an oscillation of the output smaller than this is harmless, unless it is fast
    shaking: float  # or with a smaller acceleration than this
    velocity_loop: bool

    def check(self, trace: Trace) -> Trouble | None:
        if len(trace.time) < 4:
            return None
        trouble = self._near_limit(trace.since(trace.time[-1] - 0.1))
        # Whatever limit it nears, an oscillation is the cause to act on.
        found = self.oscillation(trace, MIN_CYCLES - bool(trouble))
        return found or trouble

    def oscillation(self, trace: Trace, cycles: float = MIN_CYCLES) -> Trouble | None:
        for window in WINDOWS:
            # A long window changes little from one look to the next.
            if (
                cycles == MIN_CYCLES
                and window > WINDOWS[0]
                and trace.time[-1] % (window / 6) > 0.03
            ):
                continue
            recent = trace.since(trace.time[-1] - window)
            count = len(recent.time)
            if count < 12:
                continue
            grid, span = np.linspace(recent.time[0], recent.time[-1], count, retstep=True)
            signals = np.array(
                [np.interp(grid, recent.time, x) for x in (recent.error, recent.reference)]
            )
            basis, taper = _trend_and_taper(count)
            signals = (signals - signals @ basis @ basis.T) * taper
            error, asked = np.abs(np.fft.rfft(signals, 4 * count)) * 2 / taper.sum()
            peak = int(error.argmax())
            w, size = 2 * math.pi * peak / (4 * count * span), float(error[peak])
            if peak < 4 * cycles or size < 8 * np.median(error):
                continue
            acceleration = size * w ** (1 if self.velocity_loop else 2)
            driven = AMPLIFICATION * asked[peak - 4 : peak + 5].max()
            if size > driven and (size > self.quiet or acceleration > self.shaking):
                unit = self._unit()
                return Trouble(
                    "oscillation",
                    f"it oscillates at {w / 2 / math.pi:.3g} Hz by {size:.2g} {unit}",
                    w,
                )
        return None

    def _near_limit(self, recent: Trace) -> Trouble | None:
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
        velocity = float(np.mean(recent.velocity[-4:]))
        end = limits.max_position if velocity > 0 else limits.min_position
        moving = abs(velocity) > 0.05 * (limits.max_velocity or 0.0)
        if end is not None and moving and (end - recent.position[-1]) / velocity < BRAKING_TIME:
            return Trouble("position", f"it is heading for its limit at {end:.3g} {limits.unit()}")
        error = float(np.abs(recent.error).max())
        if error > self.max_error:
            return Trouble("tracking", f"its tracking error reached {error:.3g} {self._unit()}")
        return None

    def _unit(self) -> str:
        return self.limits.unit("velocity" if self.velocity_loop else "position")


@lru_cache(maxsize=32)
def _trend_and_taper(count: int) -> tuple[Array, Array]:
    return np.linalg.qr(np.vander(np.linspace(-1, 1, count), 3))[0], np.hanning(count)
