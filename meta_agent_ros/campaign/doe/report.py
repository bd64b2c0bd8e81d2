"""The report's sections on the front and on each factor's effect."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from meta_agent_ros.campaign.doe.analysis import MAX_LISTED, Analysis
from meta_agent_ros.campaign.doe.effects import Effect
from meta_agent_ros.campaign.values import describe, labelled
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.report import charts
from meta_agent_ros.report.charts import CONTRAST, MAIN, NEUTRAL, plain
from meta_agent_ros.report.page import Block, Heading, Picture, Table, Text

MAX_PLOTTED_FACTORS = 12
MAX_PLOTTED_PAIRS = 3
MAX_DOTS = 5000
COLUMNS = 3
WIDE_RANGE = 50.0  # highest over lowest, from which an axis is logarithmic


def sections(analysis: Analysis) -> Iterator[Block]:
    if analysis.front:
        yield from _front(analysis)
    if effects := analysis.effects():
        yield from _effects(analysis, effects)


def _front(analysis: Analysis) -> Iterator[Block]:
    yield Heading("Pareto front" if analysis.reference else "Best points")
    for pair in list(combinations(analysis.objectives, 2))[:MAX_PLOTTED_PAIRS]:
        yield Picture(
            _front_chart(analysis, pair), "No point beats one on the front in every objective."
        )
    yield analysis.front_table()
    if len(analysis.front) > MAX_LISTED:
        yield Text(f"{MAX_LISTED} of {len(analysis.front)}, evenly spread.", "aside")
    if analysis.reference:
        corner = describe(dict(analysis.reference))
        yield Text(f"The hypervolume is {analysis.hypervolume:.4g}, measured from {corner}.")


def _front_chart(analysis: Analysis, pair: tuple[str, str]) -> bytes:
    figure, ((axes,),) = charts.new_chart(row_height=4.0)
    drawn = []
    for name, results in analysis.sound.items():
        x, y = (_thinned(analysis.outputs(results, each)) for each in pair)
        colour, alpha = (CONTRAST, 0.9) if name == analysis.fidelity else (NEUTRAL, 0.3)
        label = plain(f"fidelity {name}") if name else "all points"
        axes.plot(x, y, ".", color=colour, alpha=alpha, markeredgewidth=0, label=label)
        drawn.append([x, y])
    front = (_thinned(analysis.outputs(analysis.front, name)) for name in pair)
    line = "-" if len(analysis.objectives) == 2 else "none"
    axes.plot(*front, "o", linestyle=line, linewidth=0.8, markersize=5, color=MAIN, label="front")
    x, y = np.hstack(drawn)
    axes.set(xlabel=_label(analysis, pair[0]), ylabel=_label(analysis, pair[1]))
    axes.set(xscale=_scale(x), yscale=_scale(y))
    charts.add_legend(axes)
    return charts.to_png(figure)


def _effects(analysis: Analysis, effects: Mapping[str, Mapping[str, Effect]]) -> Iterator[Block]:
    yield Heading("Effect of each factor")
    count, fidelity = len(analysis.sound[analysis.broadest]), analysis.broadest
    yield Text(
        "The share of each objective's variance that a factor explains alone, over"
        f" {count} points{f' at fidelity {fidelity}' if fidelity else ''}. What is missing from"
        " 100% is interaction and noise. Adaptive stages and constraints make factors depend on"
        " each other, and then the shares overlap."
    )
    indices = {name: [100 * e.share for e in each.values()] for name, each in effects.items()}
    names = sorted(indices, key=lambda name: -np.nan_to_num(indices[name]).max())
    rows = [[name, *(float(np.round(index, 1)) for index in indices[name])] for name in names]
    yield Table(["Factor", *(f"{name} (%)" for name in analysis.objectives)], rows)
    names = names[:MAX_PLOTTED_FACTORS]
    for first in range(0, len(names), COLUMNS):
        group = names[first : first + COLUMNS]
        figure, grid = charts.new_chart(len(analysis.objectives), len(group))
        for row, objective in zip(grid, analysis.objectives, strict=True):
            outputs = analysis.outputs(analysis.sound[fidelity], objective)
            for axes, name in zip(row, group, strict=True):
                _draw_effect(axes, analysis, name, effects[name][objective], outputs)
            row[0].set_ylabel(_label(analysis, objective))
        for axes, name in zip(grid[-1], group, strict=True):
            axes.set_xlabel(_label(analysis, name))
        yield Picture(charts.to_png(figure), "Each point, and the mean of groups of them.")


def _draw_effect(axes: Any, analysis: Analysis, name: str, effect: Effect, outputs: Array) -> None:
    factor, dots = analysis.factors[name], (_thinned(effect.positions), _thinned(outputs))
    axes.plot(*dots, ".", color=NEUTRAL, alpha=0.35, markeredgewidth=0)
    axes.plot(
        effect.centres, effect.means, "o" if factor.values else "o-", color=MAIN, markersize=4
    )
    axes.set(xscale="log" if factor.kind == "log" else "linear", yscale=_scale(outputs))
    if 0 < len(factor.values) <= 12:
        labels = [f"{v:.4g}" if isinstance(v, float) else str(v)[:14] for v in factor.values]
        axes.set_xticks(range(len(labels)), map(plain, labels))


def _label(analysis: Analysis, name: str) -> str:
    return plain(labelled(name, analysis.units))


def _scale(values: Array) -> str:
    return "log" if len(values) and 0 < WIDE_RANGE * values.min() < values.max() else "linear"


def _thinned(values: Array) -> Array:
    """The same choice for any array of this length, so that x and y still belong together."""
    if len(values) <= MAX_DOTS:
        return values
    return values[np.sort(np.random.default_rng(0).choice(len(values), MAX_DOTS, replace=False))]
