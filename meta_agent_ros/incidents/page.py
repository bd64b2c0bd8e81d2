"""An explanation in words, and as a page with plots round the moment."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from meta_agent_ros.diagnosis.sensors import readings
from meta_agent_ros.incidents.explanation import Explanation
from meta_agent_ros.report import charts
from meta_agent_ros.report.page import Block, Heading, Picture, Table, Text, write_page

_LEADS = {"sure": "cause", "likely": "likely cause", "unknown": "no cause"}
_TRIGGERS = {"stop": "stopped", "request": "saved", "death": "guard lost"}
_BEFORE = 4.0  # seconds that are plotted, or more if the cause began earlier
_MOST_JOINTS = 4
_LEAST_SPAN = 0.02


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def summary_lines(told: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each with its label. `told` is an explanation's `to_dict`."""
    cause, earlier = told["cause"], told["earlier_like_it"]
    yield _TRIGGERS.get(told["trigger"], told["trigger"]), told["reason"]
    yield _LEADS[told["certainty"]], _dated(cause)
    yield from [("remedy", cause["remedy"])] if cause["remedy"] else ()
    yield from (("also seen", _dated(each)) for each in told["also_seen"][:3])
    if earlier:
        yield "before", f"{len(earlier)} like it, the last {earlier[0]['id']}"
    yield from (("not checked", each) for each in told["not_checked"])


def write_incident_page(found: Explanation, path: Path) -> None:
    told = found.to_dict()
    blocks: list[Block] = [
        Text(f"{label.capitalize()}: {text}", "bad" if "cause" in label else "plain")
        for label, text in summary_lines(told)
        if label not in ("also seen", "before")
    ]
    blocks += [Picture(png, caption) for png, caption in plots(found)]
    for title, key, columns in (
        ("Also seen", "also_seen", ("from_s", "to_s", "subject", "cause")),
        ("Warnings and errors in the log", "logged", ("at_s", "node", "text")),
        ("Earlier incidents like it", "earlier_like_it", ("id", "summary")),
    ):
        if told[key]:
            rows = [[row.get(column) for column in columns] for row in told[key]]
            blocks += [Heading(title), Table([c.replace("_s", " (s)") for c in columns], rows)]
    blocks.append(Text(f"Times are seconds from the trigger. The record is {found.path}.", "aside"))
    write_page(path, f"Incident of {told['robot']}, {local_time(told['time'])}", blocks)


def plots(found: Explanation) -> Iterator[tuple[bytes, str]]:
    """Those that show the cause come first."""
    parts = [_joints, _sensors, _arrivals]
    kind = found.cause.kind
    first = _sensors if kind.startswith("sensor") else _joints
    is_timing = kind.endswith(("_stalled", "_messages", "_commands", "_silent"))
    for part in sorted(parts, key=lambda each: each is not (_arrivals if is_timing else first)):
        yield from part(found)


def _joints(found: Explanation) -> Iterator[tuple[bytes, str]]:
    named = f"{found.headline} {found.incident.reason}"
    motions = sorted(found.examined.motions, key=lambda m: m.name not in named)[:_MOST_JOINTS]
    if not motions:
        return
    forces = {each.motion.name: each for each in found.examined.forces}
    figure, grid = charts.new_chart(len(motions), 3, 1.9)
    for motion, (place, speed, effort) in zip(motions, grid, strict=True):
        limits = motion.limits
        _draw(found, place, motion.heard, motion.reference, charts.CONTRAST, "reference")
        _draw(found, place, motion.heard, motion.position, label="measured")
        _draw(found, speed, motion.heard, motion.velocity)
        _draw(found, effort, motion.heard, motion.effort, label="motor")
        if outside := forces.get(motion.name):
            _draw(found, effort, outside.heard, outside.force, charts.CONTRAST, "outside")
        _finish(found, place, f"{motion.name} ({limits.unit})", limits.low, limits.high)
        for axes, unit, most in (
            (speed, f"{limits.unit}/s", limits.max_velocity),
            (effort, limits.effort_unit, limits.max_effort),
        ):
            _finish(found, axes, unit, most, most and -most)
    for axes in grid[0, ::2]:
        axes.legend(fontsize=8, framealpha=0.7)
    yield _png(figure, grid), "Positions, velocities and efforts. Dashed lines are limits"


def _sensors(found: Explanation) -> Iterator[tuple[bytes, str]]:
    window = found.examined.window
    sensors = window.profile.sensors if window.profile else {}
    if names := sorted(sensors, key=lambda name: name != found.cause.subject)[:_MOST_JOINTS]:
        figure, grid = charts.new_chart(len(names), 1, 1.7)
        for name, (axes,) in zip(names, grid, strict=True):
            sensor = sensors[name]
            _draw(found, axes, *readings(window, sensor), marker=".")
            _finish(found, axes, f"{name} ({sensor.unit})", sensor.min, sensor.max)
        yield _png(figure, grid), "Sensors"


def _arrivals(found: Explanation) -> Iterator[tuple[bytes, str]]:
    window, times = found.examined.window, dict[str, list[float]]()
    for topic, heard in window.topics.items():
        for each in () if topic.endswith(("/notes", "/rosout", "/diagnostics")) else heard:
            label = f"{topic} from {each.sender}".replace(f"{window.namespace.rstrip('/')}/", "")
            times.setdefault(label[:60], []).append(each.time - found.incident.time)
    labels = sorted(times, reverse=True)[:30]
    figure, ((axes,),) = charts.new_chart(1, 1, 0.24 * len(labels) + 0.2)
    figure.subplots_adjust(left=0.4)
    for row, label in enumerate(labels):
        axes.plot(times[label], [row] * len(times[label]), "|", color=charts.MAIN)
    axes.set_yticks(range(len(labels)), list(map(charts.plain, labels)))
    _finish(found, axes, "")
    yield _png(figure, np.array([[axes]])), "When each message arrived, and from whom"


def _start(found: Explanation) -> float:
    origin, first = found.incident.time, found.examined.window.start
    since = first if found.cause.kind == "sensor_trend" else (found.cause.since or origin) - 1
    return max(min(since, origin - _BEFORE), first) - origin


def _draw(
    found: Explanation,
    axes: Any,
    at: Any,
    values: Any,
    colour: str = charts.MAIN,
    label: str = "",
    marker: str = "",
) -> None:
    shown = (since := at - found.incident.time) >= _start(found)
    axes.plot(since[shown], values[shown], color=colour, linewidth=1, label=label, marker=marker)


def _finish(found: Explanation, axes: Any, title: str, *limits: float | None) -> None:
    """A limit is drawn only where the data come near it."""
    low, high = axes.get_ylim()
    if title and high - low < _LEAST_SPAN:  # or rounding errors would fill the plot
        low, high = axes.set_ylim((low + high - _LEAST_SPAN) / 2, (low + high + _LEAST_SPAN) / 2)
    for limit in limits:
        if limit is not None and 2 * low - high < limit < 2 * high - low:
            axes.axhline(limit, color=charts.LIMIT, linewidth=0.8, linestyle="--")
    cause, origin = found.cause, found.incident.time
    if cause.since and cause.until:
        axes.axvspan(cause.since - origin, cause.until - origin, color=charts.CONTRAST, alpha=0.12)
    axes.axvline(0, color=charts.NEUTRAL, linewidth=1)
    axes.set_xlim(_start(found), found.examined.window.end - origin)
    axes.set_title(charts.plain(title), loc="left", fontsize=9, pad=2)


def _png(figure: Any, grid: Any) -> bytes:
    figure.subplots_adjust(hspace=0.25)
    for axes in grid[-1]:
        axes.set_xlabel("seconds from the trigger", fontsize=9)
    return charts.to_png(figure)


def _dated(finding: Mapping[str, Any]) -> str:
    since = finding.get("from_s", 0.0)
    when = (
        f" ({abs(since):.2g} s {'before' if since < 0 else 'after'})" if abs(since) > 0.05 else ""
    )
    return f"{finding['subject']}: {finding['cause']}{when}"
