"""Writes and finds experience records."""

import json
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from meta_agent_ros.documents import Document
from meta_agent_ros.errors import InputError
from meta_agent_ros.experience import index
from meta_agent_ros.experience.merging import edit_times, merged
from meta_agent_ros.experience.query import Hit, Query, Weights
from meta_agent_ros.experience.ranking import features_of, rank
from meta_agent_ros.experience.record import REVISABLE, Record
from meta_agent_ros.redaction import redact_data
from meta_agent_ros.store.database import Database

Trace = Mapping[str, Any]

_COLUMNS = "id", "created", "kind", "outcome", "status", "robot", "subject", "task_id"
_MIGRATIONS = [
    (
        """CREATE TABLE experience (
            entry INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, created REAL NOT NULL,
            kind TEXT NOT NULL, outcome TEXT NOT NULL, status TEXT NOT NULL, robot TEXT NOT NULL,
            subject TEXT NOT NULL, task_id TEXT NOT NULL, body TEXT NOT NULL
        )""",
        "CREATE INDEX experience_by_subject ON experience (subject, robot, created)",
        "CREATE INDEX experience_by_time ON experience (created)",
        "CREATE TABLE experience_traces (id TEXT PRIMARY KEY, trace BLOB NOT NULL)",
        "CREATE TABLE experience_revisions (id TEXT NOT NULL, body TEXT NOT NULL)",
        *index.SCHEMA,
    ),
    ("CREATE TABLE experience_received (id TEXT PRIMARY KEY) WITHOUT ROWID",),
]


class ExperienceStore:
    def __init__(self, database: Database) -> None:
        database.migrate("experience", _MIGRATIONS)
        self.database = database
        self._columns = index.Columns(database)

    def add(self, record: Record, trace: Trace | None = None) -> Record:
        """The record and its trace (JSON values) are on disk when this returns."""
        if not self.merge([(record, trace)]):
            raise InputError(f"a record with the id {record.id} exists already")
        return record.redacted()

    def merge(self, batch: Sequence[tuple[Record, Trace | None]], received: bool = False) -> int:
        """Store what is new, or has a later edit than ours, and return how many records changed.

        `received` is for records that were made elsewhere.
        """
        latest: dict[str, tuple[Record, Trace | None]] = {}
        for given, trace in batch:
            record = given.redacted()
            first_seen = latest.get(record.id, (record,))[0]
            latest[record.id] = merged(first_seen, record), redact_data(trace)
        with self.database.transaction() as connection:
            superseded, new = [], set(latest)
            for entry, body in connection.execute(
                "SELECT entry, body FROM experience WHERE id IN (SELECT value FROM json_each(?))",
                (json.dumps(list(latest)),),
            ).fetchall():
                old = Record.model_validate_json(body)
                new.remove(old.id)
                record, trace = latest[old.id]
                latest[old.id] = merged(old, record), trace
                if latest[old.id][0] is old:
                    del latest[old.id]
                    continue
                superseded.append(entry)
                connection.execute("INSERT INTO experience_revisions VALUES (?, ?)", (old.id, body))
            if not latest:
                return 0
            if received:
                sql = "INSERT INTO experience_received VALUES (?)"
                connection.executemany(sql, ((name,) for name in new))
            first = index.append(
                connection, [features_of(r) for r, _ in latest.values()], superseded
            )
            for entry, (record, trace) in enumerate(latest.values(), first):
                row = entry, *(getattr(record, name) for name in _COLUMNS), record.model_dump_json()
                connection.execute(f"REPLACE INTO experience VALUES (?{', ?' * 9})", row)
                if trace is not None:
                    packed = record.id, zlib.compress(json.dumps(trace).encode())
                    connection.execute("REPLACE INTO experience_traces VALUES (?, ?)", packed)
        return len(latest)

    def revise(self, id_prefix: str, **changes: Any) -> Record:
        """A person's edit, approval or retirement. The earlier version is kept."""
        if not changes:
            raise InputError(f"say what to change, of {', '.join(REVISABLE)}")
        if fixed := changes.keys() - set(REVISABLE):
            raise InputError(f"{min(fixed)} cannot be changed; only {', '.join(REVISABLE)} can")
        with self.database.transaction():
            old = self.get(id_prefix)
            now = max(time.time(), old.revised + 1e-3)
            stamp = {"revised": now, "edited": edit_times(old) | dict.fromkeys(changes, now)}
            record = Document(old.id, old.model_dump() | changes | stamp).validate(Record)
            return self.add(record)

    def get(self, id_prefix: str) -> Record:
        if not id_prefix:
            raise InputError("the record's id is empty")
        rows = self.database.query(
            "SELECT id, body FROM experience WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id LIMIT 2",
            (id_prefix,),
        )
        if len(rows) != 1 and not (rows and rows[0][0] == id_prefix):
            raise InputError(f"{'several' if rows else 'no'} records have an id like {id_prefix!r}")
        return Record.model_validate_json(rows[0][1])

    def trace(self, record_id: str) -> dict[str, Any] | None:
        rows = self.database.query("SELECT trace FROM experience_traces WHERE id = ?", (record_id,))
        return dict(json.loads(zlib.decompress(rows[0][0]))) if rows else None

    def prune_traces(self, before: float, dry_run: bool = False) -> tuple[int, int]:
        """Of the records made before then, which stay. Returns how many, and their bytes."""
        old = "FROM experience_traces WHERE id IN (SELECT id FROM experience WHERE created < ?)"
        with self.database.transaction() as connection:
            sql = f"SELECT count(*), total(length(trace)) {old}"
            count, size = connection.execute(sql, (before,)).fetchone()
            if not dry_run:
                connection.execute(f"DELETE {old}", (before,))
        return count, int(size)

    def revisions(self, record_id: str) -> list[Record]:
        """Earlier versions, oldest first."""
        sql = "SELECT body FROM experience_revisions WHERE id = ? ORDER BY rowid"
        found = (Record.model_validate_json(r[0]) for r in self.database.query(sql, (record_id,)))
        return sorted(found, key=lambda version: version.revised)

    def keep_earlier(self, version: Record) -> None:
        """A version that lost to a later one, such as a teammate's edit of the same record."""
        with self.database.transaction() as connection:
            known = (self.get(version.id), *self.revisions(version.id))
            body = version.redacted().model_dump_json()
            if all(each.redacted().model_dump_json() != body for each in known):
                connection.execute(
                    "INSERT INTO experience_revisions VALUES (?, ?)", (version.id, body)
                )

    def recent(
        self,
        *,
        kind: str = "",
        outcome: str = "",
        robot: str = "",
        subject: str = "",
        task_id: str = "",
        status: str = "active",
        limit: int | None = 50,
        made_here: bool = False,
    ) -> list[Record]:
        """Newest first. An empty filter matches everything."""
        given = {"kind": kind, "outcome": outcome, "robot": robot, "subject": subject}
        given |= {"task_id": task_id, "status": status}
        filters = {name: value for name, value in given.items() if value}
        where = " AND ".join(["1", *(f"{name} = ?" for name in filters)])
        where += " AND id NOT IN experience_received" if made_here else ""
        rows = self.database.query(
            f"SELECT body FROM experience WHERE {where} ORDER BY created DESC LIMIT ?",
            (*filters.values(), -1 if limit is None else limit),
        )
        return [Record.model_validate_json(row[0]) for row in rows]

    def everything(self) -> Iterator[Record]:
        """As of the moment at which it starts, whatever others write meanwhile."""
        with self.database.snapshot() as connection:
            for (body,) in connection.execute("SELECT body FROM experience ORDER BY entry"):
                yield Record.model_validate_json(body)

    def retrieve(
        self, query: Query, weights: Weights | None = None, now: float | None = None
    ) -> list[Hit]:
        """The best first, each with the parts of its score."""
        hits = []
        with self.database.snapshot():
            # What has been written but not committed may yet be undone, so it must not be kept.
            columns = index.Columns(self.database) if self.database.writing else self._columns
            columns.refresh()
            moment = time.time() if now is None else now
            for entry, parts, warning in rank(columns, query, weights or Weights(), moment):
                rows = self.database.query("SELECT body FROM experience WHERE entry = ?", (entry,))
                record = Record.model_validate_json(rows[0][0])
                hashes = {query.profile_hash, record.profile_hash} - {""}
                hits.append(Hit(record, parts, len(hashes) > 1, warning))
        return hits
