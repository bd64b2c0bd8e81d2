"""Opens the store, migrates each component's tables and makes every commit durable."""

import os
import sqlite3
import stat
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from meta_agent_ros.errors import StoreError

FILE_NAME = "store.sqlite3"
APPLICATION_ID = 0x4D414752  # "MAGR", so that another program's database is left alone
BUSY_SECONDS = 30.0

Migration = Sequence[str]
"""The SQL statements that take a component from one schema version to the next."""


def default_data_dir() -> Path:
    return Path(os.environ.get("ROS_HOME") or Path.home() / ".ros") / "meta_agent"


def make_private(data_dir: Path) -> None:
    """Records hold prompts and the text of files. Earlier releases let every user read them."""
    for path in data_dir, *data_dir.glob(f"{FILE_NAME}*"):
        with suppress(FileNotFoundError):  # another process may close the log meanwhile
            status = path.stat()
            # A shared folder such as /tmp is left open, and only the store's files are closed.
            ours = os.geteuid() in (0, status.st_uid) and not status.st_mode & stat.S_ISVTX
            if ours and status.st_mode & 0o077:
                path.chmod(status.st_mode & 0o700)


class Database:
    """One connection, which threads may share. Other processes may use the file meanwhile."""

    def __init__(self, data_dir: Path | str | None = None) -> None:
        self.data_dir = Path(data_dir or default_data_dir()).expanduser().resolve()
        self.path = self.data_dir / FILE_NAME
        self.writing = False  # inside a block: whether the outermost one is a transaction
        self._lock = threading.RLock()
        with self._explained():
            self.data_dir.mkdir(0o700, parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            # Switching a new file to WAL fails at once, with no wait, if two processes race.
            with FileLock(self.data_dir / "store.lock", BUSY_SECONDS):
                self._prepare()
            make_private(self.data_dir)

    def migrate(self, component: str, migrations: Sequence[Migration]) -> None:
        """Bring a component's tables up to date. Its schema version is `len(migrations)`."""
        if self._version(component) == len(migrations):
            return
        with self.transaction() as connection:
            version = self._version(component)
            if version > len(migrations):
                raise StoreError(
                    f"{self.path}: {component} has schema version {version}, but this release"
                    f" reads up to {len(migrations)}. Upgrade meta_agent_ros; nothing was changed"
                )
            for migration in migrations[version:]:
                for statement in migration:
                    connection.execute(statement)
            connection.execute(
                "INSERT OR REPLACE INTO schema_versions VALUES (?, ?)", (component, len(migrations))
            )

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk once the outermost block ends."""
        with self._begun("IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """Reads that all see one moment. Other processes go on writing."""
        with self._begun("DEFERRED") as connection:
            yield connection

    def query(self, sql: str, parameters: Any = ()) -> list[sqlite3.Row]:
        with self._lock, self._explained():
            return self._connection.execute(sql, parameters).fetchall()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _begun(self, mode: str) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained():
            if self._connection.in_transaction:
                yield self._connection
                return
            self._connection.execute(f"BEGIN {mode}")
            self.writing = mode == "IMMEDIATE"
            with self._connection:
                yield self._connection

    def _prepare(self) -> None:
        owner = self.query("PRAGMA application_id")[0][0]
        if owner != APPLICATION_ID and (owner or self.query("SELECT 1 FROM sqlite_master")):
            raise StoreError(f"{self.path}: this database is not ours; nothing was changed")
        self.query("PRAGMA journal_mode = WAL")
        self.query("PRAGMA synchronous = FULL")
        self.query("PRAGMA foreign_keys = ON")
        if not owner:
            with self.transaction() as connection:
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                connection.execute(
                    "CREATE TABLE schema_versions (component TEXT PRIMARY KEY, version INTEGER)"
                )

    def _version(self, component: str) -> int:
        rows = self.query("SELECT version FROM schema_versions WHERE component = ?", (component,))
        return int(rows[0][0]) if rows else 0

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            damaged = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            advice = ". It is damaged and was left as it is: restore it, or move it aside"
            raise StoreError(f"{self.path}: {error}{advice if damaged else ''}") from error
