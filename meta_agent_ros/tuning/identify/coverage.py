"""Which frequencies a log really excited, and what could hide at the others."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.tuning.identify.model import Identified
from meta_agent_ros.tuning.identify.plant import Plant
from meta_agent_ros.tuning.identify.spectra import BAND_LINES, Experiment, power_spectrum

SHARP = 0.03  # the damping that a hidden resonance is taken to have
NOTICED = 30.0  # the log likelihood at which a resonance is rarely missed
VISIBLE = 25.0  # signal energy about a frequency, over the noise in one line
HALF_OCTAVE = 0.17  # to each side of its middle, as a share of that
TAPERED = 0.2  # of a record, half of it at each end
NEIGHBOURS = 5  # lines at least, since a square wave leaves some empty
FLANK_GROUPS = 200  # of neighbouring lines
FLANK_LEFT = 0.3  # the share of a resonance's flank that a model without it cannot imitate
UNRESOLVED = 0.7  # of the band's top; the log shows only the flank of a faster pole
DRIVEN = 0.01  # of the input's energy in its strongest octave
FRINGE = 0.05  # of the input's energy, at the top of its spectrum: what a short record smears
PAST_A_SWEEP = 3.0  # nothing tried those frequencies, so even the worst peak must keep Ms at 1.5
SMEARED = 2.0  # a resonance's peak, over its mean across those lines


class _Power(NamedTuple):
    """Of one experiment's lines."""

    w: Array
    input: Array
    output: Array
    missed: Array  # by the model


class Coverage:
    """The spectra of a log, and of what a model leaves unexplained.

    The jump between a record's two ends spreads over every frequency, but excites none. So the
    ends are faded out, except for a start from rest.
    """

    def __init__(self, experiments: Sequence[Experiment], model: Identified) -> None:
        self.plant, self.parts = model.plant, list[_Power]()
        self.feedbacks = [each.feedback for each in experiments if each.feedback]
        for experiment, modelled in zip(experiments, model.modelled, strict=True):
            output = experiment.output
            missed = (output - modelled)[np.isfinite(modelled)]
            missed = np.append(np.full(len(output) - len(missed), missed[0]), missed)
            w = 2 * math.pi * np.fft.rfftfreq(len(output) - 1, experiment.step)[1:]
            given, seen = (_power(x, model.from_rest) for x in (experiment.input, output))
            self.parts.append(_Power(w, given, seen, _power(missed, False)))
        self.lowest = min(part.w[0] for part in self.parts)
        self.nyquist = max(part.w[-1] for part in self.parts)

    def band(self, highest: float) -> tuple[float, float] | None:
        """From the lowest to the highest frequency at which the model explains more than noise."""
        w = np.geomspace(self.lowest, min(highest, self.nyquist / math.pi), 200)
        energy = np.zeros((2, len(w)))
        for part in self.parts:
            forced = part.input * np.abs(self.plant.response(part.w)) ** 2
            # Each side must show it, or the band would reach past the last frequency excited.
            for side, at in enumerate([w / (1 + HALF_OCTAVE), w / (1 - HALF_OCTAVE)]):
                means = (
                    _mean(part.w, x, at, HALF_OCTAVE, 3) for x in (forced, part.output, part.missed)
                )
                promised, output, missed = means
                noise = _mean(part.w, part.missed, at, HALF_OCTAVE, BAND_LINES)
                lines = np.maximum(2 * HALF_OCTAVE * at / part.w[0], 1.0)
                energy[side] += np.minimum(promised, output - missed) * lines / noise
        seen = w[2 * energy.min(axis=0) > VISIBLE]
        return (float(seen[0]), float(seen[-1])) if len(seen) else None

    def slowest_driven(self) -> float:
        """Below it the input has next to no energy, whatever a drifting output may suggest."""
        w = np.geomspace(self.lowest, self.nyquist, 200)
        energy = np.sum([w * _mean(p.w, p.input, w, HALF_OCTAVE, 3) for p in self.parts], axis=0)
        return float(w[np.argmax(energy > DRIVEN * energy.max())])

    def hidden_peak(self, top: float, w: Array) -> Array:
        """The highest resonance that the data could have missed. 0 past the Nyquist frequency.

        It lies under the noise or, past the band's `top`, among what the model leaves unexplained.
        """
        under_floor, under_all, by_flank = np.full((3, len(w)), 1e-300)
        unexplained = np.full(len(w), np.inf)
        for part in self.parts:
            decays = SHARP * w * 2 * math.pi / part.w[0]
            # A record of few decays ends before the peak has built up.
            energy = _mean(part.w, part.input, w, SHARP, 3) * decays / 2 * decays / (1 + decays)
            under_floor += energy / part.missed[len(part.w) // 2 :].mean()
            under_all += energy / _mean(part.w, part.missed, w, HALF_OCTAVE, BAND_LINES)
            by_flank += _flank_evidence(part, self.plant, w)
            missed, given = (
                _mean(part.w, x, w, SHARP, NEIGHBOURS) for x in (part.missed, part.input)
            )
            unexplained = np.minimum(unexplained, SMEARED**2 * missed / given)
        peak = np.sqrt(
            np.minimum(NOTICED / under_all, NOTICED / under_floor + unexplained * (w > top))
        )
        peak = np.minimum(peak, np.sqrt(NOTICED / by_flank) + _mistaken_peak(self.plant, top, w))
        changes = [part.input * part.w**2 for part in self.parts]
        if all(each[len(each) // 2 :].sum() < FRINGE * each.sum() for each in changes):  # a sweep
            peak = np.where(w > top, PAST_A_SWEEP * peak, peak)
        for gain in self.feedbacks:  # a higher peak would have set the logged loop ringing
            peak = np.minimum(peak, 1 / (gain(w) + 1e-300))
        # Slower than the clearest frequency, the doubt is over the slowest pole, and costs nothing.
        doubt = np.where(w <= self.nyquist, peak / np.abs(self.plant.response(w)), np.inf)
        return np.where((w >= w[np.argmin(doubt)]) & (w <= self.nyquist), peak, 0.0)


def input_range(experiments: Sequence[Experiment]) -> tuple[float, float]:
    """The lowest and highest frequency of an input that was cut from a longer one, in rad/s."""
    lowest, highest = math.inf, 0.0
    for experiment in experiments:
        w, power = power_spectrum(
            experiment.input - experiment.input.mean(), experiment.step, TAPERED
        )
        # The top is judged by the input's changes, or slow moves would hide quick ones.
        moves, changes = np.cumsum(power), np.cumsum(power * w**2)
        lowest = min(lowest, w[np.searchsorted(moves, DRIVEN * moves[-1])])
        highest = max(highest, w[np.searchsorted(changes, (1 - FRINGE) * changes[-1])])
    return float(lowest), float(highest)


def _flank_evidence(part: _Power, plant: Plant, w: Array) -> Array:
    """The log likelihood against a resonance of height 1 at each `w`, from the lines below it.

    With x = line / w, a peak of h times the response changes that line by a share
    2 SHARP h (x² + x⁴ / (1 - x²)). The model's own lags can take up most of the first term.
    """
    firsts = np.unique(np.geomspace(1, len(part.w), FLANK_GROUPS).astype(int)) - 1
    noise = _mean(part.w, part.missed, part.w[firsts], HALF_OCTAVE, BAND_LINES)
    forced = np.add.reduceat(part.input * np.abs(plant.response(part.w)) ** 2, firsts)
    squared = (part.w[firsts] / w[:, None]) ** 2
    squared = np.where(squared < 1 - 4 * SHARP, squared, 0.0)
    flank = 2 * SHARP * (FLANK_LEFT * squared + squared**2 / (1 - squared))
    return np.asarray(flank**2 @ (forced / noise) / np.abs(plant.response(w)) ** 2)


def _mistaken_peak(plant: Plant, top: float, w: Array) -> Array:
    """The resonance whose flank the model may have taken for its lags past the band.

    A lag of T lowers the gain by a share (line T)² / 2, as an antiresonance's flank does.
    """
    rates = np.abs(np.roots(plant.den))
    lowering = np.sum(rates[rates > UNRESOLVED * top] ** -2.0) / 2
    return np.asarray(np.abs(plant.response(w)) * w**2 * lowering / (2 * SHARP))


def _power(signal: Array, from_rest: bool) -> Array:
    """In each line. It is the differences that are faded, so that slow moves do not leak."""
    w, power = power_spectrum(np.diff(signal), 1.0, TAPERED, from_rest)
    return np.asarray(power / (2 * np.sin(w / 2)) ** 2 + 1e-300)


def _mean(lines: Array, power: Array, w: Array, width: float, at_least: int = 1) -> Array:
    """Over the lines within a share `width` of each frequency, or else over the nearest few."""
    centre = np.clip(np.round(w / lines[0]).astype(int) - 1, 0, len(lines) - 1)
    reach = np.maximum(np.round(width * (centre + 1)).astype(int), at_least // 2)
    first, last = np.maximum(centre - reach, 0), np.minimum(centre + reach + 1, len(lines))
    # Summed from the weak end, where rounding would otherwise swamp the differences.
    tail = np.append(np.cumsum(power[::-1])[::-1], 0.0)
    return np.asarray(np.maximum(tail[first] - tail[last], 1e-300) / (last - first))
