"""Each job's status and progress. Any process may read them, or ask for a cancel."""

import json
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import psutil

from meta_agent_ros.callbacks import never
from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.redaction import redact, redact_data
from meta_agent_ros.store.database import Database

Status = Literal["running", "succeeded", "failed", "cancelled", "lost"]
Work = Callable[[], tuple[bool, Mapping[str, Any]]]
"""Returns whether it succeeded, and its result as JSON values."""

POLL = 0.1
_MIGRATIONS = [
    (
        """CREATE TABLE jobs (
            id TEXT PRIMARY KEY, kind TEXT NOT NULL, title TEXT NOT NULL, workspace TEXT NOT NULL,
            details TEXT NOT NULL, started REAL NOT NULL, owner TEXT NOT NULL,
            status TEXT NOT NULL DEFAULT 'running', cancelling INTEGER NOT NULL DEFAULT 0,
            progress TEXT NOT NULL DEFAULT '', fraction REAL, finished REAL,
            result TEXT NOT NULL DEFAULT '{}'
        )""",
        "CREATE INDEX jobs_by_time ON jobs (started)",
    )
]


@dataclass(frozen=True)
class Job:
    id: str
    kind: str
    title: str
    workspace: str
    details: Mapping[str, Any]
    started: float
    status: Status  # lost: its process ended without saying how it went
    cancelling: bool
    progress: str
    fraction: float | None
    finished: float | None
    result: Mapping[str, Any]

    def overview(self) -> dict[str, Any]:
        names = ("id", "kind", "title", "status", "progress", "fraction")
        return {name: value for name in names if (value := getattr(self, name)) not in ("", None)}


def new_job_id() -> str:
    return f"j_{secrets.token_hex(4)}"


class Jobs:
    def __init__(self, database: Database) -> None:
        database.migrate("jobs", _MIGRATIONS)
        self.database = database

    def create(
        self,
        kind: str,
        title: str,
        workspace: str = "",
        details: Mapping[str, Any] | None = None,
        job_id: str = "",
    ) -> str:
        """A job that belongs to this process, which must go on to `execute` or `hand_over` it."""
        job_id = job_id or new_job_id()
        self.database.query(
            "INSERT INTO jobs (id, kind, title, workspace, details, started, owner)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                job_id,
                kind,
                redact(title)[:200],
                workspace,
                json.dumps(details or {}),
                time.time(),
                _mark(),
            ),
        )
        return job_id

    def hand_over(self, job_id: str, pid: int) -> None:
        self.database.query("UPDATE jobs SET owner = ? WHERE id = ?", (_mark(pid), job_id))

    def execute(self, job_id: str, work: Work) -> None:
        """Does the work on this thread, and records how it ended."""
        try:
            succeeded, result = work()
        except Exception as error:
            cause = str(error) if isinstance(error, MetaAgentError) else repr(error)
            succeeded, result = False, {"error": cause}
        self.database.query(
            "UPDATE jobs SET finished = ?, result = ?, status ="
            " CASE WHEN ? THEN 'succeeded' WHEN cancelling THEN 'cancelled' ELSE 'failed' END"
            " WHERE id = ?",
            (time.time(), json.dumps(redact_data(result), default=str), succeeded, job_id),
        )

    def report(self, job_id: str, progress: str, fraction: float | None = None) -> None:
        sql = "UPDATE jobs SET progress = ?, fraction = coalesce(?, fraction) WHERE id = ?"
        self.database.query(sql, (redact(progress)[:300], fraction, job_id))

    def cancel(self, job_id: str) -> None:
        """Only asks. The work looks at `cancelling`, and ends itself."""
        sql = "UPDATE jobs SET cancelling = 1 WHERE id = ? AND status = 'running'"
        self.database.query(sql, (self.get(job_id).id,))

    def get(self, job_id: str) -> Job:
        if not (found := self._select("id = ?", (job_id.strip(),))):
            raise InputError(f"there is no job {job_id[:40]!r}")
        return found[0]

    def wait(self, job_id: str, timeout: float, give_up: Callable[[], object] = never) -> Job:
        """The job once it has ended, or as it is when the time is up."""
        deadline = time.monotonic() + timeout
        while (job := self.get(job_id)).status == "running":
            if time.monotonic() >= deadline or give_up():
                break
            time.sleep(POLL)
        return job

    def recent(self, *, workspace: str = "", kind: str = "", limit: int = 20) -> list[Job]:
        """Those that run, then the newest."""
        return self._select(
            "? IN ('', workspace) AND ? IN ('', kind)"
            " ORDER BY status = 'running' DESC, started DESC LIMIT ?",
            (workspace, kind, limit),
        )

    def running(self, kind: str, workspace: str = "") -> int:
        where = "status = 'running' AND kind = ? AND ? IN ('', workspace)"
        return len(self._select(where, (kind, workspace)))

    def _select(self, where: str, parameters: tuple[Any, ...]) -> list[Job]:
        sql = f"SELECT * FROM jobs WHERE {where}"
        rows = self.database.query(sql, parameters)
        if orphans := [r for r in rows if r["status"] == "running" and not _lives(r["owner"])]:
            lose = "UPDATE jobs SET status = 'lost' WHERE id = ? AND owner = ? AND finished IS NULL"
            for row in orphans:
                self.database.query(lose, (row["id"], row["owner"]))
            rows = self.database.query(sql, parameters)
        return [_job(dict(row)) for row in rows]


def _job(row: dict[str, Any]) -> Job:
    del row["owner"]
    row.update({name: json.loads(row[name]) for name in ("details", "result")})
    row.update(cancelling=bool(row["cancelling"]))
    return Job(**row)


def _mark(pid: int | None = None) -> str:
    """Its number and its age at boot, which neither a reused number nor a clock step confuses."""
    process = psutil.Process(pid)
    return f"{process.pid} {process.create_time() - psutil.boot_time():.2f}"


def _lives(owner: str) -> bool:
    pid = int(owner.split()[0])
    try:
        return _mark(pid) == owner and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
