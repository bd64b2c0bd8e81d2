"""Experiments, and their spectra in the form that the fit needs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray
from scipy.signal.windows import tukey

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.identify.plant import Spectrum

MERGE_WIDTH = 0.012  # lines this close in relative frequency are fitted as one
BAND_LINES = 14  # at least this many lines share one estimate of the noise
BAND_RATIO = 1.6


@dataclass(frozen=True, eq=False)
class Experiment:
    """Evenly spaced samples, which need not start or end at rest."""

    step: float
    input: Array  # of the plant, held between samples; with a `controller`, the reference
    output: Array
    direction: Array | None = None  # of motion, -1 to 1, which Coulomb friction opposes
    controller: Callable[[Array], Spectrum] | None = None  # its frequency response
    top: float = math.inf  # the highest frequency worth fitting
    forward: Callable[[Array], Spectrum] | None = None  # from the reference, if that is otherwise
    feedback: Callable[[Array], Array] | None = None  # the gain of a log's own controller
    gains: Gains | None = None  # of that controller, where the log has its reference

    def advanced(self, delay: float) -> "Experiment":
        """With the whole samples of a delay taken out, so that both ends line up."""
        count = round(delay / self.step)
        direction = None if self.direction is None else self.direction[count:]
        cut = self.input[: len(self.input) - count]
        return replace(self, input=cut, output=self.output[count:], direction=direction)


@dataclass(frozen=True, eq=False)
class Lines:
    """Spectral lines of several experiments, one array element for each."""

    w: Array
    step: Array
    shift: Array  # the delay already taken out
    source: NDArray[np.int_]  # which experiment
    band: NDArray[np.int_]  # which estimate of the noise
    input: Spectrum
    output: Spectrum
    direction: Spectrum
    start: Spectrum  # an impulse at time 0, which stands for the unknown initial state
    controller: Spectrum  # 0 where the input is the plant's own
    reference: Spectrum  # before the controller

    @classmethod
    def of(cls, experiments: Sequence[Experiment], delay: float = 0.0) -> "Lines":
        parts: list[list[np.ndarray]] = []
        bands = 0
        for index, whole in enumerate(experiments):
            experiment = whole.advanced(delay)
            count, step = len(experiment.output), experiment.step
            w = 2 * math.pi * np.fft.rfftfreq(count, step)
            # Leaving out line 0 leaves out offsets, and constant loads such as gravity.
            used = (w > 0) & (w < min(experiment.top, 0.999 * math.pi / step))
            w, ones = w[used], np.ones(used.sum())
            direction = np.zeros(count) if experiment.direction is None else experiment.direction
            signals = [experiment.input, experiment.output, direction]
            given, output, moving = np.fft.rfft(signals, norm="ortho")[:, used]
            control = experiment.controller(w) if experiment.controller else 0j * ones
            reference = given
            if experiment.controller:
                given = given * (experiment.forward(w) if experiment.forward else control)
            band = bands + _bands(len(w))
            bands = band[-1] + 1
            shift = (len(whole.output) - count) * step
            about = [w, step * ones, shift * ones, np.full(len(w), index), band]
            parts.append([*about, given, output, moving, ones + 0j, control, reference])
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: NDArray[np.bool_]) -> "Lines":
        return Lines(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def merged(self) -> "Lines":
        """Far fewer lines with the same information: neighbours, projected on their input."""
        cell = np.floor(np.log(self.w) / MERGE_WIDTH)
        firsts = np.flatnonzero(np.append(True, (np.diff(cell) != 0) | (np.diff(self.band) != 0)))
        power = np.abs(self.input) ** 2 + 1e-200
        total = np.add.reduceat(power, firsts)

        def mean(values: np.ndarray) -> np.ndarray:
            return np.asarray(np.add.reduceat(values * power, firsts) / total)

        def projected(values: Spectrum) -> Spectrum:
            return np.asarray(np.add.reduceat(values * self.input.conj(), firsts) / np.sqrt(total))

        kept = [values[firsts] for values in (self.step, self.shift, self.source, self.band)]
        signals = map(projected, (self.input, self.output, self.direction, self.start))
        columns: list[np.ndarray] = [mean(self.w), *kept, *signals, mean(self.controller)]
        columns.append(projected(self.reference))
        return Lines(*columns)

    def noise(self, residual: Spectrum) -> Array:
        """The variance in each band. Even exact data is not trusted beyond rounding."""
        floor = 1e-9 * np.mean(np.abs(self.output) ** 2)
        counts = np.maximum(np.bincount(self.band), 1)
        return np.asarray(np.bincount(self.band, np.abs(residual) ** 2) / counts + floor)


def power_spectrum(
    signal: Array, step: float, tapered: float = 0.0, from_rest: bool = False
) -> tuple[Array, Array]:
    """Each line's frequency and power, without line 0. The share `tapered` is faded in and out."""
    taper = tukey(len(signal), tapered)
    if from_rest:
        taper[: len(taper) // 2] = 1.0
    power = np.abs(np.fft.rfft(signal * taper)[1:]) ** 2 / np.sum(taper**2)
    return 2 * math.pi * np.fft.rfftfreq(len(signal), step)[1:], power


def _bands(count: int) -> NDArray[np.int_]:
    edges = [0]
    while (edge := max(edges[-1] + BAND_LINES, int(edges[-1] * BAND_RATIO))) <= count - BAND_LINES:
        edges.append(edge)
    return np.searchsorted(edges, np.arange(count), side="right") - 1
