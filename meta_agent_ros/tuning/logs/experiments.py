"""Turns a recorded input and output into evenly sampled experiments, or says why it cannot."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.recordings import bag, table
from meta_agent_ros.recordings.series import Series
from meta_agent_ros.tuning.identify.model import PoorDataError
from meta_agent_ros.tuning.identify.spectra import Experiment

GAP = 6.0  # sample times; anything shorter is bridged
MIN_SAMPLES = 100
MAX_SAMPLES = 200_000
MAX_STRETCHES = 6
ONE_TONE = 0.995  # of the input's power


def read_experiments(
    paths: Sequence[Path], columns: tuple[str, str], time: str, warn: Callable[[str], None]
) -> list[Experiment]:
    """The longest gap-free stretches of all the logs, longest first."""
    usable: list[Experiment] = []
    total = 0
    for path in paths:
        read = (
            bag.read_series(path, columns)
            if bag.is_bag(path)
            else table.read_columns(path, columns, time)
        )
        given, output = (_ordered(series, path) for series in read)
        stretches = _stretches(given, output)
        total += len(output.time)
        if not stretches:
            raise PoorDataError(
                f"{path}: too few samples, or too many gaps: no stretch has {MIN_SAMPLES} samples"
                f" of both {columns[0]} and {columns[1]} without a gap"
            )
        if len(stretches) > 1:
            warn(f"{path}: gaps split it into {len(stretches)} usable stretches")
        stretches[0] = _with_first_step(stretches[0], warn)
        faults = [_fault(stretch, *columns) for stretch in stretches]
        if all(faults):
            raise PoorDataError(f"{path}: {faults[0]}")
        usable += [stretch for stretch, fault in zip(stretches, faults, strict=True) if not fault]
    usable = sorted(usable, key=lambda e: -len(e.output))[:MAX_STRETCHES]
    # The shortest stretch bounds the delay that can be found.
    usable = [e for e in usable if len(e.output) >= len(usable[0].output) / 8]
    usable = [_busiest(e, MAX_SAMPLES // len(usable)) for e in usable]
    if (used := sum(len(e.output) for e in usable)) < 0.8 * total:
        warn(f"using {used} of {total} samples: the longest stretches in which the input moves")
    return usable


def _with_first_step(experiment, warn):
    if np.ptp(experiment.input[:-1]) or not experiment.input[0]:
        return experiment
    return Experiment(
        experiment.step,
        np.append(0, experiment.input),
        np.append(experiment.output[0], experiment.output),
    )


def _ordered(series: Series, path: Path) -> Series:
    time, values = series
    known = np.isfinite(values)
    time, values = time[known], values[known]
    if len(time) < 2:
        raise PoorDataError(f"{path}: too few samples: {len(time)}")
    if time[-1] < time[0] and (np.diff(time) <= 0).all():
        time, values = time[::-1], values[::-1]
    steps = np.diff(time)
    if np.mean((steps == 0) & (np.diff(values) != 0)) > 0.1:
        raise InputError(f"{path}: many rows share a time; save the time with more digits")
    if steps.min() < -GAP * np.median(np.abs(steps)):
        at = steps.argmin()
        raise InputError(
            f"{path}: time goes back from {time[at]:.10g} to {time[at + 1]:.10g}; sort the rows,"
            " or give each run a file of its own"
        )
    time, firsts = np.unique(time, return_index=True)
    return Series(time, values[firsts])


def _stretches(given: Series, output: Series) -> list[Experiment]:
    if min(len(given.time), len(output.time)) < 2:
        return []
    time = output.time
    keep = time >= given.time[0]
    spacing = np.diff(given.time)
    # An input that is logged only when it changes has no gaps.
    if np.mean(np.diff(given.values) == 0) > 0.1 or np.std(np.log(spacing)) < 0.7:
        latest = given.time[np.maximum(np.searchsorted(given.time, time, side="right") - 1, 0)]
        keep &= time - latest < GAP * np.median(spacing)
    time, values = time[keep], output.values[keep]
    if len(time) < MIN_SAMPLES:
        return []
    cuts = np.flatnonzero(np.diff(time) > GAP * np.median(np.diff(time))) + 1
    parts = zip(np.split(time, cuts), np.split(values, cuts), strict=True)
    return [_resampled(given, Series(*part)) for part in parts if len(part[0]) >= MIN_SAMPLES]


def _resampled(given: Series, output: Series) -> Experiment:
    time = output.time - output.time[0]
    stamps = given.time - output.time[0]
    counts = np.append(
        0, np.cumsum(np.maximum(np.round(np.diff(time) / np.median(np.diff(time))), 1))
    )
    step = time[-1] / counts[-1]
    grid = np.arange(counts[-1] + 1)
    if np.abs(time - counts * step).max() < 0.3 * step and np.isin(time, stamps).all():
        # A steady clock, with rounded times or lost rows. Holding the input over a lost row would
        # make each change seem late, and so the delay short.
        inputs = given.values[np.searchsorted(stamps, time)]
        return Experiment(
            step, np.interp(grid, counts, inputs), np.interp(grid, counts, output.values)
        )
    step = time[-1] / (len(time) - 1)
    edges = np.arange(len(time) + 1) * step
    stamps = np.append(stamps, max(stamps[-1], edges[-1]) + step)
    area = np.append(0, np.cumsum(given.values * np.diff(stamps)))
    inputs = np.diff(np.interp(edges, stamps, area)) / step
    return Experiment(step, inputs, np.interp(edges[:-1], time, output.values))


def _fault(experiment: Experiment, input_name: str, output_name: str) -> str:
    given, output = experiment.input, experiment.output
    if np.ptp(given[:-1]) <= 1e-9 * np.abs(given).max():
        return f"no excitation: {input_name} never changes"
    if np.ptp(output) <= 1e-12 * np.abs(output).max():
        return f"{output_name} never changes"
    past = [np.ones(len(given) - 3), given[2:-1], given[1:-2], given[:-3]]
    seen = [output[3:], output[2:-1], output[1:-2], output[:-3]]
    if _unexplained(given[3:], past + seen) < 0.01 * _unexplained(given[3:], past):
        return (
            f"no excitation: {input_name} is only a controller's reaction to {output_name}; record"
            " while the reference moves, or add steps to the input"
        )
    power = np.abs(np.fft.rfft((given - given.mean()) * np.hanning(len(given)))) ** 2
    peak = int(power.argmax())
    if peak > 3 and power[peak - 3 : peak + 4].sum() > ONE_TONE * power[2:].sum():
        return f"{input_name} is one sine wave, which is too few frequencies; use steps or a sweep"
    return ""


def _unexplained(signal: Array, regressors: list[Array]) -> float:
    columns = np.array([r / (np.abs(r).max() or 1.0) for r in regressors]).T
    return float(np.linalg.norm(signal - columns @ np.linalg.lstsq(columns, signal, rcond=None)[0]))


def _busiest(experiment: Experiment, samples: int) -> Experiment:
    if len(experiment.input) <= samples:
        return experiment
    travel = np.append(0, np.cumsum(np.diff(experiment.input) ** 2))
    ahead = travel[samples - 1 :] - travel[: 1 - samples]
    best = np.flatnonzero(ahead >= 0.999 * ahead.max())
    window = slice(best[len(best) // 2], best[len(best) // 2] + samples)
    return Experiment(experiment.step, experiment.input[window], experiment.output[window])
