"""An inverted index: for each feature, the entries that have it, as arrays inside the store.

SQLite's own full-text search ranks row by row, which takes seconds when most of a million records
match. Whole arrays let numpy score every record, exactly. Each write adds a small segment, and
small segments are joined, so a feature is always about a hundred rows at most.
"""

import sqlite3
from array import array
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Mapping, Sequence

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
_MAX_KEPT, _MAX_KEPT_BYTES = 2000, 64 * 2**20

Features = Mapping[str, float | None]
"""A feature may come with a number, such as a gain."""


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


class Columns:
    """Reads a feature as one value per entry. Entries never change, so what was read is kept."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._kept: OrderedDict[str, tuple[int, np.ndarray]] = OrderedDict()
        self._bytes = 0
        self.count = 0

    def refresh(self) -> None:
        """Call it first, within the one snapshot that all of a query's reads are made in."""
        self.count = (
            self._database.query("SELECT max(start + size) FROM experience_segments")[0][0] or 0
        )

    def flags(self, feature: str) -> np.ndarray:
        known, packed = self._kept.get(feature, (0, np.zeros(1, np.uint8)))
        column = np.unpackbits(packed, count=self.count).view(bool)
        if known < self.count:
            column[self._postings(feature, known)[0]] = True
            packed = np.packbits(column)
        self._keep(feature, packed)
        return column

    def numbers(self, feature: str) -> np.ndarray:
        """NaN where an entry lacks the feature."""
        known, column = self._kept.get(feature, (0, np.zeros(0)))
        if known < self.count:
            column = np.append(column, np.full(self.count - known, np.nan))
            entries, numbers = self._postings(feature, known)
            column[entries] = numbers
        self._keep(feature, column)
        return column

    def _postings(self, feature: str, since: int) -> tuple[np.ndarray, np.ndarray]:
        rows = self._database.query(
            """SELECT entries, numbers FROM experience_segments CROSS JOIN experience_postings
            USING (start) WHERE feature = ? AND experience_segments.start + size > ?""",
            (feature, since),
        )
        entries, numbers = (b"".join(row[column] for row in rows) for column in (0, 1))
        return np.frombuffer(entries, np.uint32), np.frombuffer(numbers)

    def _keep(self, feature: str, column: np.ndarray) -> None:
        if feature in self._kept:
            self._bytes -= self._kept.pop(feature)[1].nbytes
        self._kept[feature] = self.count, column
        self._bytes += column.nbytes
        while len(self._kept) > _MAX_KEPT or self._bytes > _MAX_KEPT_BYTES:
            self._bytes -= self._kept.popitem(last=False)[1][1].nbytes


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
