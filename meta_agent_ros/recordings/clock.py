"""The unit of a log's time column."""

import re

import numpy as np
from numpy.typing import NDArray

_DAY = 86_400.0
_SPELLINGS = {
    1e-9: "ns nsec nanos nanosec nanoseconds",
    1e-6: "us µs μs usec micros microseconds",
    1e-3: "ms msec millis milliseconds",
    1.0: "s sec secs second seconds",
    60.0: "min mins minutes",
    3600.0: "h hr hours",
    _DAY: "d day days",
}
SECONDS = {word: seconds for seconds, words in _SPELLINGS.items() for word in words.split()}
UNITS = "s, ms, us, ns, min, h or d"
BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]$")
_LAST_WORD = re.compile(r"(?:^|[_\s/.-])([^\W\d_][a-z]*|[A-Z]+)$|(?<=[a-z])([A-Z][a-z]*)$")
_SERIAL_DATES = 36_526, 58_441  # a spreadsheet's days, from 2000 to 2060
_SLOWEST_LOG = 0.01  # days between rows: a quarter of an hour
_EPOCH_SECONDS = 1e9, 3e9  # from 2001 to 2065
_FASTEST_IN_MS = 0.8  # between rows: 1 kHz, with some allowance for a clock that runs fast
_SLOWEST_DATED = 90.0  # between rows; further apart, a count as large may be µs since a boot


def split_unit(heading: str) -> tuple[str, str]:
    """The name and the unit of `Time (ms)`, `time_ms`, `timeMs` or `millis`."""
    heading = heading.strip("# \t\xa0")
    if heading == "__time":  # PlotJuggler's, which is always in seconds
        return heading, "s"
    if bracketed := BRACKETED.search(heading):
        return heading[: bracketed.start()].rstrip(), bracketed[1].strip().lower()
    last = _LAST_WORD.search(heading)
    unit = (last[1] or last[2]).lower() if last else ""
    # One letter alone is far more often the name of some other signal.
    if last and unit in SECONDS and len(heading) > 1:
        return heading[: last.start()], unit
    return heading, ""


def other_reading(time: NDArray[np.float64]) -> tuple[str, str] | None:
    """What times with no unit may hold if not seconds, and the unit that would say so."""
    if _SERIAL_DATES[0] <= time[0] < _SERIAL_DATES[1] and len(time) > 1:
        in_doubt = (time[-1] - time[0]) / (len(time) - 1) < _SLOWEST_LOG
        return ("a spreadsheet's dates, in days", "d") if in_doubt else None
    for unit in "ms", "us", "ns":
        if _EPOCH_SECONDS[0] <= time[0] * SECONDS[unit] < _EPOCH_SECONDS[1]:
            return f"{unit} since 1970", unit
    return None


def may_be_milliseconds(time: NDArray[np.float64]) -> bool:
    """As whole numbers may, and rows that would be about a second apart or more."""
    if _EPOCH_SECONDS[0] <= time[0] < _EPOCH_SECONDS[1]:
        return spacing(time) > _SLOWEST_DATED
    return spacing(time) >= _FASTEST_IN_MS or (spacing(time) > 0 and not (time % 1).any())


def spacing(time: NDArray[np.float64]) -> float:
    return float(np.ptp(time)) / max(len(time) - 1, 1)
