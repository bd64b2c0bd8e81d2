"""Draws signals over time, each beside its spectrum, and experiments."""

from collections.abc import Mapping, Sequence

import numpy as np

from meta_agent_ros.recordings.series import Series
from meta_agent_ros.report.charts import CONTRAST, MAIN, add_legend, new_chart, plain, to_png
from meta_agent_ros.robot.protocol import Recording
from meta_agent_ros.tools.signals import Array, Spectrum, usable

MAX_ROWS = 8
_COLUMNS = 2000


def draw(names: Sequence[str], series: Sequence[Series], spectra: Sequence[Spectrum]) -> bytes:
    figure, grid = new_chart(len(names), 2)
    for (left, right), name, each, spectrum in zip(grid, names, series, spectra, strict=True):
        left.plot(*_thinned(*usable(each)), color=MAIN, linewidth=0.8)
        left.set_title(plain(name), loc="left", fontsize=10)
        right.set_title("amplitude", loc="left", fontsize=10)
        if spectrum.amplitude.any():
            shown = _thinned(spectrum.frequency[1:], spectrum.amplitude[1:])
            right.semilogy(*shown, color=MAIN, linewidth=0.8)
            right.set_ylim(spectrum.amplitude.max() * 1e-4, spectrum.amplitude.max() * 4)
        for peak in spectrum.peaks:
            point = peak["frequency_hz"], peak["amplitude"]
            right.plot(*point, "o", color=CONTRAST, markersize=4)
            right.annotate(f"{point[0]:.3g} Hz", point, (5, 2), textcoords="offset points")
    grid[-1, 0].set_xlabel("time (s)")
    grid[-1, 1].set_xlabel("frequency (Hz)")
    return to_png(figure)


def draw_experiment(recording: Recording, others: Mapping[str, Series]) -> bytes:
    """Each joint against its reference, beside its effort; then the other signals."""
    joints, shown = recording.joints[:MAX_ROWS], list(others.items())[:MAX_ROWS]
    figure, grid = new_chart(len(joints) + (len(shown) + 1) // 2, 2)
    for column, (name, (left, right)) in enumerate(zip(joints, grid, strict=False)):
        for axes, table, colour, label in (
            (left, recording.reference, CONTRAST, "reference"),
            (left, recording.position, MAIN, "measured"),
            (right, recording.effort, MAIN, "effort"),
        ):
            line = _thinned(recording.time, table[:, column])
            axes.plot(*line, color=colour, linewidth=0.9, label=label)
        left.set_title(plain(f"{name} position (SI)"), loc="left", fontsize=10)
        right.set_title(plain(f"{name} effort (SI)"), loc="left", fontsize=10)
    for axes, (name, each) in zip(grid[len(joints) :].flat, shown, strict=False):
        axes.plot(*_thinned(*each), color=MAIN, linewidth=0.9)
        axes.set_title(plain(name), loc="left", fontsize=10)
    add_legend(grid[0, 0])
    for axes in grid[-1]:
        axes.set_xlabel("time (s)")
    return to_png(figure)


def _thinned(x: Array, y: Array) -> tuple[Array, Array]:
    """Each stretch's lowest and highest, so that no spike is lost."""
    if len(x) <= 2 * _COLUMNS:
        return x, y
    starts = np.arange(0, len(x), len(x) // _COLUMNS)
    ends = np.column_stack([np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)])
    return x[starts].repeat(2), ends.ravel()
