"""Reads columns from tables, as spreadsheets, PlotJuggler and scripts save them."""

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
from meta_agent_ros.recordings.clock import (
    SECONDS,
    UNITS,
    may_be_milliseconds,
    other_reading,
    spacing,
    split_unit,
)
from meta_agent_ros.recordings.formats import open_table
from meta_agent_ros.recordings.header import COMMENT_MARKS, TIME_NAMES, Header, find_header
from meta_agent_ros.recordings.series import Series

MAX_BYTES = 2**30
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+−]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")
_REMARK = re.compile(r'\s+# [^"]*$')  # after a row's values
_BLANK = ("", "na", "n/a", "#n/a", "null", "none", "-")


def read_columns(
    path: Path,
    names: Sequence[str],
    time: str = "",
    *,
    time_unit: str = "",
    sample_time: float | None = None,
) -> list[Series]:
    """A series for each column, without its empty cells.

    Names match in any letter case, with or without a unit in brackets, or count columns from 1.
    The time is in `time_unit`, or else in the unit that its heading gives, or else in seconds if
    it can be nothing else. It may also hold ISO 8601 times.
    With a `sample_time`, the rows are that far apart.
    """
    wanted = [(name,) for name in names]
    timed = [] if sample_time else [(time,) if time else TIME_NAMES]
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than {MAX_BYTES // 2**20} MiB; export fewer columns")
        with open_table(path) as file:
            header = find_header(path, file, [*timed, *wanted])
            heading = header.cells[header.places[0]].strip()
            place = f"{path}: line {max(header.lines, 1)}: {heading}"
            unit = "s" if sample_time else time_unit.lower() or split_unit(heading)[1]
            if (scale := SECONDS.get(unit or "s")) is None:
                raise InputError(f"{place} is not in {UNITS}, but in {unit}")
            file.seek(0)
            table = _read(path, file, header, None if sample_time else scale)
    except (OSError, csv.Error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error
    if sample_time:
        filled = table[np.isfinite(table).any(axis=1)]
        return list(_series(path, np.arange(len(filled)) * sample_time, filled, names))
    table[:, 0] *= scale
    series = list(_series(path, table[:, 0], table[:, 1:], names))
    if not unit:
        _check_seconds(place, heading, series[0].time)
    return series


def _check_seconds(place: str, heading: str, time: np.ndarray) -> None:
    if other := other_reading(time):
        held, unit = other
        raise InputError(
            f"{place} seems to hold {held} ({time[0]:.12g}); head it '{heading} ({unit})', or"
            f" '{heading} (s)' for seconds, or give --time-unit to a command that has it"
        )
    if may_be_milliseconds(time):
        raise InputError(
            f"{place} has no unit, and its rows are {spacing(time):.3g} apart, which may be seconds"
            f" or milliseconds; head it '{heading} (s)' or '{heading} (ms)', or give"
            " --time-unit to a command that has it"
        )


def _read(path: Path, file: TextIO, found: Header, scale: float | None) -> np.ndarray:
    """The wanted columns. With a `scale`, the first is a time in that many seconds."""
    skip, separator, header, indices = found
    lines = (_REMARK.sub("", x) if "#" in x else x for x in islice(file, skip, None))
    lines_or_stripped = map(str.strip, lines) if separator == " " else lines
    rows = csv.reader(lines_or_stripped, delimiter=separator, skipinitialspace=True)
    numbers = array("d")
    marks: dict[str, int] = {}  # the first line with each decimal mark
    decimal = False  # some number shows that its mark does not part thousands
    for row in rows:
        line = skip + rows.line_num
        if row == header or (
            row and row[0].lstrip().startswith(COMMENT_MARKS) and row[0].lower() not in _BLANK
        ):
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
                elif scale and index == indices[0]:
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
    return np.frombuffer(numbers).reshape(-1, len(indices))


def _series(
    path: Path, time: np.ndarray, table: np.ndarray, names: Sequence[str]
) -> Iterator[Series]:
    for name, column in zip(names, table.T, strict=True):
        known = np.isfinite(column) & np.isfinite(time)
        if not known.any():
            raise InputError(f"{path}: no row has both a time and a value for {name}")
        # A long log with no holes is not copied.
        yield Series(time, column) if known.all() else Series(time[known], column[known])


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
