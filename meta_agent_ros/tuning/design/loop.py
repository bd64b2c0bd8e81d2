"""A PID controller on a plant: stability, margins and responses."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.identify.plant import Plant, Spectrum

FILTER_RATIO = 10.0
SETTLED = 0.02
FINE_SAMPLES = 4096  # of a step whose figures are reported
# Past this many radians, the delay turns the phase faster than the frequency grid can follow.
SPINNING = 12.0


@dataclass(frozen=True)
class Law:
    """How the controller computes C(s) = kp + ki / s + kd s / (tf s + 1)."""

    tf: float | None = None  # None: a filter that is set with the gains, to a tenth of kd / kp
    period: float = 0.0  # its output is held this long, which delays it by half of that
    differenced: bool = False  # the derivative is a difference of samples, half a period old

    def filter_time(self, gains: Gains) -> float:
        if self.tf is not None:
            return self.tf
        return gains.kd / gains.kp / FILTER_RATIO if gains.kp else 0.0

    def response(self, gains: Gains, w: np.ndarray) -> Spectrum:
        s = 1j * w
        derivative = gains.kd * s / (self.filter_time(gains) * s + 1)
        if self.differenced:
            derivative = derivative * np.exp(-s * self.period / 2)
        pid = gains.kp + gains.ki / s + derivative
        return np.asarray(pid * np.exp(-s * self.period / 2) if self.period else pid)


class Margins(NamedTuple):
    """Ms and Mt are infinite for an unstable loop. So is a margin that nothing limits."""

    ms: float
    mt: float
    gain_margin: float
    phase_margin: float  # degrees
    crossover: float  # the highest frequency at which the loop gain is 1, or 0


class Step(NamedTuple):
    time: Array
    tracking: Array  # the output after a unit step of the reference
    load: Array  # and after a unit step at the plant's input

    @property
    def load_iae(self) -> float:
        return float(np.abs(self.load).sum() * self.time[1])

    @property
    def overshoot(self) -> float:
        return max(0.0, float(self.tracking.max() / self.tracking[-1] - 1))

    @property
    def settling_time(self) -> float:
        outside = np.abs(self.tracking / self.tracking[-1] - 1) > SETTLED
        return float(self.time[outside].max(initial=0.0))


class Loop:
    """A plant and a law, on which many gains can be tried quickly."""

    def __init__(self, plant: Plant, law: Law) -> None:
        self.plant, self.law = plant, law
        self.w = plant.frequencies()
        self.response = plant.response(self.w)
        self.spinning = self.w * (plant.delay + law.period / 2) > SPINNING

    def open_loop(self, gains: Gains) -> Spectrum:
        return self.response * self.law.response(gains, self.w)

    def is_stable(self, gains: Gains) -> bool:
        """The argument principle, on the characteristic function den(s) s (1 + L(s))."""
        loop = self.open_loop(gains)
        if abs(loop[-1]) >= 1:
            return False
        den, poles = self._denominator
        integrators = int(gains.ki != 0)
        at_rest = self.plant.num[-1] * (gains.ki or gains.kp)
        at_rest += 0.0 if integrators else self.plant.den[-1]
        if at_rest == 0:
            return False
        path = np.append(at_rest, den * (1j * self.w) ** integrators * (1 + loop))
        turned = np.angle(path[1:] / path[:-1]).sum() - np.angle(1 + loop[-1])
        turned += np.angle(1j / (1j * self.w[-1] - poles)).sum()
        return bool(round((len(poles) + integrators) / 2 - turned / math.pi) == 0)

    def margins(self, gains: Gains) -> Margins:
        loop = self.open_loop(gains)
        size = np.abs(loop)
        crossover = float(self.w[size >= 1].max(initial=0.0))
        if not self.is_stable(gains):
            return Margins(math.inf, math.inf, 0.0, 0.0, crossover)
        gap = np.where(self.spinning, np.abs(1 - size), np.abs(1 + loop))
        on_axis = _where_zero(loop.imag, loop.real)
        nearest = -on_axis[on_axis > -1].min(initial=0.0)
        phases = np.abs(_where_zero(np.log(size + 1e-300), np.unwrap(np.angle(-loop))))
        phases = np.abs((phases + math.pi) % (2 * math.pi) - math.pi)
        return Margins(
            float((1 / gap).max()),
            float((size / gap).max()),
            float(1 / nearest) if nearest else math.inf,
            math.degrees(phases.min(initial=math.inf)),
            crossover,
        )

    def step(self, gains: Gains, samples: int = 1024) -> Step:
        """Of a stable loop, by inverse Laplace transform, so that the delay is exact."""
        loop = self.open_loop(gains)
        tracking = np.abs(loop / (1 + loop))
        horizon = 25 / self.w[tracking >= 0.5 * tracking.max()][-1] + 8 * self.plant.delay
        if gains.ki:
            horizon = max(horizon, 8 * gains.kp / gains.ki)
            horizon = max(horizon, 10 / self.w[np.argmax(np.abs(1 + loop) < 2)])
        for _ in range(4):
            step = self._step(gains, horizon, samples)
            tail = step.load[samples // 3 :]
            if np.ptp(tail) < 3e-3 * np.abs(step.load).max():
                break
            horizon, samples = horizon * 2, samples * 2
        return step

    def _step(self, gains: Gains, horizon: float, samples: int) -> Step:
        # Off the axis, what lies past the horizon fades instead of folding back in.
        fade, time = 4 / horizon, np.linspace(0, 2 * horizon, samples, endpoint=False)
        w = 2 * math.pi * np.fft.rfftfreq(samples, time[1]) - 1j * fade
        plant, control = self.plant.response(w), self.law.response(gains, w)
        load = plant / (1 + plant * control) / (1j * w) * np.sinc(np.linspace(0, 1, len(w)))
        both = np.fft.irfft([load * control, load])[:, : samples // 2]
        time = time[: samples // 2]
        return Step(time, *(both * np.exp(fade * time) / time[1]))

    @cached_property
    def _denominator(self) -> tuple[Spectrum, Spectrum]:
        den = self.plant.den
        return np.asarray(np.polyval(den, 1j * self.w)), np.roots(den).astype(complex)


def _where_zero(signal: Array, other: Array) -> Array:
    """`other`, interpolated to where `signal` changes sign."""
    at = np.flatnonzero(signal[:-1] * signal[1:] < 0)
    share = signal[at] / (signal[at] - signal[at + 1])
    return np.asarray(other[at] + share * (other[at + 1] - other[at]))
