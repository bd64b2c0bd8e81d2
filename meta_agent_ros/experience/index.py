"""An inverted index: for each feature, the entries that have it, as arrays inside the store.

SQLite's own full-text search ranks row by row, which takes seconds when most of a million records
match. Whole arrays let numpy score every record, exactly. Each write adds a small segment, and
small segments are joined, so a feature is always about a hundred rows at most.
"""

import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from meta_agent_ros.store.database import Database

SCHEMA = (
    "CREATE TABLE experience_segments (start INTEGER PRIMARY KEY, size INTEGER NOT NULL)",
    """CREATE TABLE experience_postings (
        start INTEGER NOT NULL, feature TEXT NOT NULL, entries BLOB NOT NULL, numbers BLOB NOT NULL,
        UNIQUE (start, feature)
    )""",
)
SUPERSEDED = "superseded"
_SEGMENT_SIZES = 32, 1024, 32768

Features = Mapping[str, float | None]
"""A feature may come with a number, such as a gain."""


class Postings(NamedTuple):
    entries: np.ndarray
    numbers: np.ndarray


def append(
    connection: sqlite3.Connection, batch: Sequence[Features], superseded: Iterable[int]
) -> int:
    """Returns the first new entry's number. Entries never change; a later one supersedes them."""
    segments = connection.execute("SELECT * FROM experience_segments ORDER BY start").fetchall()
    sizes, first = [size for _, size in segments], sum(segments[-1]) if segments else 0
    lists: dict[str, tuple[array[int], array[float]]] = defaultdict(_empty)
    lists[SUPERSEDED][0].extend(superseded)
    for entry, features in enumerate(batch, first):
        for feature, number in features.items():
            lists[feature][0].append(entry)
            if number is not None:
                lists[feature][1].append(number)
    start = first - _absorbed(sizes, len(batch))
    joined: dict[str, tuple[array[int], array[float]]] = defaultdict(_empty)
    older = "SELECT feature, entries, numbers FROM experience_postings WHERE start >= ?"
    for feature, entries, numbers in connection.execute(f"{older} ORDER BY start", (start,)):
        joined[feature][0].frombytes(entries)
        joined[feature][1].frombytes(numbers)
    for feature, (entries, numbers) in lists.items():
        joined[feature][0].extend(entries)
        joined[feature][1].extend(numbers)
    for table in "experience_postings", "experience_segments":
        connection.execute(f"DELETE FROM {table} WHERE start >= ?", (start,))
    size = first + len(batch) - start
    connection.execute("INSERT INTO experience_segments VALUES (?, ?)", (start, size))
    connection.executemany(
        "INSERT INTO experience_postings VALUES (?, ?, ?, ?)",
        ((start, feature, *joined[feature]) for feature in sorted(joined)),
    )
    return first


def read(database: Database, feature: str) -> Postings:
    """In the order of their entries. Call it within one snapshot for all of a query."""
    rows = database.query(
        """SELECT entries, numbers FROM experience_segments CROSS JOIN experience_postings
        USING (start) WHERE feature = ? ORDER BY experience_segments.start""",
        (feature,),
    )
    entries = np.frombuffer(b"".join(row[0] for row in rows), np.uint32)
    return Postings(entries.astype(np.intp), np.frombuffer(b"".join(row[1] for row in rows)))


def _absorbed(sizes: list[int], new: int) -> int:
    """How many of the latest entries to join with `new` ones."""
    total = new
    for full in _SEGMENT_SIZES:
        kept = max((at + 1 for at, size in enumerate(sizes) if size >= full), default=0)
        if total + sum(sizes[kept:]) >= full:
            total, sizes = total + sum(sizes[kept:]), sizes[:kept]
    return total - new


def _empty() -> "tuple[array[int], array[float]]":
    return array("I"), array("d")
