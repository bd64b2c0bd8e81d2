"""Summarise signals from a rosbag, a CSV log or live topics. No raw sample reaches the model."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.events import Event
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.signal_source import SignalSource
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Toolset

TIMEOUT = 900.0

Source = Annotated[str, Field(description="A rosbag or CSV file; leave it out to listen live")]
Listen = Annotated[float, Field(gt=0, le=120, description="Seconds to listen, if live")]
Moment = Annotated[float | None, Field(ge=0, description="Seconds since the first sample")]


@tool(risk="read_only", timeout=TIMEOUT, traced=True, tags="bag rosbag recording mcap")
def list_signals(context: ToolContext, bag: str) -> dict[str, Any]:
    """List a rosbag's topics, with their rate, gaps, age and numeric fields."""
    return {"topics": _source(context, bag).topics()}


@tool(risk="read_only", timeout=TIMEOUT, traced=True, tags="bag rosbag rosout log warning")
def read_bag_text(
    context: ToolContext,
    bag: str,
    topic: str = "/rosout",
    containing: str = "",
    start: Moment = None,
    end: Moment = None,
) -> dict[str, Any]:
    """The last 100 lines of text on a rosbag's topic."""
    return {"lines": _source(context, bag, start=start, end=end).text(topic, containing)}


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
    """Rate, gaps, age, statistics and dominant frequencies, in the signal's own unit.

    A signal is a topic and a field, as /cmd_vel/angular.z, /joint_states/position[elbow] or the
    whole array /joint_states/position; or a CSV column. You see the plot, and the user gets a PNG.
    """
    taken = _source(context, source, duration=duration, start=start, end=end)
    result, picture = taken.summary(signals, plot)
    return result | ({"plot": str(keep_plot(context, picture))} if plot else {})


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
    taken = _source(context, source, duration=duration, start=start, end=end)
    return taken.lag(first, second, max_lag)


def keep_plot(context: ToolContext, picture: bytes) -> Path:
    """As a file for the user, and as an image for the model."""
    path = context.database.data_dir / "plots" / f"{context.trace.id}.png"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(picture)
    context.trace.wrote(path)
    context.show(picture)
    context.emit(Event("plot", f"Plot: {path}", {"path": str(path)}))
    return path


def _source(context: ToolContext, source: str, **span: Any) -> SignalSource:
    path = opened(context, source) if source else None
    return SignalSource(path, context.graph, cancelled=context.cancellation.cancelled, **span)


def opened(context: ToolContext, source: str) -> Path:
    files = context.files
    path = files.readable(source)
    path = files.readable(path.parent) if path.name == "metadata.yaml" else path
    for part in path.iterdir() if path.is_dir() else ():
        files.readable(part)
    context.trace.read(path)
    return path


TOOLSET = Toolset(lambda context: [list_signals, read_bag_text, summarise_signal, signal_lag])
