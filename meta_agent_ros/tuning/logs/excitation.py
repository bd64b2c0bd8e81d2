"""Finds the rows of a log in which something excites the plant."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.tuning.identify.noise import noise_level
from meta_agent_ros.tuning.identify.spectra import Experiment

REACTION = 0.01  # what the output leaves unexplained of an input that only reacts to it
MOVE = 0.02  # of the input's range
OUTSIDE = 5.0  # standard deviations from the steady output
SETTLING_TIMES = 3  # that are kept after a move
REST_ROWS = 100  # that are kept before the first move
LONG_ROWS, LONG_SHARE = 500, 0.1  # a pause is long if it has so many rows, or this share of them
_MEMORY = 3  # samples, which is enough for a PID with a filter


def without_idle_rows(experiment: Experiment, least: int) -> Experiment:
    """Cuts each long pause short once the output has settled, if `least` rows remain.

    Left in, an idle plant makes any model seem to fit, and a loop that only fights a ripple makes
    the model resemble the inverse of its controller.
    """
    given, output = experiment.input, experiment.output
    moves, feedback = _controller(experiment) or (np.diff(given, prepend=given[0]), None)
    closed = feedback is not None
    edges = np.unique([0, *np.flatnonzero(np.abs(moves) > MOVE * np.ptp(given)), len(given)])
    keep = np.ones(len(given), bool)
    for start, end in pairwise(edges.tolist()):
        if end - start < max(least, min(LONG_ROWS, LONG_SHARE * len(given))):
            continue
        held = closed or np.ptp(given[(start + end) // 2 : end]) <= MOVE * np.ptp(given)
        if held and (settled := _settled_after(output[start:end], closed)) is not None:
            rest = max(REST_ROWS * (start == 0), least * closed)
            keep[start + max(SETTLING_TIMES * settled, rest) : end] = False
    if keep.sum() < least:
        keep[:least] = True
    return replace(experiment, input=given[keep], output=output[keep], feedback=feedback)


def once_unstuck(experiment: Experiment, least: int) -> Experiment:
    """Without a first stretch in which friction holds the output through steps of the input.

    The jump as it breaks away is no linear response either, so the rest begins after that.
    """
    given, output = experiment.input, experiment.output
    freed = int(np.argmax(output != output[0]))
    steps = np.flatnonzero(np.abs(np.diff(given)) > MOVE * np.ptp(given))
    before, after = steps[steps < freed - least], steps[steps > freed]
    if len(before) < 2 or not len(after) or len(given) - after[0] < least:
        return experiment
    first = (freed + after[0]) // 2
    return replace(experiment, input=given[first:], output=output[first:])


def only_reacts(experiment: Experiment) -> bool:
    """Whether the input is a controller's answer to the output, under a constant reference."""
    rows = np.ones(len(experiment.input) - _MEMORY, bool)
    return _is_reaction(experiment, rows)


def starts_with_a_step(output: Array) -> bool:
    """Whether it leaves 0 at the first row, and settles elsewhere."""
    late = output[len(output) // 2 :]
    travel = abs(late.mean() - output[0])
    return bool(travel > OUTSIDE * max(late.std(), abs(output[0])))


def _controller(experiment: Experiment) -> tuple[Array, Callable[[Array], Array]] | None:
    """If the log ran under a linear controller: the moves of its reference, and its gain."""
    rows = np.ones(len(experiment.input) - _MEMORY, bool)
    for _ in range(3):  # the moves themselves must not bend the fit
        left, weights = _fit(experiment, rows, with_output=True)
        rows = np.abs(left) <= np.quantile(np.abs(left), 0.95)
    if np.mean(np.diff(experiment.input) != 0) < 0.5 or not _is_reaction(experiment, rows):
        return None
    poles, zeros = np.append(-weights[1 : 1 + _MEMORY], 1.0), weights[1 + _MEMORY :]

    def gain(w: Array) -> Array:
        z = np.exp(1j * w * experiment.step)
        return np.asarray(np.abs(polyval(z, zeros) / polyval(z, poles)))

    return np.pad(left, (_MEMORY, 0)), gain


def _is_reaction(experiment: Experiment, rows: NDArray[np.bool_]) -> bool:
    left, without = (np.linalg.norm(_fit(experiment, rows, y)[0][rows]) for y in (True, False))
    return bool(left < REACTION * without)


def _fit(experiment: Experiment, rows: NDArray[np.bool_], with_output: bool) -> tuple[Array, Array]:
    """The input from its own past and perhaps the output, on `rows`: the residual and weights."""
    given, output, count = experiment.input, experiment.output, len(rows)
    regressors = [np.ones(count), *(given[at : at + count] for at in range(_MEMORY))]
    regressors += [output[at : at + count] for at in range((_MEMORY + 1) * with_output)]
    sizes = np.array([np.abs(each).max() or 1.0 for each in regressors])
    columns = np.array(regressors).T / sizes
    weights = np.linalg.lstsq(columns[rows], given[_MEMORY:][rows], rcond=None)[0]
    return given[_MEMORY:] - columns @ weights, weights / sizes


def _settled_after(output: Array, closed: bool) -> int | None:
    """The rows until it is steady, or None if it never is. Only a closed loop may ripple."""
    late = output[len(output) // 2 :]
    first, second = np.array_split(late, 2)
    scatter = late.std()
    if abs(first.mean() - second.mean()) > scatter / 2:
        return None
    if not closed and scatter > 2 * noise_level(late) + 1e-12 * np.abs(late).max():
        return None
    outside = np.abs(output - late.mean()) > OUTSIDE * scatter + 1e-12 * np.abs(late).max()
    return int(np.flatnonzero(outside).max(initial=-1)) + 1
