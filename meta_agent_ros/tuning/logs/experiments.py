"""Turns a recorded input and output into evenly sampled experiments, or says why it cannot."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.recordings import bag, table
from meta_agent_ros.recordings.series import Series
from meta_agent_ros.tuning.identify.model import PoorDataError
from meta_agent_ros.tuning.identify.noise import noise_level
from meta_agent_ros.tuning.identify.spectra import Experiment, power_spectrum
from meta_agent_ros.tuning.logs.controller import commanded, logged_gains
from meta_agent_ros.tuning.logs.excitation import (
    once_unstuck,
    only_reacts,
    starts_with_a_step,
    without_idle_rows,
)

NO_INPUT = "none"  # in place of a column: the input follows from the reference and the gains
GAP = 6.0  # sample times; anything shorter is bridged
MIN_SAMPLES = 50
MAX_SAMPLES = 200_000
MAX_STRETCHES = 6
ONE_TONE = 0.995  # of the input's power
SHORTEST_STRETCH = 1 / 8  # of the longest, since the shortest bounds the delay that can be found
MOSTLY = 0.8  # of the samples; to use fewer is worth a warning
OFTEN = 0.1  # of the rows: more than chance, or a logger's hiccups, would account for
EVEN = 0.7  # the spread of log(spacing), below which a signal is logged by the clock
STEADY = 0.3  # of a sample time, by which rounded times may stray from a steady clock
CONSTANT = 1e-9  # of a signal's size; less than this is rounding
DIES_AWAY = 0.3  # of its first size: such a tone is a loop ringing after a step
TONE_LINES = 3  # to each side of a sine's own, into which a Hann window spreads it
REST_SAMPLES = 3
RESPONDS = 3.0  # times its noise, by which an output must move to show a step
NEARLY_BUSIEST = 0.999


def read_experiments(
    paths: Sequence[Path],
    columns: tuple[str, str],
    time: str,
    warn: Callable[[str], None],
    *,
    time_unit: str = "",
    sample_time: float | None = None,
    input_before: float | None = None,
    reference: str = "",
    gains: Gains | None = None,
) -> list[Experiment]:
    """The longest gap-free stretches of all the logs, longest first.

    `input_before` is the input under which the plant was at rest before each log's first row.
    `gains` are those that the logs ran under. They need the `reference` column.
    """
    usable: list[Experiment] = []
    total, has_input = 0, columns[0] != NO_INPUT
    names = [name for name in (*columns[not has_input :], reference) if name]
    for path in paths:
        if not bag.is_bag(path):
            read = table.read_columns(
                path, names, time, time_unit=time_unit, sample_time=sample_time
            )
        elif time_unit or sample_time:
            raise InputError(f"{path}: a bag has its own times, so give no unit or sample time")
        else:
            read = bag.read_series(path, names)
        *others, last = (_ordered(series, path) for series in read)
        given, output = (others[0], others[-1]) if reference else (others[0], last)
        if gains and not has_input:
            given = commanded(last, output, gains)
        total, began = total + len(output.time), output.time[0]
        given, output = _busiest_part(given, output, MAX_SAMPLES // len(paths))
        known = (gains or logged_gains(last, output, given)) if reference else None
        stretches = _stretches(given, output)
        if len(stretches) == 1 and output.time[0] == began:
            stretches = [_from_rest(stretches[0], input_before, columns[0], warn)]
        if not stretches:
            raise PoorDataError(
                f"{path}: too few samples, or too many gaps: no stretch has {MIN_SAMPLES} samples"
                f" of both {columns[0]} and {columns[1]} without a gap"
            )
        if len(stretches) > 1:
            warn(f"{path}: gaps split it into {len(stretches)} usable stretches")
        faults = [_fault(stretch, *columns) for stretch in stretches]
        if all(faults):
            raise PoorDataError(f"{path}: {faults[0]}")
        for stretch in (each for each, fault in zip(stretches, faults, strict=True) if not fault):
            moving = once_unstuck(replace(stretch, gains=known), MIN_SAMPLES)
            usable.append(without_idle_rows(moving, MIN_SAMPLES))
    usable = sorted(usable, key=lambda e: -len(e.output))[:MAX_STRETCHES]
    usable = [e for e in usable if len(e.output) >= SHORTEST_STRETCH * len(usable[0].output)]
    if (used := sum(len(e.output) for e in usable)) < MOSTLY * total:
        warn(f"using {used} of {total} samples: the longest stretches in which the input moves")
    return usable


def _from_rest(
    experiment: Experiment, before: float | None, name: str, warn: Callable[[str], None]
) -> Experiment:
    """With the rest that came before a step at the first row."""
    given, output = experiment.input, experiment.output
    if before is None:
        responds = output.std() > RESPONDS * noise_level(output) or starts_with_a_step(output)
        closed = starts_with_a_step(output) and only_reacts(experiment)
        if (np.ptp(given[:-1]) and not closed) or not given[0] or not responds:
            return experiment
        before = 0.0
        seen = "only follows the output" if closed else f"is {given[0]:g} throughout"
        warn(
            f"{name} {seen}, so this is taken as a step from 0 at the first"
            " row. If it was not 0 before, the gains are wrong: give --input-before"
        )
    rest = np.ones(REST_SAMPLES)
    return Experiment(
        experiment.step, np.append(before * rest, given), np.append(output[0] * rest, output)
    )


def _ordered(series: Series, path: Path) -> Series:
    time, values = series
    known = np.isfinite(values)
    if not known.all():
        time, values = time[known], values[known]
    if len(time) < 2:
        raise PoorDataError(f"{path}: too few samples: {len(time)}")
    if time[-1] < time[0] and (np.diff(time) <= 0).all():
        time, values = time[::-1], values[::-1]
    if (time[1:] > time[:-1]).all():
        return Series(time, values)
    steps = np.diff(time)
    if np.mean((steps == 0) & (np.diff(values) != 0)) > OFTEN:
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
    if np.mean(np.diff(given.values) == 0) > OFTEN or np.std(np.log(spacing)) < EVEN:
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
    if np.abs(time - counts * step).max() < STEADY * step and np.isin(time, stamps).all():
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
    if np.ptp(given[:-1]) <= CONSTANT * np.abs(given).max():
        return (
            f"no excitation: {input_name} never changes. Record a step in it; if it was stepped at"
            " the first row, give --input-before"
        )
    if np.ptp(output) <= CONSTANT**2 * np.abs(output).max():
        return f"{output_name} never changes: check the sensor, or record larger steps"
    if only_reacts(experiment):
        return (
            f"no excitation: {input_name} is only a controller's reaction to {output_name}; record"
            " while the reference moves, or add steps to the input. If the reference was stepped"
            " at the first row, give --input-before"
        )
    _, power = power_spectrum(given - given.mean(), 1.0, tapered=1.0)
    peak = int(power.argmax())
    early, *_, late = np.array_split(given, 4)
    if (
        peak >= TONE_LINES
        and late.std() > DIES_AWAY * early.std()
        and power[peak - TONE_LINES : peak + TONE_LINES + 1].sum() > ONE_TONE * power[1:].sum()
    ):
        return (
            f"{input_name} is one sine wave, or nearly, which is too few frequencies; record"
            " steps, or a sweep over a decade or more"
        )
    return ""


def _busiest_part(given: Series, output: Series, samples: int) -> tuple[Series, Series]:
    """Before anything is resampled, so that an hour's log is never copied whole."""
    if len(output.time) <= samples:
        return given, output
    block = samples // 100
    edges = np.searchsorted(given.time, output.time[::block])
    travel = [np.sum(np.diff(given.values[a : b + 1]) ** 2) for a, b in pairwise(edges)]
    in_a_row = np.convolve(travel, np.ones(min(samples // block, len(travel))), "valid")
    busiest = np.flatnonzero(in_a_row >= NEARLY_BUSIEST * in_a_row.max())
    start = block * int(busiest[len(busiest) // 2])
    output = Series(*(column[start : start + samples] for column in output))
    first, last = np.searchsorted(given.time, output.time[[0, -1]], side="right")
    return Series(*(column[max(first - 1, 0) : last + 1] for column in given)), output
