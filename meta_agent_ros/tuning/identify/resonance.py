"""Scans what a fit leaves unexplained for a resonance, which is too narrow for descent to find."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.tuning.identify.fitting import Fit, Problem

DAMPING = 0.05
SPACING = 0.04  # between the frequencies tried, as a ratio
SPAN = 1000.0  # from the highest of them down to the lowest


def with_resonance(problem: Problem, fit: Fit, noise: Array) -> tuple[Fit, float]:
    """The fit times its likeliest pair of poles and zeros, and the log likelihood that should gain.

    The factor is 1 + (a x² + b x) / (x² + 2 DAMPING x + 1), with x = s / w. For each w that is
    linear in a and b, and the other values may change to first order.
    """
    w = problem.lines.w
    residual, slopes = problem.weighted(fit.values, noise)
    residual, rows = residual[: 2 * len(w)], slopes()[:, : 2 * len(w)]
    numerator = slice(fit.poles, fit.shared - 1)
    for_gain = (fit.values[numerator] @ rows[numerator]).view(complex)
    # Nearer the Nyquist frequency, it would find noise that a controller fed back to the input.
    top = min(w.max(), 1 / problem.lines.step.max())
    tried = np.exp(np.arange(np.log(max(4 * w.min(), top / SPAN)), np.log(top), SPACING))
    if not len(tried):
        return fit, 0.0
    x = 1j * w / tried[:, None]
    mode = for_gain * x / (x * x + 2 * DAMPING * x + 1)
    shapes = np.stack([mode * x, mode], axis=1).view(float)
    others = np.linalg.qr(rows[np.abs(rows).max(axis=1) > 0].T)[0]
    shapes -= shapes @ others @ others.T
    matches = shapes @ residual
    sizes = (np.linalg.pinv(shapes @ shapes.transpose(0, 2, 1)) @ matches[..., None])[..., 0]
    gains = (sizes * matches).sum(axis=1)
    best = int(np.argmax(gains))
    (a, b), at = sizes[best], tried[best] / fit.scale
    poles, zeros = [at**2, 2 * DAMPING * at, 1.0], [at**2, (2 * DAMPING + b) * at, 1 + a]
    own = fit.values[fit.shared + 1 :].reshape(-1, fit.poles + 2)
    values: list[ArrayLike] = [
        np.convolve([*fit.values[: fit.poles], 1.0], poles)[:-1],
        np.convolve(fit.values[numerator], zeros),
        fit.values[fit.shared - 1 : fit.shared + 1],
        *([each[0], *np.convolve(each[1:-1], poles), each[-1]] for each in own),
    ]
    richer = replace(fit, poles=fit.poles + 2, zeros=fit.zeros + 2, values=np.concatenate(values))
    return richer, float(gains[best])


def count_resonances(fit: Fit) -> int:
    return len(resonances(fit))


def resonances(fit: Fit) -> Array:
    """Their frequencies."""
    poles = np.roots(fit.plant().den)
    return np.asarray(poles.imag[np.abs(poles.real) < 3 * DAMPING * poles.imag])
