"""Fits one transfer function with a delay to spectral lines, by weighted least squares.

    output = (B (exp(-delay s) input - friction direction) + I start) / (A + B exp(-delay s) C)

I is a polynomial for each experiment, which takes up its initial and final states exactly. The
plant is never simulated, so it may integrate or be unstable.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.tuning.identify.plant import Plant, Spectrum
from meta_agent_ros.tuning.identify.spectra import Lines

# A held input also drives the plant above the Nyquist frequency, which sampling folds back.
_ALIASES = np.array([0, -1, 1])[:, None]
MAX_POLES = 6
LATENCY_SPREAD = 0.003  # seconds, expected between sending a reference and the controller using it


@dataclass(frozen=True, eq=False)
class Fit:
    """Polynomials are in s / scale, lowest power first; the highest of A is 1 and left out."""

    poles: int
    zeros: int
    scale: float
    values: Array  # A, B, delay, friction, and for each experiment its latency and I

    @property
    def shared(self) -> int:
        """How many of the values describe the plant's response."""
        return self.poles + self.zeros + 2

    @property
    def delay(self) -> float:
        return float(self.values[self.shared - 1])

    def plant(self) -> Plant:
        a, b = np.append(self.values[: self.poles], 1.0), self.values[self.poles : self.shared - 1]
        num, den = ((p * self.scale ** (self.poles - np.arange(len(p))))[::-1] for p in (b, a))
        friction = float(self.values[self.shared])
        return Plant(tuple(num.tolist()), tuple(den.tolist()), self.delay, friction)

    def log_gradient(self, w: Array) -> Spectrum:
        """(shared, frequencies): the relative change in the response for a change in each value."""
        powers = (1j * w / self.scale) ** np.arange(self.poles + 1)[:, None]
        a = self.values[: self.poles] @ powers[:-1] + powers[-1]
        b = self.values[self.poles : self.shared - 1] @ powers[: self.zeros + 1]
        return np.vstack([-powers[:-1] / a, powers[: self.zeros + 1] / b, -1j * w])


class Basis:
    """What all the models of one set of lines share."""

    def __init__(self, lines: Lines, scale: float) -> None:
        self.lines, self.scale = lines, scale
        self.closed = closed = bool(lines.controller.any())
        self.s = np.atleast_2d(
            1j * (lines.w + 2 * math.pi / lines.step * (0 if closed else _ALIASES))
        )
        hold = -np.expm1(-self.s * lines.step) / (self.s * lines.step)
        self.drive = lines.input * np.exp(self.s * lines.shift) * (1 if closed else hold)
        self.powers = np.cumprod([np.ones_like(self.s), *[self.s / scale] * MAX_POLES], axis=0)
        # The aliases left out fade quickly, but for those of the jump between the two ends.
        folded = lines.step / 2 / np.tanh(self.s[0] * lines.step / 2) - (1 / self.s).sum(axis=0)
        self.far_aliases = scale * folded * (not closed)


class Problem:
    def __init__(self, basis: Basis, poles: int, zeros: int) -> None:
        lines = basis.lines
        self.lines, self.poles, self.zeros, self.scale = lines, poles, zeros, basis.scale
        self.closed, self.s, self.drive = basis.closed, basis.s, basis.drive
        self.powers, self.far_aliases = basis.powers[: poles + 1], basis.far_aliases
        self.member = lines.source == np.arange(lines.source.max() + 1)[:, None]
        self.shared = poles + zeros + 2
        self.size = self.shared + 1 + len(self.member) * (poles + 2)

    def start(self, delay: float, noise: Array, rounds: int = 5) -> tuple[Fit, float]:
        """A fit and its cost at a fixed delay, by Sanathanan and Koerner's linear iteration."""
        lines, powers, n = self.lines, self.powers[:, 0], self.poles
        late = np.exp(-delay * self.s[0])
        drive = late * (self.drive[0] - lines.controller * lines.output)
        # One power more takes up the first sample's own weight, which is large after a step.
        count = n if self.closed else n + 1
        states = (self.member[:, None] * (powers[:count] * lines.start)).reshape(-1, len(late))
        rows = np.vstack([-powers[:n] * lines.output, powers[: self.zeros + 1] * drive, states])
        if lines.direction.any():
            rows = np.vstack([rows, -lines.direction])
        target, weight = powers[n] * lines.output, noise[lines.band] ** -0.5
        divisor = (1 + self.s[0] / self.scale) ** n
        for _ in range(rounds):
            scaled = weight / np.abs(divisor)
            solution = _solve(_real(rows) * scaled.repeat(2), _real(target * scaled))
            divisor = solution[:n] @ powers[:n] + powers[n]
            if self.closed:
                b = solution[n : self.shared - 1] @ powers[: self.zeros + 1]
                divisor += b * late * lines.controller
        values = np.zeros(self.size)
        values[: self.shared] = [*solution[: self.shared - 1], delay]
        if lines.direction.any():
            values[self.shared] = solution[-1] / solution[n]
        own = values[self.shared + 1 :].reshape(-1, n + 2)
        own[:, 1 : count + 1] = solution[self.shared - 1 :][: len(states)].reshape(-1, count)
        own[:, 1:-1] -= own[:, -1:] * solution[:n]
        cost = np.sum(np.abs((target - solution @ rows) * weight / divisor) ** 2)
        return Fit(n, self.zeros, self.scale, values), float(np.nan_to_num(cost, nan=np.inf))

    def refine(self, fit: Fit, noise: Array, rounds: int = 25) -> tuple[Fit, float]:
        """Levenberg and Marquardt's method, with the delay kept from going negative."""
        values, damping, delay = fit.values, 1e-6, self.shared - 1
        residual, slopes = self.weighted(values, noise)
        rows = None
        for _ in range(rounds):
            rows = slopes() if rows is None else rows
            change = _solve(rows, residual, damping)
            if values[delay] + change[delay] < 0:
                pinned = rows * (np.arange(self.size) != delay)[:, None]
                change = _solve(pinned, residual + values[delay] * rows[delay], damping)
                change[delay] = -values[delay]
            new_residual, slopes = self.weighted(values + change, noise)
            gained = residual @ residual - new_residual @ new_residual
            if not gained >= 0:
                damping = max(damping * 20, 1e-8)
                if damping > 1e3:
                    break
                continue
            values, residual, rows, damping = values + change, new_residual, None, damping / 20
            if gained < 0.02:
                break
        return replace(fit, values=values), float(residual @ residual)

    def with_best_states(self, fit: Fit, noise: Array) -> tuple[Fit, Spectrum]:
        """The fit with the I that suits these lines, and the residual that it leaves.

        Merged lines keep what the input did, but little of what the record's two ends did. An I
        that was fitted to them can leave more misfit than a whole resonance explains.
        """
        lines, n, values = self.lines, self.poles, fit.values.copy()
        if self.closed:  # a trial is too short for many of its lines to merge
            return fit, lines.output - self.predict(values)[0]
        inverse = 1 / _combined(np.append(values[:n], 1.0), self.powers)
        net = np.exp(-fit.delay * self.s) * self.drive
        net[0] -= values[self.shared] * lines.direction
        b = _combined(values[n : self.shared - 1], self.powers[: self.zeros + 1])
        residual = lines.output - (b * net * inverse).sum(axis=0)
        shapes = np.vstack([_folded(self.powers[:n], inverse), np.ones(len(lines.w))])
        shapes[-2] += self.far_aliases
        shapes *= lines.start
        weight = (noise**-0.5)[lines.band]
        for own, member in zip(
            values[self.shared + 1 :].reshape(-1, n + 2), self.member, strict=True
        ):
            used = weight * member
            own[1:] = _solve(_real(shapes * used), _real(residual * used))
            residual -= member * _combined(own[1:], shapes)
        return replace(fit, values=values), residual

    def covariance(self, fit: Fit, noise: Array) -> Array:
        """Of the values that describe the plant's response."""
        rows = self.weighted(fit.values, noise)[1]()
        size = np.linalg.norm(rows, axis=1) + 1e-100
        rows = rows / size[:, None]
        inverse = (
            np.linalg.inv(2 * rows @ rows.T + 1e-13 * np.eye(self.size)) / size / size[:, None]
        )
        return np.asarray(inverse[: self.shared, : self.shared])

    def predict(self, values: Array) -> tuple[Spectrum, Spectrum]:
        """The output, and the part of it that the input caused."""
        return self._evaluate(values)[:2]

    def weighted(self, values: Array, noise: Array) -> tuple[Array, Callable[[], Array]]:
        """The residual and its slopes, in units of the noise, real and imaginary parts in turn."""
        output, _, slopes = self._evaluate(values)
        weight = (noise**-0.5)[self.lines.band]
        residual = _real((self.lines.output - output) * weight)
        if not self.closed:
            return residual, lambda: _real(slopes()) * weight.repeat(2)
        # A sluggish loop cannot tell latency outside it from delay inside; assume the worse.
        prior = np.eye(self.size)[:, self.shared + 1 :: self.poles + 2] / LATENCY_SPREAD
        residual = np.append(residual, -values @ prior)
        return residual, lambda: np.hstack([_real(slopes() * weight), prior])

    def _evaluate(self, values: Array) -> tuple[Spectrum, Spectrum, Callable[[], Spectrum]]:
        """The slopes cost most, and are wanted only after a step that succeeded."""
        lines, powers, s, n = self.lines, self.powers, self.s, self.poles
        delay, friction = values[self.shared - 1 : self.shared + 1]
        own = values[self.shared + 1 :].reshape(-1, n + 2)
        top = powers[: self.zeros + 1]
        a = _combined(np.append(values[:n], 1.0), powers)
        b = _combined(values[n : self.shared - 1], top)
        late = np.exp(-delay * s)
        drive = late * self.drive
        if self.closed:
            feedback = late * lines.controller
            a += b * feedback
            drive *= np.exp(-own[lines.source, 0] * s)
        inverse = 1 / a
        net = drive.copy()
        net[0] -= friction * lines.direction
        forced = b * net * inverse
        began = inverse * lines.start
        initial = _combined(own[0, 1:-1], powers[:n])
        for values_of, lines_of in zip(own[1:], self.member[1:], strict=True):
            initial = np.where(lines_of, _combined(values_of[1:-1], powers[:n]), initial)
        each = forced + initial * began
        # The last state is the controller's integral, or else the first sample's own weight.
        last = began[0] / s[0] if self.closed else lines.start
        far = self.far_aliases * lines.start
        output = each.sum(axis=0) + own[lines.source, -1] * last + own[lines.source, -2] * far

        def slopes() -> Spectrum:
            whole = output[None] if self.closed else each
            fed_back = whole * feedback if self.closed else 0.0
            gain = b * inverse
            rows = np.zeros((self.size, s.shape[1]), complex)
            rows[:n] = _folded(powers[:n], -whole * inverse)
            rows[n : self.shared - 1] = _folded(top, (net - fed_back) * inverse)
            rows[self.shared - 1] = -(s * gain * (drive - fed_back)).sum(axis=0)
            rows[self.shared] = -gain[0] * lines.direction
            mine = rows[self.shared + 1 :].reshape(len(own), n + 2, -1)
            if self.closed:
                mine[:, 0] = -(s * gain * drive)[0]
            mine[:, 1:-1], mine[:, -1] = _folded(powers[:n], began), last
            mine[:, -2] += far
            if len(own) > 1:
                mine *= self.member[:, None]
            return rows

        return output, forced.sum(axis=0), slopes


def _folded(powers: Spectrum, factor: Spectrum) -> Spectrum:
    """Each power times `factor`, summed over the aliases."""
    total: Spectrum = powers[:, 0] * factor[0]
    for alias in range(1, len(factor)):
        total += powers[:, alias] * factor[alias]
    return total


def _combined(weights: Array, arrays: Spectrum) -> Spectrum:
    """In real arithmetic, which is several times faster."""
    flat = weights @ arrays.reshape(len(arrays), -1).view(float)
    return np.asarray(flat.view(complex).reshape(arrays.shape[1:]))


def _real(values: Spectrum) -> Array:
    return np.ascontiguousarray(values).view(float)


def _solve(rows: Array, target: Array, damping: float = 0.0) -> Array:
    """The weights with which `rows` add up nearest to `target`."""
    normal = rows @ rows.T
    size = np.sqrt(normal.diagonal()) + 1e-100
    normal = normal / size / size[:, None] + (damping + 1e-14) * np.eye(len(size))
    return np.asarray(np.linalg.solve(normal, rows @ target / size) / size)
