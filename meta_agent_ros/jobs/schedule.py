"""Prompts that are to run at set times."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from datetime import datetime
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.redaction import redact
from meta_agent_ros.store.database import Database

MAX_ENTRIES = 50
_MIGRATIONS = [
    (
        """CREATE TABLE schedule (
            id TEXT PRIMARY KEY, cron TEXT NOT NULL, prompt TEXT NOT NULL, workspace TEXT NOT NULL,
            once INTEGER NOT NULL, due REAL NOT NULL, config TEXT NOT NULL
        )""",
    )
]


@dataclass(frozen=True)
class Entry:
    id: str
    cron: str
    prompt: str
    workspace: str
    once: bool
    due: float
    config: Mapping[str, Any]  # the task settings of whoever made it

    def overview(self) -> dict[str, Any]:
        due = f"{datetime.fromtimestamp(self.due):%Y-%m-%d %H:%M}"
        return {"id": self.id, "cron": self.cron, "next": due, "prompt": self.prompt}


class Schedule:
    def __init__(self, database: Database) -> None:
        database.migrate("schedule", _MIGRATIONS)
        self._database = database

    def add(
        self,
        cron: str,
        prompt: str,
        workspace: str,
        config: Mapping[str, Any],
        now: float,
        once: bool = False,
    ) -> Entry:
        due = _next_time(cron, now)
        entry = Entry(
            f"c_{secrets.token_hex(4)}", cron, redact(prompt), workspace, once, due, config
        )
        with self._database.transaction() as connection:
            if len(self.entries()) >= MAX_ENTRIES:
                raise InputError(f"{MAX_ENTRIES} prompts are scheduled: delete one first")
            row = (*astuple(entry)[:-1], json.dumps(config))
            connection.execute("INSERT INTO schedule VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        return entry

    def entries(self, workspace: str = "") -> list[Entry]:
        sql = "SELECT * FROM schedule WHERE ? IN ('', workspace) ORDER BY due"
        return [
            Entry(name, cron, prompt, folder, bool(once), due, json.loads(config))
            for name, cron, prompt, folder, once, due, config in self._database.query(
                sql, [workspace]
            )
        ]

    def delete(self, entry_id: str, workspace: str = "") -> None:
        if entry_id not in (entry.id for entry in self.entries(workspace)):
            raise InputError(f"nothing is scheduled as {entry_id[:40]!r}")
        self._database.query("DELETE FROM schedule WHERE id = ?", (entry_id,))

    def take_due(self, now: float) -> Entry | None:
        """Moves the entry on before it runs, so that no crash or second runner repeats it."""
        with self._database.transaction() as connection:
            entry = next((entry for entry in self.entries() if entry.due <= now), None)
            if entry and entry.once:
                self.delete(entry.id)
            elif entry:
                due = _next_time(entry.cron, now)
                connection.execute("UPDATE schedule SET due = ? WHERE id = ?", (due, entry.id))
        return entry


def _next_time(cron: str, after: float) -> float:
    from croniter import croniter

    if len(cron.split()) != 5:
        raise InputError("cron: expected five fields: minute, hour, day, month and weekday")
    try:
        times = croniter(cron, datetime.fromtimestamp(after)).all_next(datetime)
        # When the clocks have gone back, a later time of day may already have passed.
        return next(due for due in map(datetime.timestamp, times) if due > after)
    except ValueError as error:
        raise InputError(f"cron: {error}") from None
