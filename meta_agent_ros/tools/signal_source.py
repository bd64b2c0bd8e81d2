"""The signals of a bag, a CSV log or the live graph, as figures. No raw sample leaves here."""

from array import array
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from meta_agent_ros.callbacks import never
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.messages import seconds_of
from meta_agent_ros.recordings.bag import is_bag, read_messages, read_samples
from meta_agent_ros.recordings.series import Samples, Series, on_one_clock
from meta_agent_ros.recordings.table import read_columns
from meta_agent_ros.tools import arrays
from meta_agent_ros.tools.graph import RosSystem

MAX_FIELDS = 40  # listed for a topic
MAX_LINES, MAX_TEXT = 100, 500
_LEVELS = {10: "debug", 20: "info", 30: "warn", 40: "error", 50: "fatal"}
_SAME_CLOCK = 86_400.0  # seconds between a stamp and its arrival


@dataclass(frozen=True)
class SignalSource:
    """`start` and `end` are seconds since the first sample."""

    path: Path | None
    graph: RosSystem | None = None
    duration: float = 5.0  # for which the graph is listened to
    start: float | None = None
    end: float | None = None
    cancelled: Callable[[], bool] = never

    def topics(self) -> dict[str, Any]:
        from meta_agent_ros.tools.signals import timing

        if not self.path:
            return {name: {"type": kinds[0]} for name, kinds in sorted(self._live.topics().items())}
        times: dict[str, array[float]] = defaultdict(lambda: array("d"))
        topics: dict[str, dict[str, Any]] = {}
        for topic, kind, time, message in read_messages(self.path):
            if self.cancelled():
                break
            stamp = getattr(getattr(message, "header", None), "stamp", None)
            times[topic].extend((time, seconds_of(stamp) if stamp else 0.0))
            if topic not in topics:
                fields = list(_fields(message, message))[:MAX_FIELDS]
                topics[topic] = {"type": kind, "fields": fields}
        for name, pairs in times.items():
            heard, stamps = np.frombuffer(pairs).reshape(-1, 2).T
            topics[name] |= timing(heard) | _age(heard, stamps)
        return dict(_rounded(dict(sorted(topics.items()))))

    def summary(self, signals: Sequence[str], plot: bool = False) -> tuple[dict[str, Any], bytes]:
        """The figures, and their plot as PNG if it is asked for."""
        from meta_agent_ros.tools.signals import spectrum, statistics, timing

        names = [name for signal in signals for name in self._elements(signal)]
        clock, samples = self._load(names)
        series, picture = _series(samples, clock), b""
        spectra = [spectrum(each) for each in series]
        figures = {
            name: timing(each.time)
            | _age(taken.heard, taken.stamps)
            | statistics(each.values)
            | {"oscillations": found.peaks}
            for name, taken, each, found in zip(names, samples, series, spectra, strict=True)
        }
        if plot:
            from meta_agent_ros.tools.signal_plot import MAX_ROWS, draw

            picture = draw(names[:MAX_ROWS], series[:MAX_ROWS], spectra[:MAX_ROWS])
        return {"signals": _rounded(figures), "clock": clock}, picture

    def lag(self, first: str, second: str, max_lag: float | None = None) -> dict[str, Any]:
        """By stamps, a message that comes late with a true stamp has no lag. So both are given."""
        from meta_agent_ros.tools.signals import lag

        clock, samples = self._load([first, second])
        one, two = _series(samples, clock)
        found = lag(one, two, max_lag) | {"clock": clock}
        if clock == "stamps":
            one, two = _series(samples, "arrival")
            found["lag_by_arrival_s"] = lag(one, two, max_lag)["lag_s"]
        return dict(_rounded(found))

    def text(self, topic: str, containing: str = "") -> list[dict[str, Any]]:
        """The last lines of a topic, such as /rosout. One that repeats is counted."""
        if not self.path and topic.strip("/") == "rosout":
            return [
                {"at_s": -each["seconds_ago"], "text": "{level} {node}: {text}".format(**each)}
                | {"times": each.get("times", 1)}
                for each in self._live.log("debug", "", containing)[-MAX_LINES:]
            ]
        if not self.path:
            raise InputError("of a live graph's text, only /rosout is read; record the rest")
        lines: deque[dict[str, Any]] = deque(maxlen=MAX_LINES)
        origin = next((each.time for each in read_messages(self.path)), 0.0)
        for _, _, time, message in read_messages(self.path, [topic]):
            text = _text(message)[:MAX_TEXT]
            if self.cancelled() or time - origin > (np.inf if self.end is None else self.end):
                break
            if lines and lines[-1]["text"] == text:
                lines[-1]["times"] += 1
            elif time - origin >= (self.start or 0) and containing.lower() in text.lower():
                lines.append({"at_s": round(time - origin, 3), "text": text, "times": 1})
        return list(lines)

    @property
    def _live(self) -> RosSystem:
        if self.graph is None:
            raise InputError("source: ROS is not connected, so name a rosbag or a CSV file")
        return self.graph

    def _elements(self, signal: str) -> Sequence[str]:
        if path := self.path:
            return arrays.in_bag(signal, path) if is_bag(path) else arrays.in_table(signal, path)
        return self._live.elements(signal)

    def _load(self, names: Sequence[str]) -> tuple[str, list[Samples]]:
        """The clock that they share, and their samples from `start` to `end` on it."""
        if self.path and not is_bag(self.path):
            columns = read_columns(self.path, names)
            clock, samples = "time column", [Samples(t, 0 * t, values) for t, values in columns]
        else:
            if self.path:
                samples = read_samples(self.path, names)
            else:
                samples = self._live.record(names, self.duration, self.cancelled)
            clock = "stamps" if on_one_clock(samples) else "arrival"
        cut = []
        for each, (since, _) in zip(samples, _series(samples, clock), strict=True):
            inside = (since >= (self.start or 0)) & (
                since <= (np.inf if self.end is None else self.end)
            )
            if not inside.any():
                last = f"its last is at {since.max(initial=0):g} s"
                raise InputError(f"a signal has no samples from start to end; {last}")
            cut.append(Samples(*(column[inside] for column in each)))
        return clock, cut


def _series(samples: Sequence[Samples], clock: str) -> list[Series]:
    """In seconds since the first sample."""
    times = [each.stamps if clock == "stamps" else each.heard for each in samples]
    origin = min((time.min() for time in times if len(time)), default=0.0)
    return [Series(time - origin, each.values) for time, each in zip(times, samples, strict=True)]


def _age(heard: Any, stamps: Any) -> dict[str, Any]:
    """How long after its stamp a message came."""
    ages = (heard - stamps)[stamps > 0]
    if not len(ages) or abs(np.median(ages)) > _SAME_CLOCK:
        return {}
    return {"age_s": {"min": ages.min(), "median": np.median(ages), "max": ages.max()}}


def _text(message: Any) -> str:
    if hasattr(message, "msg") and hasattr(message, "level"):
        return f"{_LEVELS.get(message.level, message.level)} {message.name}: {message.msg}"
    if isinstance(message, list):
        return "; ".join(filter(None, map(_text, message)))
    names = [n for n in getattr(message, "__dataclass_fields__", ()) if n[0].islower()]
    parts = [getattr(message, name) for name in names if name != "header"]
    return message if isinstance(message, str) else _text(parts) if parts else ""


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
