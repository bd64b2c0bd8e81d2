"""What one joint did during one test motion."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.signal import savgol_filter

from meta_agent_ros.hardware.control.law import ControlLaw
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.robot.protocol import Recording

MIN_SAMPLES = 64
MAX_GAP = 0.08  # seconds
_SMOOTHING_TIME = 0.06
_SMOOTHING = 7, 3  # samples, and the order of the polynomial through them


@dataclass(frozen=True, eq=False)
class Trace:
    time: Array  # 0 where the test motion begins
    reference: Array
    output: Array  # the position, or the velocity of a velocity loop
    position: Array
    velocity: Array
    effort: Array  # NaN where the hardware reports none

    @classmethod
    def of(cls, recording: Recording, joint: str, lead: float, velocity_loop: bool) -> "Trace":
        if joint not in recording.joints:
            return cls(*np.zeros((6, 0)))
        tables = recording.reference, recording.position, recording.velocity, recording.effort
        reference, position, velocity, effort = (
            t[:, recording.joints.index(joint)] for t in tables
        )
        output = velocity if velocity_loop else position
        rows = np.array([recording.time - lead, reference, output, position, velocity, effort])
        return cls(*rows[:, np.isfinite(rows[:5]).all(axis=0)])

    @property
    def error(self) -> Array:
        return self.reference - self.output

    @property
    def step(self) -> float:
        return float(np.median(np.diff(self.time)))

    @property
    def window(self) -> int:
        """The samples over which a signal is smoothed."""
        return max(5, round(_SMOOTHING_TIME / self.step) | 1)

    @property
    def hole(self) -> str:
        """Says so if too many states in a row were lost for the rest to be trusted."""
        longest = float(np.diff(self.time).max(initial=0.0))
        lost = longest > MAX_GAP and longest > 4 * self.step
        return f"joint states were lost for {longest:.2g} s" if lost else ""

    @property
    def resolution(self) -> float:
        """One count of the encoder: the least by which two positions differ."""
        gaps = np.diff(np.unique(self.position))
        return float(gaps.min()) if len(gaps) else 0.0

    def feedforward(self, law: ControlLaw) -> Array:
        """What the controller adds to its PID. The trace is evenly sampled."""
        rate = np.gradient(self.reference, self.step)
        return np.asarray(
            law.reference_feedforward * self.reference + law.velocity_feedforward * rate
        )

    def pid(self, gains: Gains, signal: Array, rate: Array | None = None) -> Array:
        """The PID's answer to a signal, with no clamp. The trace is evenly sampled."""
        area = cumulative_trapezoid(signal, dx=self.step, initial=0)
        rate = np.gradient(signal, self.step) if rate is None else rate
        return np.asarray(gains.kp * signal + gains.ki * area + gains.kd * rate)

    def smoothed(self, signal: Array, order: int = 0) -> Array:
        return np.asarray(savgol_filter(signal, self.window, 2, order, self.step))

    def since(self, time: float) -> "Trace":
        first = np.searchsorted(self.time, time)
        return Trace(*(column[first:] for column in vars(self).values()))

    def metrics(self) -> dict[str, float]:
        test = self.since(0.0)
        size = np.abs(test.error)
        found = {
            "iae": float(np.sum((size[1:] + size[:-1]) / 2 * np.diff(test.time))),
            "peak_error": float(size.max(initial=0.0)),
            "peak_velocity": float(np.abs(test.velocity).max(initial=0.0)),
            "peak_effort": float(np.abs(test.effort).max(initial=0.0)),
        }
        return {name: value for name, value in found.items() if math.isfinite(value)}

    def to_dict(self) -> dict[str, Any]:
        columns = vars(self)
        return {n: v.round(7).tolist() for n, v in columns.items() if np.isfinite(v).all()}

    def evened(self) -> "Trace":
        grid = np.arange(self.time[0], self.time[-1], self.step)
        return Trace(*(np.interp(grid, self.time, column) for column in vars(self).values()))

    def travelled(self) -> Array:
        """The position from the velocity, in which a stamp that is a cycle off leaves no jump."""
        way = cumulative_trapezoid(self.velocity, self.time, initial=0)
        return np.asarray(way + np.mean(self.position - way)) if way.any() else self.position

    def velocity_lag(self) -> float:
        """How far the reported velocity trails the position, as it does when it is filtered."""
        slope = savgol_filter(np.gradient(self.position, self.step), 15, 3)
        smooth = savgol_filter(self.velocity, 15, 3)
        change = np.gradient(smooth, self.step)
        return max(0.0, float((slope - smooth) @ change / (change @ change + 1e-300)))


def noise(signal: Array) -> float:
    """The standard deviation of what changes from one sample to the next."""
    if len(signal) <= _SMOOTHING[0]:
        return 0.0
    return float(1.2 * np.std(signal - savgol_filter(signal, *_SMOOTHING)))
