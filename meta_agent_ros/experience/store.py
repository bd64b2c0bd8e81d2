"""Writes and finds experience records."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.experience.record import Record
from meta_agent_ros.store.database import Database

_MIGRATIONS = [
    (
        """CREATE TABLE experience (
            id TEXT PRIMARY KEY, created REAL NOT NULL, kind TEXT NOT NULL, outcome TEXT NOT NULL,
            robot TEXT NOT NULL, subject TEXT NOT NULL, task_id TEXT NOT NULL, body TEXT NOT NULL
        )""",
        "CREATE INDEX experience_by_subject ON experience (robot, subject, created)",
        "CREATE INDEX experience_by_time ON experience (created)",
        "CREATE TABLE experience_traces (id TEXT PRIMARY KEY REFERENCES experience, trace BLOB)",
    )
]


class ExperienceStore:
    def __init__(self, database: Database) -> None:
        database.migrate("experience", _MIGRATIONS)
        self.database = database

    def add(self, record: Record, trace: Mapping[str, Any] | None = None) -> Record:
        """The record and its trace (JSON values) are on disk when this returns."""
        keys = record.id, record.created, record.kind, record.outcome, record.robot, record.subject
        with self.database.transaction() as connection:
            connection.execute(
                "INSERT INTO experience VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (*keys, record.task_id, record.model_dump_json()),
            )
            if trace is not None:
                packed = zlib.compress(json.dumps(trace).encode())
                connection.execute(
                    "INSERT INTO experience_traces VALUES (?, ?)", (record.id, packed)
                )
        return record

    def get(self, id_prefix: str) -> Record:
        rows = self.database.query(
            "SELECT body FROM experience WHERE id >= ?1 AND id < ?1 || '~' LIMIT 2", (id_prefix,)
        )
        if len(rows) != 1:
            raise InputError(f"{'several' if rows else 'no'} records have an id like {id_prefix!r}")
        return Record.model_validate_json(rows[0][0])

    def trace(self, record_id: str) -> dict[str, Any] | None:
        rows = self.database.query("SELECT trace FROM experience_traces WHERE id = ?", (record_id,))
        return dict(json.loads(zlib.decompress(rows[0][0]))) if rows else None

    def recent(
        self,
        *,
        kind: str = "",
        outcome: str = "",
        robot: str = "",
        subject: str = "",
        task_id: str = "",
        limit: int | None = 50,
    ) -> list[Record]:
        """Newest first. An empty filter matches everything."""
        given = {"kind": kind, "outcome": outcome, "robot": robot, "subject": subject}
        filters = {name: value for name, value in (given | {"task_id": task_id}).items() if value}
        where = " AND ".join(["1", *(f"{name} = ?" for name in filters)])
        rows = self.database.query(
            f"SELECT body FROM experience WHERE {where} ORDER BY created DESC LIMIT ?",
            (*filters.values(), -1 if limit is None else limit),
        )
        return [Record.model_validate_json(row[0]) for row in rows]

    def search(self, text: str, *, robot: str = "", limit: int = 10) -> list[Record]:
        """The records that share most words with `text`."""
        words = set(text.lower().split())

        def shared(record: Record) -> int:
            body = f"{record.summary} {record.subject} {record.failure_reason} {record.tags}"
            return sum(word in body.lower() for word in words)

        found = [r for r in self.recent(robot=robot, limit=1000) if shared(r) or not words]
        return sorted(found, key=shared, reverse=True)[:limit]
