"""Campaigns and their finished points, in the store."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from meta_agent_ros.campaign.study import Result
from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.store.database import Database

Status = Literal["running", "waiting", "finished", "cancelled", "failed", "interrupted"]

_MIGRATIONS = [
    (
        """CREATE TABLE campaigns (
            id TEXT PRIMARY KEY, created REAL NOT NULL, cancel INTEGER NOT NULL,
            study TEXT NOT NULL, state TEXT NOT NULL
        )""",
        """CREATE TABLE campaign_points (
            campaign TEXT NOT NULL REFERENCES campaigns, stage TEXT NOT NULL,
            number INTEGER NOT NULL, key TEXT NOT NULL, failed INTEGER NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (campaign, stage, number)
        )""",
        "CREATE INDEX campaign_points_by_key ON campaign_points (key)",
    )
]


class Progress(BaseModel):
    stage: str = ""
    done: int = 0  # the failed ones included
    failed: int = 0
    total: int = 0
    seconds_left: float | None = None


class State(BaseModel):
    id: str = Field(default_factory=lambda: uuid.uuid4().hex[:12])
    created: float = Field(default_factory=time.time)
    name: str
    source: str
    folder: Path  # to which the study's paths are relative
    fresh: bool = False  # take no result from another campaign
    status: Status = "interrupted"
    success: bool = False
    message: str = ""
    progress: Progress = Progress()
    approved: list[str] = []  # stages
    fingerprints: dict[str, str] = {}  # of each stage's evaluator, as it began
    conclusion: dict[str, Any] = {}
    report_path: str = ""
    csv_path: str = ""
    provenance: str = ""  # of those two files

    def summary(self) -> dict[str, Any]:
        return self.conclusion | self.model_dump(
            mode="json", exclude={"conclusion", "folder", "fingerprints"}
        )


class Records:
    def __init__(self, database: Database) -> None:
        database.migrate("campaigns", _MIGRATIONS)
        self.database = database

    def create(self, state: State, study: Any) -> None:
        row = state.id, state.created, json.dumps(study), state.model_dump_json()
        self._write("INSERT INTO campaigns VALUES (?, ?, 0, ?, ?)", row)

    def save(self, state: State) -> None:
        self._write(
            "UPDATE campaigns SET state = ? WHERE id = ?", (state.model_dump_json(), state.id)
        )

    def find(self, prefix: str) -> State:
        """By the start of its id, or `last`."""
        wanted = prefix.strip().lower()
        found = self.states(1) if wanted == "last" else self.states(2, wanted)
        if not prefix.strip() or len(found) != 1:
            count = "several campaigns have" if found[1:] else "no campaign has"
            raise InputError(f"{count} an id like {prefix[:40]!r} in {self.database.data_dir}")
        return found[0]

    def states(self, limit: int = 50, prefix: str = "") -> list[State]:
        """Newest first."""
        rows = self.database.query(
            "SELECT state FROM campaigns WHERE id >= ?1 AND id < ?1 || '~'"
            " ORDER BY created DESC LIMIT ?2",
            (prefix, limit),
        )
        states = [State.model_validate_json(row[0]) for row in rows]
        for state in states:
            if state.status == "running" and not self.is_open(state.id):
                state.status, state.message = "interrupted", "its process ended; it can resume"
                state.progress.seconds_left = None
        return states

    def study(self, campaign: str) -> Any:
        return json.loads(self._column("study", campaign))

    def cancel_requested(self, campaign: str) -> bool:
        return bool(self._column("cancel", campaign))

    def request_cancel(self, campaign: str, wanted: bool = True) -> None:
        self._write("UPDATE campaigns SET cancel = ? WHERE id = ?", (wanted, campaign))

    def add(self, campaign: str, stage: str, key: str, result: Result) -> None:
        row = campaign, stage, result.number, key, not result.outputs, json.dumps(vars(result))
        self._write("INSERT INTO campaign_points VALUES (?, ?, ?, ?, ?, ?)", row)

    def results(self, campaign: str, stage: str) -> list[Result]:
        rows = self.database.query(
            "SELECT body FROM campaign_points WHERE campaign = ? AND stage = ? ORDER BY number",
            (campaign, stage),
        )
        return [Result(**json.loads(row[0])) for row in rows]

    def on_record(self, key: str, state: State, failures: bool) -> Result | None:
        """The latest result of the same evaluation. Another campaign's failure may have passed."""
        rows = self.database.query(
            "SELECT body FROM campaign_points WHERE key = ?"
            " AND (campaign = ? OR (NOT ? AND (? OR NOT failed))) ORDER BY rowid DESC LIMIT 1",
            (key, state.id, state.fresh, failures),
        )
        return Result(**json.loads(rows[0][0])) if rows else None

    def folder(self, campaign: str) -> Path:
        return self.database.data_dir / "campaigns" / campaign

    @contextmanager
    def opened(self, campaign: str, timeout: float = 1.0) -> Iterator[None]:
        """Held by the one process that runs it. The system lets go if that is killed."""
        lock = FileLock(self.folder(campaign) / "lock", timeout)
        try:
            lock.acquire()
        except Timeout:
            raise AlreadyOpenError(f"campaign {campaign} is open in another process") from None
        try:
            yield
        finally:
            lock.release()

    def is_open(self, campaign: str) -> bool:
        try:
            with self.opened(campaign, 0.1):
                return False
        except AlreadyOpenError:
            return True

    def _column(self, name: str, campaign: str) -> Any:
        return self.database.query(f"SELECT {name} FROM campaigns WHERE id = ?", (campaign,))[0][0]

    def _write(self, sql: str, values: tuple[object, ...]) -> None:
        with self.database.transaction() as connection:
            connection.execute(sql, values)


class AlreadyOpenError(MetaAgentError):
    """Another process is running this campaign."""
