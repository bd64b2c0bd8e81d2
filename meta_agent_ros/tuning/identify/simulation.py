"""Fits one stable transfer function with a delay to the samples themselves, by simulating it.

The poles and the delay are searched. The numerator, the offset and the first state enter linearly,
and are solved for at each step. Time is counted in samples of the first experiment.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.signal import lfilter

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.tuning.identify.model import Deviation, held_out
from meta_agent_ros.tuning.identify.plant import Plant, Spectrum
from meta_agent_ros.tuning.identify.spectra import Experiment

SLOWEST = 1e-3  # of one over the record's length, where a lag is as good as an integrator
FASTEST = 3.0  # radians in a sample, which is about the Nyquist frequency
LEAST_DAMPING = 0.001  # or a pair of poles could ring on by itself, to fit a tone in the noise
LONGEST_DELAY = 1 / 3  # of the record
_NUDGE = 1e-5  # of each value, to find its slope
_SETTLED = 0.05  # the gain in log likelihood at which a descent ends
_MAX_STEPS = 25


@dataclass(frozen=True, eq=False)
class Shape:
    """The logarithms of a1, a0 for each factor s² + a1 s + a0, then of a0 for a factor s + a0.

    Each a1 is what the factor has beyond the least damping.
    """

    factors: Array
    delay: float
    zeros: int = 0

    @classmethod
    def of(cls, poles: Sequence[complex] | Spectrum, delay: float, zeros: int = 0) -> "Shape":
        """An unstable pole is taken as its mirror image."""
        lags = sorted(abs(p) + 1e-12 for p in poles if p.imag == 0)
        factors = [(2 * abs(p.real) + 1e-12, abs(p) ** 2) for p in poles if p.imag > 0]
        factors += [(a + b, a * b) for a, b in zip(lags[::2], lags[1::2], strict=False)]
        factors = [
            (max(a1 - 2 * LEAST_DAMPING * a0**0.5, LEAST_DAMPING * a1), a0) for a1, a0 in factors
        ]
        return cls(np.log([*np.ravel(factors), *lags[len(lags) // 2 * 2 :]]), delay, zeros)

    @property
    def values(self) -> Array:
        return np.append(self.factors, self.delay)

    def at(self, values: Array) -> "Shape":
        return replace(self, factors=values[:-1], delay=float(values[-1]))

    def poles(self) -> Spectrum:
        sizes, poles = np.exp(self.factors), list[complex]()
        for a1, a0 in zip(sizes[::2], sizes[1::2], strict=False):
            a1 += 2 * LEAST_DAMPING * a0**0.5
            fast = -a1 / 2 - complex(a1 * a1 / 4 - a0 or 1e-9 * a0) ** 0.5
            poles += [fast, fast.conjugate() if fast.imag else a0 / fast]
        return np.array(poles + [-sizes[-1]] * (len(sizes) % 2), complex)


class Simulation:
    def __init__(
        self,
        experiments: Sequence[Experiment],
        from_rest: bool,
        whitening: Array,
        unknown: int = 0,
        holds_out: bool = False,
    ) -> None:
        """The first `unknown` samples follow an input from before the log, so are left out."""
        self.experiments, self.from_rest, self.whitening = experiments, from_rest, whitening
        self.unknown, self.holds_out = unknown, holds_out
        self.unit = experiments[0].step
        self.length = max(len(e.output) * e.step for e in experiments) / self.unit
        self.longest_delay = (
            LONGEST_DELAY * min(len(e.output) * e.step for e in experiments) / self.unit
        )

    def bounds(self, shape: Shape) -> tuple[Array, Array]:
        slowest, count = SLOWEST / self.length, len(shape.factors)
        low = np.log([slowest, slowest**2] * count)[:count]
        high = np.log([2 * FASTEST, FASTEST**2] * count)[:count]
        return np.append(low, 0.0), np.append(high, self.longest_delay)

    def refine(self, shape: Shape) -> Shape:
        low, high = self.bounds(shape)
        start = np.clip(shape.values, low + _NUDGE, high - _NUDGE)
        size = np.linalg.norm(self.whitened(shape.at(start))) + 1e-300
        latest: dict[bytes, Array] = {}

        def missed(values: Array, *_: Any, **__: Any) -> Array:
            if (key := values.tobytes()) not in latest:
                latest.clear()
                latest[key] = self.whitened(shape.at(values)) / size
            return latest[key]

        found = least_squares(
            missed,
            start,
            lambda values, *_, **__: slopes(missed, values).T,
            (low, high),
            x_scale=np.append(np.ones(len(shape.factors)), 1 + shape.delay / 2),
            ftol=2 * _SETTLED / self.length,
            max_nfev=_MAX_STEPS,
        )
        return shape.at(found.x)

    def whitened(self, shape: Shape) -> Array:
        """The residual that the best linear values leave."""
        rows = self._whitened(self._rows(shape))
        return np.asarray(rows[-1] - _weights(rows) @ rows[:-1])

    def solve(self, shape: Shape) -> tuple[Plant, tuple[Array, ...]]:
        """The plant, and its output in each experiment."""
        rows = self._rows(shape)
        weights = _weights(self._whitened(rows))
        outputs = [weights @ r[:-1] for r in rows]
        # Under drift, the whitened fit hardly sees an offset.
        outputs = [y + np.mean(r[-1] - y) for y, r in zip(outputs, rows, strict=True)]
        outputs = [np.append(np.full(self.unknown, np.nan), y) for y in outputs]
        return self._plant(shape, weights), tuple(outputs)

    def uncertainty(self, shape: Shape, w: Array) -> tuple[Array, float, list[Deviation]]:
        """Two standard deviations of the response, as a share of it, and of the delay."""
        rows = self._whitened(self._rows(shape))
        weights, searched = _weights(rows), len(shape.values)
        noise = np.std(rows[-1] - weights @ rows[:-1])
        by_shape = slopes(
            lambda values: weights @ self._whitened(self._rows(shape.at(values)))[:-1], shape.values
        )
        columns = np.vstack([by_shape, rows[:-1]]).T
        size = np.linalg.norm(columns, axis=0) + 1e-300
        _, strengths, axes = np.linalg.svd(columns / size, full_matrices=False)
        spread = noise * axes / size / np.maximum(strengths, 1e-12)[:, None]
        response, s = self._plant(shape, weights).response(w), 1j * w * self.unit
        changes = slopes(
            lambda values: self._plant(shape.at(values), weights).response(w) / response,
            shape.values,
        )
        powers = s ** np.arange(shape.zeros + 1)[:, None]
        changes = np.vstack([changes, powers / (weights[: len(powers)] @ powers)])
        errors = np.linalg.norm(spread[:, : len(changes)] @ changes, axis=0)
        deviations = []
        for axis in spread:
            small = _NUDGE / max(np.abs(axis[:searched]).max(), 1.0)
            moved = (
                shape.at(shape.values + small * axis[:searched]),
                weights + small * axis[searched:],
            )
            deviations.append(Deviation(self._plant(*moved), small))
        delay_error = 2 * float(np.linalg.norm(spread[:, searched - 1])) * self.unit
        return 2 * errors, delay_error, deviations

    def _plant(self, shape: Shape, weights: Array) -> Plant:
        poles = shape.poles()
        num = weights[: shape.zeros + 1] * self.unit ** (np.arange(shape.zeros + 1) - len(poles))
        den = np.poly(poles / self.unit).real
        return Plant(tuple(num[::-1].tolist()), tuple(den.tolist()), shape.delay * self.unit)

    def _rows(self, shape: Shape) -> list[Array]:
        """For each experiment, the signals that add up to its output, and last the output."""
        poles = shape.poles()
        gaps = poles[:, None] - poles + np.eye(len(poles))
        residues = poles ** np.arange(shape.zeros + 1)[:, None] / np.where(gaps, gaps, 1e-9).prod(1)
        own, tables = 1 + len(poles) * (not self.from_rest), []
        for index, experiment in enumerate(self.experiments):
            step, count = experiment.step / self.unit, len(experiment.output)
            whole, part = divmod(max(shape.delay, 0.0) / step, 1)
            given = np.append(np.zeros(int(whole)), experiment.input - experiment.input[0])[:count]
            table = np.zeros((shape.zeros + 2 + own * len(self.experiments), count))
            row = shape.zeros + 1 + own * index
            table[row], table[-1] = 1.0, experiment.output
            for pole, residue in zip(poles, residues.T, strict=True):
                if pole.imag < 0:
                    continue
                rate = pole if pole.imag else pole.real
                late = np.expm1(rate * step * (1 - part)) / rate
                early = np.expm1(rate * step) / rate - late
                mode = lfilter([0, late, early], [1, -np.exp(rate * step)], given)
                table[: shape.zeros + 1] += np.outer(residue, mode).real * (1 + bool(pole.imag))
                if not self.from_rest:
                    decay = np.expm1(rate * step * np.maximum(np.arange(count) - self.unknown, 0))
                    for each in (decay.real, decay.imag) if pole.imag else (decay,):
                        table[row := row + 1] = each
            tables.append(table[:, self.unknown :])
        return tables

    def _whitened(self, tables: Sequence[Array]) -> Array:
        parts, memory = [], len(self.whitening) - 1
        for table in tables:
            rows = lfilter(self.whitening, [1.0, 0.0], table) if memory else table
            rows = rows if self.from_rest else rows[:, memory:]
            count = rows.shape[1]
            parts.append(rows[:, ~held_out(np.arange(count) / count)] if self.holds_out else rows)
        return parts[0] if len(parts) == 1 else np.hstack(parts)


def slopes(function: Callable[[Array], NDArray[Any]], values: Array) -> NDArray[Any]:
    """(values, outputs), by forward differences."""
    here = function(values)
    changes = [function(values + step) - here for step in _NUDGE * np.eye(len(values))]
    return np.asarray(np.array(changes) / _NUDGE)


def _weights(rows: Array) -> Array:
    """With which all the rows but the last add up nearest to it."""
    size = np.sqrt(np.einsum("ij,ij->i", rows[:-1], rows[:-1])) + 1e-150
    if not math.isfinite(size.sum()):
        return np.zeros(len(size))
    return np.asarray(np.linalg.lstsq(rows[:-1].T / size, rows[-1], rcond=1e-11)[0] / size)
