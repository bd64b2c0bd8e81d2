"""Figures that describe a recorded signal: timing, statistics, oscillations and lag."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

from meta_agent_ros.errors import InputError
from meta_agent_ros.recordings.series import Series

Array = NDArray[np.float64]

GAP = 2.5  # usual periods
MIN_SAMPLES = 16
MIN_CYCLES = 3
MAX_PEAKS = 3
# Noise's amplitude is Rayleigh distributed: one bin in 2**(k*k) is k times its median.
STANDS_OUT = 6.0
_LEAKAGE = 0.01  # of the highest bin, divided by the distance in bins: the window's side lobes
_NEIGHBOURS = 41  # bins whose median is the noise floor
_PADDING = 4
_AS_GOOD = 0.95  # of the best correlation


@dataclass(frozen=True)
class Spectrum:
    frequency: Array
    amplitude: Array  # that of a sine at this frequency
    peaks: list[dict[str, float]]


def usable(series: Series) -> Series:
    """Finite samples in order of time, one for each time."""
    finite = np.isfinite(series.values)
    time, first = np.unique(series.time[finite], return_index=True)
    return Series(time, series.values[finite][first])


def timing(time: Array) -> dict[str, Any]:
    """Times in the result are seconds since the first sample."""
    figures: dict[str, Any] = {"samples": len(time)}
    ordered = np.sort(time)
    if len(time) < 2 or not (span := ordered[-1] - ordered[0]):
        return figures
    steps = np.diff(ordered)
    period = _period(ordered)
    gaps = steps > GAP * period
    figures |= {
        "duration_s": span,
        "rate_hz": len(steps) / span,
        "period_jitter_s": steps[~gaps].std(),
        "gaps": int(gaps.sum()),
    }
    if gaps.any():
        longest = int(steps.argmax())
        figures |= {
            "longest_gap_s": steps[longest],
            "longest_gap_at_s": ordered[longest] - ordered[0],
            "rate_between_gaps_hz": 1 / steps[~gaps].mean() if steps[~gaps].any() else None,
        }
    if backwards := int((np.diff(time) < 0).sum()):
        figures["out_of_order"] = backwards
    return figures


def statistics(values: Array) -> dict[str, Any]:
    finite = values[np.isfinite(values)]
    figures: dict[str, Any] = {"not_finite": n} if (n := len(values) - len(finite)) else {}
    if len(finite):
        figures |= {"mean": finite.mean(), "std": finite.std()}
        figures |= {"min": finite.min(), "max": finite.max(), "rms": np.sqrt(np.mean(finite**2))}
    return figures


def spectrum(series: Series) -> Spectrum:
    """A peak counts if it stands out from the frequencies round it, so noise or drift has none."""
    time, values = usable(series)
    if len(time) < MIN_SAMPLES:
        return Spectrum(np.empty(0), np.empty(0), [])
    step = _period(time)
    grid = np.arange(0, time[-1] - time[0] + step / 2, step)
    even = signal.detrend(np.interp(grid, time - time[0], values))
    window = signal.windows.blackmanharris(len(even), sym=False)
    size = fft.next_fast_len(_PADDING * len(even), real=True)
    amplitude = 2 * np.abs(fft.rfft(even * window, size)) / window.sum()
    frequency = fft.rfftfreq(size, step)
    floor = ndimage.median_filter(amplitude[::_PADDING], _NEIGHBOURS, mode="reflect")
    least = np.maximum(STANDS_OUT * floor.repeat(_PADDING)[: len(amplitude)], _rounding(values))
    away = np.abs(np.arange(len(amplitude)) - amplitude.argmax()) / _PADDING
    least = np.maximum(least, _LEAKAGE * amplitude.max() / np.maximum(away, 1))
    found, shape = signal.find_peaks(amplitude, height=least, prominence=0, wlen=16 * _PADDING + 1)
    sharp = shape["prominences"] > 0.7 * amplitude[found]
    found = found[sharp & (frequency[found] * grid[-1] >= MIN_CYCLES)]
    found = found[np.argsort(-amplitude[found])][:MAX_PEAKS]
    peaks = [
        {
            "frequency_hz": frequency[n] + _vertex(amplitude, n) * frequency[1],
            "amplitude": amplitude[n],
        }
        for n in found
    ]
    return Spectrum(frequency, amplitude, peaks)


def lag(first: Series, second: Series, max_lag: float | None = None) -> dict[str, Any]:
    """By how long `second` follows `first`: the shift at which they correlate best."""
    first, second = usable(first), usable(second)
    if min(len(first.time), len(second.time)) < MIN_SAMPLES:
        raise InputError(f"each signal needs at least {MIN_SAMPLES} samples")
    start, end = max(first.time[0], second.time[0]), min(first.time[-1], second.time[-1])
    step = min(_period(first.time), _period(second.time))
    if end - start < MIN_SAMPLES * step:
        raise InputError("the signals do not overlap in time; are they on different clocks?")
    grid = np.arange(0, end - start, step)
    one, two = (np.interp(grid, s.time - start, s.values) for s in (first, second))
    if any(each.std() <= _rounding(each) for each in (one, two)):
        raise InputError("a signal that does not change has no lag")
    reach = len(grid) // 4 if max_lag is None else min(len(grid) // 2, round(max_lag / step) + 1)
    shifts = np.arange(-reach, reach + 1)
    match = _correlations(one - one.mean(), two - two.mean(), shifts)
    strength = match if match.max() >= -_AS_GOOD * match.min() else -match
    peaks, _ = signal.find_peaks(strength, _AS_GOOD * strength.max(), prominence=0.2)
    best = int(peaks[np.abs(shifts[peaks]).argmin()] if len(peaks) > 1 else strength.argmax())
    doubts = {
        "the signals repeat, so whole periods may be missing from this lag": len(peaks) > 1,
        "the best match is at the end of the range searched": abs(shifts[best]) == reach,
        "the signals are hardly related, so the lag means little": strength[best] < 0.5,
    }
    return {
        "lag_s": (shifts[best] + _vertex(strength, best)) * step,
        "correlation": match[best],
        "sample_period_s": step,
        "cautions": [text for text, applies in doubts.items() if applies],
    }


def _correlations(one: Array, two: Array, shifts: NDArray[np.int_]) -> Array:
    """Pearson's, over just the part that overlaps; otherwise long shifts would be held back."""
    size = len(one)
    counts, skipped = size - np.abs(shifts), np.maximum(shifts, 0)

    def sums(values: Array, starts: NDArray[np.int_]) -> Array:
        running = np.concatenate([[0.0], np.cumsum(values)])
        return np.asarray(running[starts + counts] - running[starts])

    a, b = sums(one, skipped - shifts), sums(two, skipped)
    spread = (sums(one**2, skipped - shifts) - a**2 / counts) * (
        sums(two**2, skipped) - b**2 / counts
    )
    products = signal.correlate(two, one, method="fft")[size - 1 + shifts] - a * b / counts
    return np.asarray(products / np.sqrt(np.maximum(spread, 1e-6 * spread.max())))


def _period(ordered: Array) -> float:
    """The usual one. Where messages come in bursts, the median alone would be far too short."""
    mean = (ordered[-1] - ordered[0]) / (len(ordered) - 1)
    return float(max(np.median(np.diff(ordered)), mean / 8))


def _vertex(values: Array, index: int) -> float:
    """How far from `index` the top of the parabola through it and its neighbours lies."""
    if not 0 < index < len(values) - 1:
        return 0.0
    left, top, right = values[index - 1 : index + 2]
    return float((left - right) / (2 * bend)) if (bend := left - 2 * top + right) else 0.0


def _rounding(values: Array) -> float:
    return 1e-7 * float(np.abs(values).max())
