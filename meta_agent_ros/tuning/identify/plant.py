"""A linear model of what a controller acts on, with how far it can be trusted."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meta_agent_ros.hardware.motion.trajectory import Array

Spectrum = NDArray[np.complex128]
RESONANT_DAMPING = 0.3
INTEGRATING = 0.05  # of the lowest frequency seen: a lag of over three times the record


@dataclass(frozen=True)
class Plant:
    """num(s) / den(s) exp(-delay s), highest power first. Frequencies are in rad/s."""

    num: tuple[float, ...]
    den: tuple[float, ...]
    delay: float = 0.0
    friction: float = 0.0  # Coulomb, in units of the input
    band: tuple[float, float] = (0.0, math.inf)  # in which the data showed the response
    # The radius, relative to the response, that holds the true one at about 95%.
    error_frequencies: tuple[float, ...] = (1.0,)
    errors: tuple[float, ...] = (0.0,)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Plant":
        fields: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in data.items()
        }
        return cls(**fields)

    def response(self, w: NDArray[Any]) -> Spectrum:
        s = 1j * w
        ratio = np.polyval(self.num, s) / np.polyval(self.den, s)
        return np.asarray(ratio * np.exp(-self.delay * s))

    def error(self, w: Array) -> Array:
        return np.asarray(np.interp(np.log(w), np.log(self.error_frequencies), self.errors))

    @property
    def is_unstable(self) -> bool:
        return bool((np.roots(self.den).real > 0).any())

    def resonances(self) -> list[tuple[float, float]]:
        """The frequency and the damping of each."""
        pairs = [(abs(p), -p.real / abs(p)) for p in np.roots(self.den) if p.imag > 0]
        return sorted((float(w), float(z)) for w, z in pairs if abs(z) < RESONANT_DAMPING)

    def rescaled(self, seen: "Plant") -> "Plant":
        """With the gain that a rougher model has where it is sure, as after a change of payload."""
        errors = np.array(seen.errors)
        w = np.array(seen.error_frequencies)[errors <= max(0.1, 1.5 * errors.min())][-1:]
        ratio = float(np.abs(seen.response(w) / self.response(w))[0])
        return replace(self, num=tuple(ratio * value for value in self.num))

    def rigid_below(self, w: float) -> "Plant":
        """With its slower poles and zeros at 0: no spring, gravity or damping helps the loop."""
        fast = [[root for root in np.roots(p) if abs(root) >= w] for p in (self.num, self.den)]
        integrators = len(self.den) - len(fast[1]) - (len(self.num) - len(fast[0]))
        fast[integrators > 0] += [0.0] * abs(integrators)
        num, den = (
            tuple((p[0] * np.atleast_1d(np.poly(roots))).real.tolist())
            for p, roots in zip((self.num, self.den), fast, strict=True)
        )
        return replace(self, num=num, den=den)

    def frequencies(self) -> Array:
        """A grid past every corner, and dense across each lightly damped pole and zero."""
        roots = np.concatenate([np.roots(self.den), np.roots(self.num)])
        marks = [*np.abs(roots), 1 / self.delay if self.delay else 0.0]
        marks = [mark for mark in marks if mark > 0] or [1.0]
        low, high = min(marks) / 300, max(marks) * 300
        if math.isfinite(self.band[1]):
            low, high = self.band[0] / 30, self.band[1] * 100
        grid = [np.geomspace(low, high, int(80 * math.log10(high / low)))]
        across = np.tan(np.linspace(-1.45, 1.45, 25))
        grid += [r.imag + abs(r.real) * across for r in roots if abs(r.real) < 0.1 * r.imag]
        w = np.unique(np.concatenate(grid))
        return np.asarray(w[w > 0], dtype=float)

    def describe(self) -> str:
        """In a control engineer's words."""
        parts = [f"delay {self.delay:.3g} s"]
        for pole in sorted(np.roots(self.den), key=abs):
            if abs(pole) > 100 * self.band[1]:
                break  # far too fast for the data to have shown it
            if abs(pole) < INTEGRATING * self.band[0] or pole == 0:
                parts.append("integrator")
            elif pole.real > 0 and pole.imag >= 0:
                parts.append(f"unstable pole at {abs(pole):.3g} rad/s")
            elif pole.imag == 0:
                parts.append(f"lag {1 / abs(pole):.3g} s")
            elif pole.imag > 0:
                parts.append(_pair(pole, "resonance", "double lag"))
        for zero in np.roots(self.num):
            if zero.imag > 0:
                parts.append(_pair(zero, "antiresonance", "double zero"))
            elif zero.imag == 0:
                kind = "inverse response" if zero.real > 0 else "zero"
                parts.append(f"{kind} at {abs(zero):.3g} rad/s")
        if self.friction:
            parts.append(f"Coulomb friction {self.friction:.3g}")
        return ", ".join(parts)


def _pair(root: complex, sharp: str, blunt: str) -> str:
    damping = -root.real / abs(root)
    name = sharp if abs(damping) < RESONANT_DAMPING else blunt
    return f"{name} at {abs(root):.3g} rad/s (damping {damping:.2g})"
