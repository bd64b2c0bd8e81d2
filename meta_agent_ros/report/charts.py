"""Charts in the reports' style. They use no global state, so any thread may draw them."""

import io
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

# Told apart with any colour vision.
MAIN, CONTRAST, NEUTRAL, LIMIT = "#0b69b7", "#e08a00", "#566072", "#b3261e"
WIDTH, ROW_HEIGHT = 10.0, 2.3  # inches


def new_chart(
    rows: int = 1, columns: int = 1, row_height: float = ROW_HEIGHT
) -> tuple[Figure, Any]:
    """A figure and its axes, as a (rows, columns) array. A column shares its x axis."""
    height = 0.7 + rows * row_height
    figure = Figure(figsize=(WIDTH, height), dpi=130)
    FigureCanvasAgg(figure)
    # Fixed margins: an automatic layout draws everything twice.
    figure.subplots_adjust(0.085, 0.5 / height, 0.985, 1 - 0.3 / height, 0.22, 0.14)
    grid = figure.subplots(rows, columns, squeeze=False, sharex="col")
    for axes in grid.flat:
        axes.grid(color="#e4e8ee", linewidth=0.7)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return figure, grid


def plain(text: str) -> str:
    """A user's text for a label, where dollar signs would otherwise start a formula."""
    return text.replace("$", r"\$")


def add_legend(axes: Any) -> None:
    """In one row above the axes, where it hides no data."""
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=6, frameon=False, fontsize=9)


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()
