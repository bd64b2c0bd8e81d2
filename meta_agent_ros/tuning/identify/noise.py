"""How much of a signal is noise, and how well a model's leftovers pass for it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meta_agent_ros.hardware.motion.trajectory import Array

_MEDIAN_SIZE = 0.6745  # of a normal variable, in standard deviations
_THIRD_DIFFERENCE = 20**0.5  # its gain on white noise
_MEMORIES = (1, 2, 4, 8, 16)  # in samples, that a whitening filter may have
_SAMPLES_EACH = 20  # at least, for each of that filter's coefficients
_COEFFICIENT_COST = 3.0  # in units of log likelihood
_ROUNDING = 1e-5  # of the signal; even exact data is not trusted beyond it


def noise_level(signal: Array) -> float:
    """The standard deviation of what changes from one sample to the next, unmoved by a few jumps.

    An encoder at rest shows none, but its counts are noise as soon as it moves.
    """
    if len(signal) <= 3:
        return 0.0
    steps = np.abs(np.diff(signal))
    one_count = steps[steps > 0].min(initial=np.ptp(signal))
    scatter = np.median(np.abs(np.diff(signal, 3))) / _MEDIAN_SIZE / _THIRD_DIFFERENCE
    return float(max(scatter, one_count / 12**0.5))


def whitening(residuals: Sequence[Array], outputs: Sequence[Array]) -> tuple[Array, float]:
    """The filter that makes residuals white, and their negative log likelihood under it.

    Drift and slow misfit are then weighed as what they are, and not as many separate errors. A
    residual is NaN where the model says nothing.
    """
    count = sum(map(len, residuals))
    floor = (_ROUNDING * max(output.std() for output in outputs)) ** 2
    known = [r[np.isfinite(r)] for r in residuals]
    memories = [m for m in _MEMORIES if m * _SAMPLES_EACH <= min(map(len, known))]
    longest = max(memories, default=0)
    rows = [
        sliding_window_view(np.append(np.zeros(longest), r), longest + 1)[:, ::-1] for r in known
    ]
    # The first samples have no past, and a smooth residual would make too much of them.
    products = np.sum([r[longest:].T @ r[longest:] for r in rows], axis=0)
    products /= sum(len(r) - longest for r in rows)
    products += max(floor, _ROUNDING**2 * products[0, 0]) * np.eye(longest + 1)
    found = []
    for memory in 0, *memories:
        own = products[: memory + 1, : memory + 1]
        taps = np.append(1.0, -np.linalg.solve(own[1:, 1:], own[1:, 0]))
        variance = float(taps @ own @ taps)
        # A model that misses only its first samples must still pay for them.
        first = sum(np.sum((r[memory:longest, : memory + 1] @ taps) ** 2) for r in rows)
        variance += max(0.0, first - len(rows) * (longest - memory) * variance) / count
        found.append((count / 2 * math.log(variance) + _COEFFICIENT_COST * memory, taps))
    score, taps = min(found, key=lambda each: each[0])
    return taps, score
