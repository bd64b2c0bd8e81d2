"""Opens a table as CSV text, whether it was saved so, as JSON or by MATLAB."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from meta_agent_ros.errors import InputError

Columns = Mapping[str, Sequence[Any]]


def open_table(path: Path) -> TextIO:
    reader = {".json": _json_columns, ".mat": _mat_columns}.get(path.suffix.lower())
    if reader is None:
        return path.open(encoding="utf-8-sig", errors="replace", newline="")
    if not (columns := reader(path)):
        raise InputError(f"{path}: it holds no list of numbers")
    text = io.StringIO()
    csv.writer(text).writerows([list(columns), *zip_longest(*columns.values())])
    text.seek(0)
    return text


def _json_columns(path: Path) -> Columns:
    """From a list of rows, each with named values, or from a list for each name."""
    try:
        data = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON: {error}") from None
    if isinstance(data, dict):
        return {name: values for name, values in data.items() if isinstance(values, list)}
    if not (isinstance(data, list) and all(isinstance(row, dict) for row in data)):
        raise InputError(f'{path}: expected rows like [{{"time": 0, ...}}] or {{"time": [0, ...]}}')
    names = dict.fromkeys(name for row in data for name in row)
    return {name: [row.get(name) for row in data] for name in names}


def _mat_columns(path: Path) -> Columns:
    """Each vector by its name; a struct's as `name.field`, and a matrix's columns as `name[1]`."""
    from scipy.io import loadmat

    try:
        variables = loadmat(path, simplify_cells=True)
    except Exception as error:  # scipy has no one type for a bad file
        raise InputError(f"{path}: {error}. In MATLAB, save it with -v7") from None
    return _vectors(variables, "")


def _vectors(value: Any, name: str) -> Columns:
    if isinstance(value, dict):
        parts = (_vectors(item, f"{name}.{key}".lstrip(".")) for key, item in value.items())
        return {key: column for part in parts for key, column in part.items()}
    if not (isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and value.ndim in (1, 2)):
        return {}
    if value.ndim == 1:
        return {name: value.tolist()}
    columns = value.T if len(value) >= len(value.T) else value
    return {f"{name}[{number}]": column.tolist() for number, column in enumerate(columns, 1)}
