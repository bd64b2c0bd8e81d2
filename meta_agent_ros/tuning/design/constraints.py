"""The range of overall gain in which a controller meets its constraints."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import GAIN_NAMES, Gains
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.targets import Targets

NOISE_SHARE = 0.03  # of the effort limit, as a standard deviation
HIGHEST_PEAK = 150.0  # of a resonance over the response: a load of 9 motors at a damping of 0.03
GAPS_TRIED = 3  # from each end
_NONE, _ANY = Gains(0.0, 0.0, 0.0), Gains(math.inf, math.inf, math.inf)


@dataclass(frozen=True)
class Limits:
    """What the hardware allows. Bounds are on the size of each gain."""

    lowest: Gains = _NONE
    highest: Gains = _ANY
    max_crossover: float = math.inf
    max_effort: float = math.inf
    noise: float = 0.0  # standard deviation of the measurement
    rate_noise: float | None = None  # of its derivative, where that is measured apart
    sample_time: float = 0.0
    # By frequency, the highest resonance that the data could have missed.
    hidden_peak: Callable[[Array], Array] | None = None
    min_zero_damping: float = 0.0  # of the controller's two zeros; lightly damped ones are a notch

    @classmethod
    def of(cls, profile: HardwareProfile, joint: str) -> "Limits":
        bounds = profile.controllers[profile.tunable_controller(joint)].gains[joint]
        ranges = [getattr(bounds, name) for name in GAIN_NAMES]
        lowest, highest = Gains(*(r.min for r in ranges)), Gains(*(r.max for r in ranges))
        return cls(lowest, highest, max_effort=profile.limits[joint].max_effort or math.inf)

    def noise_share(self, gains: Gains, law: Law) -> float:
        """The noise that these gains put into the command, as a share of what is allowed."""
        rate_noise = self.rate_noise
        if rate_noise is None:
            smoothing = law.filter_time(gains) + self.sample_time
            rate_noise = self.noise / smoothing if smoothing else 0.0
        noise = abs(gains.kp) * self.noise + abs(gains.kd) * rate_noise
        return noise / (NOISE_SHARE * self.max_effort)


def scaled(gains: Gains, factor: float) -> Gains:
    return Gains(float(gains.kp * factor), float(gains.ki * factor), float(gains.kd * factor))


class GainRange:
    """Finds the factors by which a controller of a given shape may be multiplied.

    Each constraint keeps the loop out of a disc at each frequency, which forbids an interval of
    factors. A gap between those intervals is stable or unstable as a whole.
    """

    def __init__(self, loop: Loop, targets: Targets, limits: Limits) -> None:
        self.loop, self.targets, self.limits = loop, targets, limits
        self.error = loop.plant.error(loop.w)
        ceiling = min(limits.max_crossover, loop.plant.band[1], loop.w[-2])
        self.too_fast = loop.w >= ceiling
        self.headroom = 1.0 * self.too_fast  # times the loop gain, it must not pass 1
        if limits.hidden_peak:
            hidden = np.minimum(limits.hidden_peak(loop.w) / np.abs(loop.response), HIGHEST_PEAK)
            unseen = (hidden > 1) & (loop.w > loop.plant.band[0])
            self.headroom = np.where(unseen, hidden, self.headroom)

    def __call__(self, shape: Gains) -> tuple[float, float] | None:
        """The highest stable range."""
        if shape.kp**2 < 4 * self.limits.min_zero_damping**2 * shape.ki * shape.kd:
            return None
        loop = self.loop.open_loop(shape)
        size = np.abs(loop)
        floor, ceiling = self._bounds(shape)
        ceiling = min(ceiling, 1 / (size * self.headroom).max())
        if not floor <= ceiling or ceiling == 0:
            return None
        starts, ends = self._forbidden(np.where(self.loop.spinning, -1.0, loop.real / size))
        starts, ends = (starts / size).ravel(), (ends / size).ravel()
        used = starts < ceiling
        order = np.argsort(starts[used])
        lows = np.maximum.accumulate(np.append(floor, ends[used][order]))
        highs = np.append(starts[used][order], ceiling)
        gaps = np.flatnonzero(lows <= highs)
        # A steep plant has many gaps far above its one stable range.
        for gap in dict.fromkeys([*gaps[::-1][:GAPS_TRIED], *gaps[:GAPS_TRIED]]):
            if self.loop.is_stable(scaled(shape, highs[gap])):
                return float(lows[gap]), float(highs[gap])
        return None

    def _forbidden(self, cosine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loop gains x at which a x² + 2 b x + c < 0, for Ms, Mt and uncertain Ms."""
        near, wide = 1 / self.targets.max_sensitivity, 1 / self.targets.worst_sensitivity
        ones = np.ones_like(cosine)
        a = np.array([ones, ones * (1 - near**2), 1 - self.error**2])
        b = np.array([cosine, cosine, cosine - wide * self.error])
        c = np.array([[1 - near**2], [1.0], [1 - wide**2]])
        with np.errstate(invalid="ignore", divide="ignore"):
            root = np.sqrt(b * b - a * c)
            starts = np.where(root - b > 0, c / (root - b), np.inf)
            ends = np.where(a > 0, (root - b) / a, np.inf)
        # An interval reaches to its neighbour's, or the grid would leave gaps that are not there.
        joined = np.isfinite(starts[:, 1:]) & np.isfinite(starts[:, :-1])
        ratio = np.abs(self.loop.response[:-1] / self.loop.response[1:])
        ends[:, :-1] = np.where(joined, np.fmax(ends[:, :-1], starts[:, 1:] * ratio), ends[:, :-1])
        return starts, ends

    def _bounds(self, shape: Gains) -> tuple[float, float]:
        limits, floor, ceiling = self.limits, 0.0, math.inf
        for name in GAIN_NAMES:
            gain, low, high = (getattr(g, name) for g in (shape, limits.lowest, limits.highest))
            if gain:
                floor, ceiling = max(floor, low / abs(gain)), min(ceiling, high / abs(gain))
            elif low:
                return math.inf, 0.0
        if noise := limits.noise_share(shape, self.loop.law):
            ceiling = min(ceiling, 1 / noise)
        return floor, ceiling
