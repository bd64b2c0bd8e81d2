"""The PID that a log ran under, from its reference column."""

from dataclasses import astuple

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.recordings.series import Series
from meta_agent_ros.tuning.identify.body import estimator

UNEXPLAINED = 0.2  # of the input's changes: its rounding, and a filter on the derivative
NEGLIGIBLE = 0.01  # of those changes: a term that the controller does not have


def commanded(reference: Series, output: Series, gains: Gains) -> Series:
    """The plant's input, for a log that lacks it."""
    return Series(output.time, _terms(reference, output) @ astuple(gains))


def logged_gains(reference: Series, output: Series, given: Series) -> Gains | None:
    """None unless a PID explains the input. Changes are fitted, since a clamp resets the sum."""
    terms = np.diff(_terms(reference, output), axis=0)
    changes = np.diff(_held(given, output.time))
    rows = moving = changes != 0
    if moving.sum() < 10:
        return None
    for _ in range(3):  # without the rows that a clamp or a kick of the derivative spoils
        gains = estimator(terms[rows]) @ changes[rows]
        left = np.abs(changes - terms @ gains)
        rows = moving & (left <= np.quantile(left[moving], 0.8))
    size = changes[rows].std()
    gains[np.abs(gains) * terms[rows].std(axis=0) < NEGLIGIBLE * size * np.array([1, 0, 1])] = 0.0
    explained = left[rows].std() < UNEXPLAINED * size and (gains * gains[0] >= 0).all()
    return Gains(*(float(f"{gain:.3g}") for gain in gains)) if explained else None


def _terms(reference: Series, output: Series) -> Array:
    """(rows, 3): the error, its integral and its slope."""
    error = _held(reference, output.time) - output.values
    steps = np.diff(output.time, prepend=2 * output.time[0] - output.time[1])
    slope = np.diff(error, prepend=error[0]) / steps
    return np.column_stack([error, np.cumsum(error * steps), slope])


def _held(series: Series, time: Array) -> Array:
    """What was logged just after a sample still belongs to its cycle."""
    cycle = time + np.median(np.diff(time)) / 2
    return series.values[np.maximum(np.searchsorted(series.time, cycle, side="right") - 1, 0)]
