"""Stores each task as the events that it consists of, so that it can be resumed from them."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from meta_agent_ros.agent.result import ModelCallRecord
from meta_agent_ros.errors import InputError
from meta_agent_ros.events import Event
from meta_agent_ros.store.database import Database

_MIGRATIONS = [
    (
        """CREATE TABLE task_events (
            number INTEGER PRIMARY KEY, session_id TEXT NOT NULL, task_id TEXT NOT NULL,
            time REAL NOT NULL, kind TEXT NOT NULL, message TEXT NOT NULL, data TEXT NOT NULL
        )""",
        "CREATE INDEX task_events_by_session ON task_events (session_id)",
        "CREATE INDEX task_starts ON task_events (task_id) WHERE kind = 'task_started'",
    )
]


SUB_SESSION = "sub:"
_GLANCE = 0.1  # seconds; `is_busy` holds a free lock for a moment


def sub_session(parent_task: str, name: str = "") -> str:
    return f"{SUB_SESSION}{parent_task}:{name}"


class Journal:
    def __init__(self, database: Database) -> None:
        database.migrate("agent", _MIGRATIONS)
        self._database = self.unsynced = database

    def append(self, session_id: str, events: Sequence[Event]) -> None:
        """All of them, or none, outlast this process.

        Waiting for the disk would cost more than the rest of a turn. So only where a power cut
        could repeat an action or lose a result do they, and all before them, outlast that too.
        """
        database = self._database if any(map(_must_sync, events)) else self.unsynced
        rows = [
            (session_id, e.task_id, e.time, e.kind, e.message, json.dumps(e.data)) for e in events
        ]
        with database.transaction() as connection:
            connection.executemany("INSERT INTO task_events VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)

    def events(self, session_id: str, task_id: str = "") -> list[Event]:
        rows = self._database.query(
            "SELECT kind, message, data, task_id, time FROM task_events"
            " WHERE session_id = ?1 AND ?2 IN ('', task_id) ORDER BY number",
            (session_id, task_id),
        )
        return [Event(row[0], row[1], json.loads(row[2]), row[3], row[4]) for row in rows]

    def calls_of_sub_agents(self, task_id: str) -> list[ModelCallRecord]:
        rows = self._database.query(
            "SELECT data FROM task_events"
            " WHERE session_id > ?1 AND session_id < ?1 || '~' AND kind = 'model_call'",
            (sub_session(task_id),),
        )
        return [ModelCallRecord.model_validate_json(row[0]) for row in rows]

    def session_of(self, task_id: str) -> str:
        rows = self._database.query(
            "SELECT session_id FROM task_events WHERE kind = 'task_started' AND task_id = ?",
            (task_id,),
        )
        if not rows:
            raise InputError(f"{self._database.path} has no task {task_id!r}")
        return str(rows[0][0])

    def request_of(self, task_id: str) -> dict[str, Any] | None:
        rows = self._database.query(
            "SELECT data FROM task_events WHERE kind = 'task_started' AND task_id = ?", (task_id,)
        )
        return dict(json.loads(rows[0][0])) if rows else None

    def admitting(self) -> BaseFileLock:
        """Held from looking for a caller's id until its task is on record."""
        return FileLock(self._database.data_dir / "sessions" / "admitting.lock")

    def is_busy(self, session_id: str) -> bool:
        try:
            with self._lock(session_id).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def latest(self) -> tuple[str, str]:
        """The session and the task that were last active."""
        rows = self._database.query(
            "SELECT session_id, task_id FROM task_events WHERE session_id NOT GLOB ?"
            " ORDER BY number DESC LIMIT 1",
            (f"{SUB_SESSION}*",),
        )
        if not rows:
            raise InputError(f"{self._database.path} has no tasks yet")
        return rows[0][0], rows[0][1]

    @contextmanager
    def exclusive(self, session_id: str) -> Iterator[None]:
        """One task at a time in a session, across processes. A killed process lets go."""
        lock = self._lock(session_id)
        try:
            lock.acquire(timeout=_GLANCE)
        except Timeout:
            raise InputError(f"session {session_id} has a task that is still running") from None
        try:
            with Database(self._database.data_dir) as self.unsynced:
                self.unsynced.query("PRAGMA synchronous = NORMAL")
                yield
        finally:
            self.unsynced = self._database
            lock.release()

    def _lock(self, session_id: str) -> BaseFileLock:
        name = hashlib.sha256(session_id.encode()).hexdigest()[:16]
        return FileLock(self._database.data_dir / "sessions" / f"{name}.lock", thread_local=False)


def _must_sync(event: Event) -> bool:
    if event.kind == "tool_started":
        return not event.data["idempotent"]
    return event.kind in ("task_finished", "config_changed")
