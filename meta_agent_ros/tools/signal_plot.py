"""Draws signals over time, each beside its spectrum."""

from collections.abc import Sequence

import numpy as np

from meta_agent_ros.recordings.series import Series
from meta_agent_ros.report.charts import CONTRAST, MAIN, new_chart, plain, to_png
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


def _thinned(x: Array, y: Array) -> tuple[Array, Array]:
    """Each stretch's lowest and highest, so that no spike is lost."""
    if len(x) <= 2 * _COLUMNS:
        return x, y
    starts = np.arange(0, len(x), len(x) // _COLUMNS)
    ends = np.column_stack([np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)])
    return x[starts].repeat(2), ends.ravel()
