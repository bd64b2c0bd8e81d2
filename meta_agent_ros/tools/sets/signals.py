"""Summarise signals from a rosbag, a CSV log or live topics. No raw sample reaches the model."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from meta_agent_ros.errors import InputError
from meta_agent_ros.events import Event
from meta_agent_ros.recordings.bag import is_bag, read_messages, read_series
from meta_agent_ros.recordings.series import Series
from meta_agent_ros.recordings.table import read_columns
from meta_agent_ros.tools import arrays
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Toolset

TIMEOUT = 900.0
MAX_FIELDS = 40  # listed for a topic

Source = Annotated[str, Field(description="A rosbag or CSV file; leave it out to listen live")]
Listen = Annotated[float, Field(gt=0, le=120, description="Seconds to listen, if live")]
Moment = Annotated[float | None, Field(ge=0, description="Seconds since the first sample")]


@tool(risk="read_only", timeout=TIMEOUT, traced=True, tags="bag rosbag recording mcap")
def list_signals(context: ToolContext, bag: str) -> dict[str, Any]:
    """List a rosbag's topics, with their rate, gaps and numeric fields."""
    from meta_agent_ros.tools.signals import timing

    times: dict[str, array[float]] = defaultdict(lambda: array("d"))
    topics: dict[str, dict[str, Any]] = {}
    for topic, kind, time, message in read_messages(_opened(context, bag)):
        if context.cancellation.cancelled():
            break
        times[topic].append(time)
        if topic not in topics:
            topics[topic] = {"type": kind, "fields": list(_fields(message, message))[:MAX_FIELDS]}
    listed = {name: topics[name] | timing(np.array(times[name])) for name in sorted(topics)}
    return {"topics": _rounded(listed)}


@tool(risk="read_only", timeout=TIMEOUT, traced=True, tags="rate hz plot noise frequency jitter")
def summarise_signal(
    context: ToolContext,
    signals: Annotated[list[str], Field(min_length=1, max_length=8)],
    source: Source = "",
    duration: Listen = 5.0,
    start: Moment = None,
    end: Moment = None,
    plot: bool = False,
) -> dict[str, Any]:
    """Rate, gaps, statistics and dominant frequencies, in the signal's own unit.

    A signal is a topic and a field, as /cmd_vel/angular.z, /joint_states/position[elbow] or the
    whole array /joint_states/position; or a CSV column. You see the plot, and the user gets a PNG.
    """
    from meta_agent_ros.tools.signals import spectrum, statistics, timing

    signals = [name for signal in signals for name in _elements(context, signal, source)]
    series = _window(_load(context, signals, source, duration), start, end)
    spectra = [spectrum(each) for each in series]
    figures = {
        name: timing(each.time) | statistics(each.values) | {"oscillations": found.peaks}
        for name, each, found in zip(signals, series, spectra, strict=True)
    }
    result = {"signals": _rounded(figures)}
    if plot:
        from meta_agent_ros.tools.signal_plot import MAX_ROWS, draw

        picture = draw(signals[:MAX_ROWS], series[:MAX_ROWS], spectra[:MAX_ROWS])
        result["plot"] = str(keep_plot(context, picture))
    return result


@tool(risk="read_only", timeout=TIMEOUT, traced=True, tags="late delay latency behind bag")
def signal_lag(
    context: ToolContext,
    first: str,
    second: str,
    source: Source = "",
    duration: Listen = 5.0,
    start: Moment = None,
    end: Moment = None,
    max_lag: Annotated[float | None, Field(gt=0, le=1e6, description="Seconds")] = None,
) -> Any:
    """By how long the second signal follows the first, such as a response its command."""
    from meta_agent_ros.tools.signals import lag

    one, two = _window(_load(context, [first, second], source, duration), start, end)
    return _rounded(lag(one, two, max_lag))


def keep_plot(context: ToolContext, picture: bytes) -> Path:
    """As a file for the user, and as an image for the model."""
    path = context.database.data_dir / "plots" / f"{context.trace.id}.png"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(picture)
    context.trace.wrote(path)
    context.show(picture)
    context.emit(Event("plot", f"Plot: {path}", {"path": str(path)}))
    return path


def _elements(context: ToolContext, signal: str, source: str) -> Sequence[str]:
    if source:
        path = _opened(context, source)
        return arrays.in_bag(signal, path) if is_bag(path) else arrays.in_table(signal, path)
    return context.graph.elements(signal) if context.graph else [signal]


def _opened(context: ToolContext, source: str) -> Path:
    files = context.files
    path = files.readable(source)
    path = files.readable(path.parent) if path.name == "metadata.yaml" else path
    for part in path.iterdir() if path.is_dir() else ():
        files.readable(part)
    context.trace.read(path)
    return path


def _load(
    context: ToolContext, names: Sequence[str], source: str, duration: float
) -> Sequence[Series]:
    if source:
        path = _opened(context, source)
        return read_series(path, names) if is_bag(path) else read_columns(path, names)
    if context.graph is None:
        raise InputError("source: ROS is not connected, so name a rosbag or a CSV file")
    return context.graph.record(names, duration, context.cancellation.cancelled)


def _window(series: Sequence[Series], start: float | None, end: float | None) -> list[Series]:
    origin = min((each.time.min() for each in series if len(each.time)), default=0.0)
    cut = []
    for time, values in series:
        since = time - origin
        inside = (since >= (start or 0)) & (since <= (np.inf if end is None else end))
        if not inside.any():
            last = since.max(initial=0)
            raise InputError(
                f"a signal has no samples from start to end; its last is at {last:g} s"
            )
        cut.append(Series(since[inside], values[inside]))
    return cut


def _fields(value: Any, message: Any, path: str = "") -> Iterator[str]:
    if hasattr(value, "__dataclass_fields__"):
        for name in value.__dataclass_fields__:
            if name not in ("header", "covariance") and name[0].islower():
                yield from _fields(getattr(value, name), message, f"{path}.{name}".lstrip("."))
    elif isinstance(value, list | np.ndarray) and len(value):
        labels = getattr(message, "name", ())
        named = isinstance(labels, list) and len(labels) == len(value)
        for key in labels if named else [0]:
            yield from _fields(value[0], message, f"{path}[{key}]")
    elif isinstance(value, int | float | np.number):
        yield path


def _rounded(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return float(f"{value:.5g}") if isinstance(value, float) else value


TOOLSET = Toolset(lambda context: [list_signals, summarise_signal, signal_lag])
