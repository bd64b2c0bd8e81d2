"""Reads columns from CSV files, as spreadsheets and PlotJuggler save them."""

import csv
import math
import re
from array import array
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.recordings.series import Series

MAX_BYTES = 2**30
HEADER_WITHIN = 50  # lines
TIME_NAMES = ("time", "__time", "t", "timestamp", "stamp", "seconds")
_SECONDS = {"": 1.0, "s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6}
_DAY = 86_400.0
_SECONDS |= {"ns": 1e-9, "min": 60.0, "h": 3600.0, "d": _DAY, "day": _DAY, "days": _DAY}
_SERIAL_DATES = 36_526, 58_441  # a spreadsheet's days, from 2000 to 2060
_LOGGER_PERIODS = 2, 5, 10, 15, 20, 30, 60, 120, 300  # seconds
_UNIT = re.compile(r"[(\[]([^()\[\]]*)[)\]]$")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+−]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")
_BLANK = ("", "na", "n/a", "#n/a", "null", "none", "-")


def read_columns(path: Path, names: Sequence[str], time: str = "") -> list[Series]:
    """A series for each named column, without its empty cells.

    Names match in any letter case, with or without a unit in brackets. The time column's unit
    is applied; without one it is in seconds, or holds ISO 8601 times. A spreadsheet's serial
    dates need the unit d.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than {MAX_BYTES // 2**20} MiB; export fewer columns")
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            return _read(path, file, names, time)
    except (OSError, csv.Error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error


def _read(path: Path, file: TextIO, names: Sequence[str], time: str) -> list[Series]:
    wanted = [(time,) if time else TIME_NAMES, *((name,) for name in names)]
    skip, separator, header, indices = _find_header(path, file, wanted)
    unit = _UNIT.search(header[indices[0]].strip())
    scale = _SECONDS.get(unit[1].strip().lower() if unit else "")
    if scale is None:
        raise InputError(
            f"{path}: line {skip}: {header[indices[0]]} is not in s, ms, us, ns, min, h or d"
        )
    file.seek(0)
    rows = csv.reader(islice(file, skip, None), delimiter=separator, skipinitialspace=True)
    numbers = array("d")
    marks: dict[str, int] = {}  # the first line with each decimal mark
    decimal = False  # some number shows that its mark does not part thousands
    for row in rows:
        line = skip + rows.line_num
        if row == header or (row and row[0].startswith("#") and row[0].lower() not in _BLANK):
            continue
        if any(cell.strip() for cell in row[len(header) :]):
            raise InputError(f"{path}: line {line}: {len(row)} cells under {len(header)} headings")
        for index in indices:
            cell = row[index].strip() if index < len(row) else ""
            try:
                numbers.append(_number(cell, scale if index == indices[0] else None))
            except ValueError:
                cause = f"{header[index].strip()} is {cell[:40]!r}, not a number"
                if _GROUPED.fullmatch(cell):
                    cause += "; save it with no thousands separator"
                elif index == indices[0]:
                    cause += " or an ISO 8601 time such as 2026-12-31 23:59:59.5"
                raise InputError(f"{path}: line {line}: {cause}") from None
            if "," in cell or "." in cell:
                marks.setdefault("," if "," in cell else ".", line)
                decimal = decimal or not _THOUSANDS.fullmatch(cell)
        if len(marks) > 1:
            raise InputError(
                f"{path}: line {marks[',']} has a comma in a number and line {marks['.']} a point;"
                " save it with one decimal mark and no thousands separator"
            )
    # Only where a semicolon parts the cells is a point used for thousands.
    if not decimal and (line := marks.get(",") or (marks.get(".", 0) if separator == ";" else 0)):
        raise InputError(
            f"{path}: line {line}: a number such as 1{min(marks)}234 could be about one or a"
            " thousand; save it with no thousands separator, or with four decimals"
        )
    series = list(_series(path, np.array(numbers).reshape(-1, len(indices)), names, scale))
    heading = header[indices[0]].strip()
    for time_column, _ in series if not unit and heading.lower() != "seconds" else ():
        if likely := _likely_unit(time_column):
            held = "a spreadsheet's dates, in days" if likely == "d" else f"{likely} since 1970"
            raise InputError(
                f"{path}: line {skip}: {heading} seems to hold {held} ({time_column[0]:.12g});"
                f" head it '{heading} ({likely})', or '{heading} (s)' for seconds"
            )
    return series


def _likely_unit(time: np.ndarray) -> str:
    """Of times that can hardly be seconds; otherwise empty."""
    if _SERIAL_DATES[0] <= time[0] < _SERIAL_DATES[1]:
        return "d" if _are_days(np.diff(np.unique(time))) else ""
    return next((u for u in ("ms", "us", "ns") if 1e9 <= time[0] * _SECONDS[u] < 3e9), "")


def _are_days(steps: np.ndarray) -> bool:
    """Ten to sixteen hours of uptime give the same values, so the steps must tell them apart."""
    if not len(steps):
        return False
    # As seconds, these would be rates above 50 kHz, or odd ones such as 1,440 Hz for a minute.
    periodic = np.isclose(np.median(steps) * _DAY, _LOGGER_PERIODS, rtol=0.002, atol=0.01)
    return bool(np.quantile(steps, 0.9) < 2e-5 or periodic.any())


def _series(path: Path, table: np.ndarray, names: Sequence[str], scale: float) -> Iterator[Series]:
    for name, column in zip(names, table.T[1:], strict=True):
        known = np.isfinite(column) & np.isfinite(table[:, 0])
        if not known.any():
            raise InputError(f"{path}: no row has both a time and a value for {name}")
        yield Series(table[known, 0] * scale, column[known])


def _number(cell: str, time_scale: float | None) -> float:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        if cell.lower() in _BLANK:
            return math.nan
        if time_scale is None:
            raise
    moment = datetime.fromisoformat(cell)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() / time_scale


def _find_header(
    path: Path, file: TextIO, wanted: Sequence[Sequence[str]]
) -> tuple[int, str, list[str], list[int]]:
    """The line and separator that show the wanted columns, its cells, and where they are."""
    closest: tuple[int, list[str], list[list[int]]] = (0, [], [[] for _ in wanted])
    for line, text in enumerate(islice(file, HEADER_WITHIN), 1):
        if "\0" in text:
            raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8")
        for separator in ",;\t|":
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
            found = [_matches(cells, names) for names in wanted]
            if all(found):
                for names, places in zip(wanted, found, strict=True):
                    if len(places) > 1:
                        raise InputError(f"{path}: line {line}: two columns are named {names[0]}")
                return line, separator, cells, [places[0] for places in found]
            if (sum(map(bool, found)), len(cells)) > (sum(map(bool, closest[2])), len(closest[1])):
                closest = line, cells, found
    line, cells, found = closest
    if not cells:
        raise InputError(f"{path}: the file is empty")
    missing = " or ".join(n[0] for n, places in zip(wanted, found, strict=True) if not places)
    shown = ", ".join(cell.strip()[:80] for cell in cells[:40])
    raise InputError(f"{path}: no column named {missing}; line {line} has {shown}")


def _matches(cells: Sequence[str], names: Sequence[str]) -> list[int]:
    exact = [cell.strip("# \t\xa0") for cell in cells]
    folded = [cell.casefold() for cell in exact]
    bare = [_UNIT.sub("", cell).rstrip() for cell in folded]
    for name in names:
        for headings, key in (exact, name), (folded, name.casefold()), (bare, name.casefold()):
            if key in headings:
                return [index for index, heading in enumerate(headings) if heading == key]
    return []
