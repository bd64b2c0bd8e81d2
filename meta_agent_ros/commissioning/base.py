"""Finds a differential drive's wheel radii, track and lag, from where it really went."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import least_squares

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.recordings import bag, table
from meta_agent_ros.recordings.series import Series
from meta_agent_ros.tuning.result import Estimate

Wheels = Literal["angle", "speed", "step"]
_PIECES = 16, 2  # of a run. Short ones find the way, and long ones show what adds up
_LONGEST_LAG = 0.5
_MOST_CHANGE, _MOST_DOUBT = 0.3, 0.015  # of a radius or the track
_MOST_MISFIT = 0.1  # of the way travelled in a piece
_UNEXPLAINED = (
    "the wheels do not explain the measured motion with anything near this radius and track: check"
    " which is left, that both count up when driving forward, and their units"
)


class Geometry(NamedTuple):
    left_radius: float
    right_radius: float
    track: float
    lag: float = 0.0  # by which the measured motion follows the wheels' columns


@dataclass(frozen=True)
class Columns:
    left: str
    right: str
    heading: str  # an angle, or in a bag a quaternion, whose name ends in "orientation"
    position: tuple[str, ...] = ()  # x and y
    wheels: Wheels = "angle"
    counts_per_turn: float = math.tau
    heading_is_rate: bool = False
    time: str = ""
    time_unit: str = ""


class Run(NamedTuple):
    left: Series  # in radians, as is the heading
    right: Series
    heading: Series
    position: np.ndarray | None  # x + iy, at the heading's times


@dataclass(frozen=True)
class BaseCalibration:
    geometry: Geometry
    figures: tuple[Estimate, ...]

    def lines_to_paste(self) -> str:
        left, right, track, _ = self.geometry
        mean = (left + right) / 2
        return (
            f"# In diff_drive_controller's parameters\nwheel_separation: {track:.5f}\n"
            f"wheel_separation_multiplier: 1.0\nwheel_radius: {mean:.6f}\n"
            f"left_wheel_radius_multiplier: {left / mean:.6f}\n"
            f"right_wheel_radius_multiplier: {right / mean:.6f}"
        )


def read_run(path: Path, columns: Columns) -> Run:
    is_quaternion = bag.is_bag(path) and columns.heading.endswith("orientation")
    heading = [f"{columns.heading}.{part}" for part in "zw"] if is_quaternion else [columns.heading]
    names = [columns.left, columns.right, *heading, *columns.position]
    if bag.is_bag(path):
        read = bag.read_series(path, names)
    else:
        read = table.read_columns(path, names, columns.time, time_unit=columns.time_unit)
    for name, (time, values) in zip(names, read, strict=True):
        if len(time) < 2 or (np.diff(time) < 0).any() or not np.isfinite(values).all():
            raise InputError(f"{path}: {name} needs two numbers or more, in the order of time")
    # Beside seconds since 1970, the fit's small changes of the lag would be lost in rounding.
    read = [Series(time - read[0].time[0], values) for time, values in read]
    left, right = (_turned(each, columns.wheels, columns.counts_per_turn) for each in read[:2])
    time, angle = read[2]
    if is_quaternion:
        angle = 2 * np.arctan2(angle, read[3].values)
    position = read[2 + len(heading) :]
    return measured_run(left, right, Series(time, angle), position, columns.heading_is_rate)


def measured_run(
    left: Series, right: Series, heading: Series, position: Sequence[Series], is_rate: bool
) -> Run:
    time, angle = heading
    if is_rate:
        angle = cumulative_trapezoid(angle, time, initial=0)
    x_and_y = [np.interp(time, *each) for each in position]
    return Run(left, right, Series(time, angle), x_and_y[0] + 1j * x_and_y[1] if position else None)


def calibrate_base(runs: Sequence[Run], nominal: Geometry) -> BaseCalibration:
    """With no positions, nothing shows the scale, so the mean radius stays as it is."""
    has_scale = runs[0].position is not None
    is_dense = max(len(run.heading.time) for run in runs) > 4 * _PIECES[0]
    # The log ratios to the nominal of the mean radius, right over left, and track; then the lag.
    free, values = np.array([has_scale, True, True, is_dense]), np.zeros(4)
    if not has_scale and not is_dense:
        raise InputError("a few headings alone say too little: add positions, or log the heading")

    def geometry(some: Array) -> Geometry:
        values[free] = some
        scale, skew, track = np.exp(values[:3]).tolist()
        radii = nominal.left_radius * scale / skew**0.5, nominal.right_radius * scale * skew**0.5
        return Geometry(*radii, nominal.track * track, float(values[3]))

    def missed(some: Array, pieces: int) -> list[Array]:
        return [each for run in runs for each in _missed(run, geometry(some), pieces)]

    most = np.array([1.0, 1.0, 1.0, _LONGEST_LAG])[free]
    for pieces in _PIECES[0], max(_PIECES[1], math.ceil(8 / len(runs))):
        found = least_squares(
            lambda some, *_, n=pieces, **__: np.concatenate(missed(some, n)),
            values[free],
            bounds=(-most, most),
            x_scale="jac",
        )
    left, best = missed(found.x, pieces), geometry(found.x)
    travel = sum(np.abs(np.diff(run.left.values)).sum() for run in runs) * best.left_radius
    if found.fun.std() > _MOST_MISFIT * travel / len(left):
        raise InputError(_UNEXPLAINED)
    doubts = np.zeros((len(left), 4))
    doubts[:, free] = _shifts(np.asarray(found.jac), left)
    of_radii = doubts[:, :1] + np.outer(doubts[:, 1], [-0.5, 0.5])
    shares = 2.4 * np.linalg.norm(np.column_stack([of_radii, doubts[:, 2:]]), axis=0)
    # Figures that are less sure than their change is large would do harm.
    change = np.abs(values[:3]).max()
    if not shares[:3].max() < np.clip(change / 2, _MOST_DOUBT, 3 * _MOST_DOUBT):
        raise InputError(
            "these runs do not tell the radii from the track: drive straight, and turn both ways"
        )
    if change > _MOST_CHANGE:
        raise InputError(_UNEXPLAINED)
    errors = shares * [*best[:3], 1.0 if is_dense else math.nan]
    figures = tuple(map(Estimate, best._fields, best, errors.tolist(), "mmms"))
    return BaseCalibration(best, figures[: 3 + is_dense])


def dead_reckoned(run: Run, geometry: Geometry) -> tuple[np.ndarray, Array]:
    """Positions as x + iy and headings, at the times of the measured ones."""
    time = run.left.time
    left = run.left.values * geometry.left_radius
    right = np.interp(time, *run.right) * geometry.right_radius
    heading = (right - left) / geometry.track
    steps = np.diff(left + right) / 2 * np.exp(0.5j * (heading[1:] + heading[:-1]))
    then = run.heading.time - geometry.lag
    return np.interp(then, time, np.append(0, np.cumsum(steps))), np.interp(then, time, heading)


def _turned(series: Series, wheels: Wheels, counts_per_turn: float) -> Series:
    time, values = series
    if wheels == "speed":
        values = cumulative_trapezoid(values, time, initial=0)
    elif wheels == "step":
        values = np.cumsum(values)
    return Series(time, (values - values[0]) * math.tau / counts_per_turn)


def _missed(run: Run, geometry: Geometry, pieces: int) -> list[Array]:
    """In metres, for each piece of the run, once that is laid on the measured one."""
    position, heading = dead_reckoned(run, geometry)
    edges, missed = np.unique(np.linspace(0, len(heading) - 1, pieces + 1).astype(int)), []
    for rows in (slice(first, last + 1) for first, last in pairwise(edges)):
        turns = np.exp(1j * (run.heading.values[rows] - heading[rows]))
        turn = np.exp(1j * np.angle(turns.mean()))
        parts = [np.angle(turns / turn) * geometry.track]
        if run.position is not None:
            seen, own = (each[rows] - each[rows].mean() for each in (run.position, position))
            # A heading that is mounted askew must not bend the path, so many points place it.
            turn = np.exp(1j * np.angle(np.vdot(own, seen))) if len(seen) > 2 else turn
            parts += [(seen - own * turn).real, (seen - own * turn).imag]
        missed.append(np.concatenate(parts))
    return missed


def _shifts(slopes: Array, missed: Sequence[Array]) -> Array:
    """How far the fit moves without each piece, since the errors within one go together."""
    parts = np.split(slopes, np.cumsum([len(each) for each in missed])[:-1])
    whole = slopes.T @ slopes
    try:
        pairs = zip(parts, missed, strict=True)
        shifts = np.array([np.linalg.solve(whole - s.T @ s, s.T @ left) for s, left in pairs])
    except np.linalg.LinAlgError:
        return np.full((len(missed), len(whole)), np.inf)
    return shifts if np.linalg.cond(whole) < 1e12 else np.full_like(shifts, np.inf)
