"""The tuner's charts, as PNG images."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.report import charts
from meta_agent_ros.report.charts import CONTRAST, LIMIT, MAIN, NEUTRAL, plain
from meta_agent_ros.tuning.design.loop import Loop
from meta_agent_ros.tuning.live.trace import Trace

_COLOURS = {"before": CONTRAST, "after": MAIN}


def responses(columns: Sequence[tuple[str, str, Mapping[str, Trace]]]) -> bytes:
    """For each (joint, unit, traces by before and after): its motion beside its error."""
    figure, grid = charts.new_chart(len(columns), 2)
    for (motion, error), (joint, unit, traces) in zip(grid, columns, strict=True):
        tests = {name: trace.since(0) for name, trace in traces.items()}
        for name, trace in tests.items():
            motion.plot(trace.time, trace.output, color=_COLOURS[name], label=name)
            error.plot(trace.time, trace.error, color=_COLOURS[name])
        longest = max(tests.values(), key=lambda trace: len(trace.time))
        motion.plot(longest.time, longest.reference, "k--", linewidth=0.8, label="reference")
        motion.set_ylabel(plain(f"{joint} ({unit})"))
        error.set_ylabel(f"error ({unit})")
    charts.add_legend(grid[0, 0])
    for axes in grid[-1]:
        axes.set_xlabel("time (s)")
    return charts.to_png(figure)


def efforts(traces: Mapping[str, Trace], limit: float | None, unit: str) -> bytes:
    figure, ((axes,),) = charts.new_chart()
    for name, trace in traces.items():
        axes.plot(trace.time, trace.effort, color=_COLOURS[name], linewidth=1, label=name)
    if limit:
        axes.axhline(limit, color=LIMIT, linestyle="--", label="limit")
        axes.axhline(-limit, color=LIMIT, linestyle="--")
    axes.set(xlabel="time (s)", ylabel=f"effort ({unit})")
    charts.add_legend(axes)
    return charts.to_png(figure)


def steps(loop: Loop, gains: Mapping[str, Gains]) -> bytes:
    figure, ((tracking, load),) = charts.new_chart(1, 2)
    stable = {name: loop.step(each) for name, each in gains.items() if loop.is_stable(each)}
    end = max((min(2 * s.settling_time, s.time[-1]) for s in stable.values()), default=1.0)
    for name, step in stable.items():
        time = np.linspace(0, end, 2000)
        for axes, response in (tracking, step.tracking), (load, step.load):
            axes.plot(time, np.interp(time, step.time, response), color=_COLOURS[name], label=name)
    tracking.set(xlabel="time (s)", ylabel="after a reference step", xlim=(0, end or None))
    load.set(xlabel="time (s)", ylabel="after a load step", xlim=(0, end or None))
    if stable:
        charts.add_legend(tracking)
    return charts.to_png(figure)


def bode(loop: Loop, gains: Mapping[str, Gains], max_sensitivity: float) -> bytes:
    """The open loop, with the margins of the last gains marked, beside S and T."""
    figure, ((size, sensitivity), (phase, complement)) = charts.new_chart(2, 2)
    margins = loop.margins(list(gains.values())[-1])
    centre = margins.crossover or loop.plant.band[0] * 10
    shown = (loop.w > centre / 60) & (loop.w < centre * 15)
    w = loop.w[shown]
    for name, each in gains.items():
        open_loop, colour = loop.open_loop(each)[shown], _COLOURS[name]
        degrees = np.degrees(np.unwrap(np.angle(open_loop)))
        degrees -= 360 * round((np.interp(centre, w, degrees) + 150) / 360)
        size.semilogx(w, _decibels(open_loop), color=colour, label=name)
        phase.semilogx(w, degrees, color=colour)
        sensitivity.semilogx(w, np.abs(1 / (1 + open_loop)), color=colour)
        complement.semilogx(w, np.abs(open_loop / (1 + open_loop)), color=colour)
    spread = np.minimum(loop.plant.error(w), 0.9)
    edges = (_decibels(open_loop * (1 + side * spread)) for side in (-1, 1))
    size.fill_between(w, *edges, color=colour, alpha=0.15, linewidth=0, label="uncertainty")
    size.axhline(0, color=NEUTRAL, linewidth=0.8)
    phase.axhline(-180, color=NEUTRAL, linewidth=0.8)
    if math.isfinite(margins.phase_margin) and margins.crossover:
        phase.vlines(centre, -180, np.interp(centre, w, degrees), color="k")
        phase.annotate(
            f"phase margin {margins.phase_margin:.0f}° ", (centre, -205), ha="right", fontsize=9
        )
    past = np.flatnonzero((w > centre) & (degrees < -180))
    if len(past) and 0 < margins.gain_margin < math.inf:
        size.vlines(w[past[0]], _decibels(open_loop)[past[0]], 0, color="k")
        size.annotate(
            f"gain margin {margins.gain_margin:.2g}", (w[past[0]], 4), ha="center", fontsize=9
        )
    for axes, label in (sensitivity, "|S|"), (complement, "|T|"):
        axes.axhline(max_sensitivity, color=LIMIT, linestyle="--", linewidth=1)
        axes.set(ylabel=label, ylim=(0, min(axes.get_ylim()[1], 4)))
    size.set(ylabel="loop gain (dB)", ylim=(-50, 60))
    phase.set(ylabel="phase (degrees)", ylim=(-360, 0), yticks=range(-360, 1, 90))
    for axes in phase, complement:
        axes.set_xlabel("frequency (rad/s)")
    charts.add_legend(size)
    return charts.to_png(figure)


def fit(step: float, measured: Array, modelled: Array, label: str) -> bytes:
    time = np.arange(len(measured)) * step
    figure, ((both,), (difference,)) = charts.new_chart(2)
    both.plot(time, measured, color=NEUTRAL, linewidth=2, alpha=0.5, label="measured")
    both.plot(time, modelled, color=MAIN, linewidth=0.9, label="model")
    difference.plot(time, measured - modelled, color=NEUTRAL, linewidth=0.6)
    both.set_ylabel(plain(label))
    difference.set(xlabel="time (s)", ylabel="measured − model")
    charts.add_legend(both)
    return charts.to_png(figure)


def _decibels(response: np.ndarray) -> Array:
    return np.asarray(20 * np.log10(np.abs(response) + 1e-300))
