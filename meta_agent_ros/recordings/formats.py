"""Opens a table as CSV text, whether it was saved so, as JSON or Parquet, or by MATLAB or Excel."""

import csv
import json
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from meta_agent_ros.errors import InputError, MetaAgentError, import_extra

Columns = Mapping[str, Any]
Rows = Iterator[Sequence[Any]]
_NUMBER = re.compile(r"[-+]?\d[\d.,e+-]*")


def open_table(path: Path) -> TextIO:
    readers = {".json": _json, ".mat": _mat, ".xlsx": _xlsx, ".parquet": _parquet}
    if not (reader := readers.get(suffix := path.suffix.lower())):
        return path.open(encoding="utf-8-sig", errors="replace", newline="")
    text = tempfile.TemporaryFile("w+", encoding="utf-8", newline="")  # noqa: SIM115
    try:
        csv.writer(text).writerows(reader(path))
    except Exception as error:  # no library has one type for a bad file
        text.close()
        if isinstance(error, MetaAgentError):
            raise
        advice = ". In MATLAB, save it with -v7" * (suffix == ".mat")
        raise InputError(f"{path}: not readable as {suffix}: {error}{advice}") from None
    text.seek(0)
    return text


def _xlsx(path: Path) -> Rows:
    """The sheet that was open when it was saved. If that has no numbers, the first that has."""
    with path.open("rb") as file:
        book = import_extra("openpyxl", "tables").load_workbook(file, True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some writers state them wrongly
        yield from next(filter(_has_numbers, [book.active, *book.worksheets]), book.active).values


def _has_numbers(sheet: Any) -> bool:
    return any(_NUMBER.fullmatch(str(cell)) for row in sheet.values for cell in row)


def _parquet(path: Path) -> Rows:
    is_duration = import_extra("pyarrow", "tables").types.is_duration
    with import_extra("pyarrow.parquet", "tables").ParquetFile(path) as file:
        yield [field.name + " (s)" * is_duration(field.type) for field in file.schema_arrow]
        for batch in file.iter_batches():
            yield from zip(*map(_values, batch.columns), strict=True)


def _values(column: Any) -> Any:
    """pandas saves times in nanoseconds, which Python's own types cannot hold."""
    arrow = import_extra("pyarrow", "tables")
    if arrow.types.is_duration(column.type):
        return column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    if arrow.types.is_timestamp(column.type):
        column = column.cast(arrow.timestamp("us"), safe=False)
    return (column.cast("int8") if arrow.types.is_boolean(column.type) else column).to_pylist()


def _rows(path: Path, columns: Columns) -> Rows:
    if not columns:
        raise InputError(f"{path}: it holds no list of numbers")
    yield list(columns)
    yield from zip_longest(*columns.values())


def _json(path: Path) -> Rows:
    """From a list for each name, or from rows with named values, which may stand under one key."""
    try:
        data = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON: {error}") from None
    if isinstance(data, dict):
        lists = {name: values for name, values in data.items() if isinstance(values, list)}
        nested = [each for each in lists.values() if each and isinstance(each[0], dict)]
        if len(nested) != 1:
            return _rows(path, lists)
        (data,) = nested
    if not (isinstance(data, list) and all(isinstance(row, dict) for row in data)):
        raise InputError(f'{path}: expected rows like [{{"time": 0, ...}}] or {{"time": [0, ...]}}')
    names = dict.fromkeys(name for row in data for name in row)
    return _rows(path, {name: [row.get(name) for row in data] for name in names})


def _mat(path: Path) -> Rows:
    """Each vector by its name; a struct's as `name.field`, and a matrix's columns as `name[1]`."""
    from scipy.io import loadmat

    return _rows(path, _vectors(loadmat(path, simplify_cells=True), ""))


def _vectors(value: Any, name: str) -> Columns:
    if isinstance(value, dict):
        parts = (_vectors(item, f"{name}.{key}".lstrip(".")) for key, item in value.items())
        return {key: column for part in parts for key, column in part.items()}
    if not (isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and value.ndim in (1, 2)):
        return {}
    if value.ndim == 1:
        return {name: value}
    columns = value.T if len(value) >= len(value.T) else value
    return {f"{name}[{number}]": column for number, column in enumerate(columns, 1)}
