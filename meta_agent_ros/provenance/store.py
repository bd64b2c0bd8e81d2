"""Writes provenance, and follows it back."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.provenance.fingerprints import content_hash
from meta_agent_ros.provenance.record import ID_PATTERN, SOURCE, Provenance, inputs_key
from meta_agent_ros.redaction import redact_data
from meta_agent_ros.store.database import Database

_MIGRATIONS = [
    (
        """CREATE TABLE provenance (
            number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, tool TEXT NOT NULL,
            status TEXT NOT NULL, task_id TEXT NOT NULL, workspace TEXT NOT NULL,
            inputs_key TEXT NOT NULL, body TEXT NOT NULL
        )""",
        "CREATE INDEX provenance_by_inputs ON provenance (inputs_key)",
        "CREATE INDEX provenance_by_task ON provenance (task_id)",
        "CREATE INDEX provenance_by_tool ON provenance (tool)",
        """CREATE TABLE provenance_parents (
            child TEXT NOT NULL, parent TEXT NOT NULL, PRIMARY KEY (child, parent)
        ) WITHOUT ROWID""",
        "CREATE INDEX provenance_children ON provenance_parents (parent)",
        """CREATE TABLE provenance_files (
            path TEXT NOT NULL, hash TEXT NOT NULL, origin TEXT NOT NULL, PRIMARY KEY (path, hash)
        ) WITHOUT ROWID""",
    )
]


class ProvenanceStore:
    """A record never changes, and its parents are older than it, so lineage has no cycles."""

    def __init__(self, database: Database) -> None:
        database.migrate("provenance", _MIGRATIONS)
        self.database = database

    def add(self, record: Provenance) -> Provenance:
        """The record as stored. Its parents gain the origin of each file that it read, and
        each record whose id its inputs mention."""
        texts = {name: getattr(record, name) for name in ("inputs", "outputs", "verdicts")}
        key = inputs_key(record.tool, record.inputs)
        record = record.model_copy(update=redact_data(texts))
        mentioned = ID_PATTERN.findall(json.dumps(record.inputs, default=str))
        with self.database.transaction() as connection:
            if unknown := set(record.parents) - set(self.known(record.parents)):
                raise InputError(f"no provenance record {min(unknown)} to be a parent")
            origins = [self._origin(path, hashed, record) for path, hashed in record.read.items()]
            parents = tuple(dict.fromkeys((*record.parents, *origins, *self.known(mentioned))))
            record = record.model_copy(update={"parents": parents})
            keys = record.id, record.tool, record.status, record.task_id, record.workspace
            connection.execute(
                "INSERT INTO provenance VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                (*keys, key, record.model_dump_json()),
            )
            connection.executemany(
                "INSERT INTO provenance_parents VALUES (?, ?)", [(record.id, p) for p in parents]
            )
            connection.executemany(
                "INSERT OR REPLACE INTO provenance_files VALUES (?, ?, ?)",
                [(path, hashed, record.id) for path, hashed in record.wrote.items()],
            )
        return record

    def get(self, id_prefix: str) -> Provenance:
        prefix = "p_" + id_prefix.strip().lower().removeprefix("p_")
        found = self._select("id >= ?1 AND id < ?1 || '~' LIMIT 2", (prefix,))
        if len(found) != 1:
            amount = "several" if found else "no"
            raise InputError(f"{amount} provenance records have an id like {id_prefix[:40]!r}")
        return found[0]

    def recent(
        self, *, tool: str = "", task_id: str = "", workspace: str = "", limit: int = 20
    ) -> list[Provenance]:
        """Newest first. An empty filter matches everything."""
        given = {"tool": tool, "task_id": task_id, "workspace": workspace}
        filters = {name: value for name, value in given.items() if value}
        where = " AND ".join(["1", *(f"{name} = ?" for name in filters)])
        return self._select(f"{where} ORDER BY number DESC LIMIT ?", (*filters.values(), limit))

    def since_last_action(self, task_id: str, limit: int) -> list[str]:
        """What a task's next action rests on: its last one, and what it has measured since."""
        own = "FROM provenance WHERE task_id = ?1 AND task_id != '' AND status = 'ok'"
        last = f"SELECT number {own} AND json_extract(body, '$.changes') ORDER BY number DESC"
        sql = f"SELECT id {own} AND number >= coalesce(({last}), 0) ORDER BY number DESC LIMIT ?2"
        return [row[0] for row in self.database.query(sql, (task_id, limit))]

    def with_inputs(self, tool: str, inputs: Mapping[str, Any], limit: int) -> list[Provenance]:
        """Calls of this tool with these inputs, however they went. Newest first."""
        where = "inputs_key = ? ORDER BY number DESC LIMIT ?"
        return self._select(where, (inputs_key(tool, inputs), limit))

    def find_duplicate(
        self, tool: str, inputs: Mapping[str, Any], workspace: str = ""
    ) -> Provenance | None:
        """The last such call that succeeded, unless a file that it read has changed since."""
        found = self._select(
            "inputs_key = ?1 AND status = 'ok' AND ?2 IN ('', workspace)"
            " ORDER BY number DESC LIMIT 1",
            (inputs_key(tool, inputs), workspace),
        )
        if found and all(content_hash(Path(p)) == known for p, known in found[0].read.items()):
            return found[0]
        return None

    def lineage(self, id_prefix: str, *, descendants: bool = False) -> list[Provenance]:
        """The record, then all that led to it, newest first; or all that came of it, in order."""
        near, far, order = (
            ("parent", "child", "ASC") if descendants else ("child", "parent", "DESC")
        )
        return self._select(
            f"""id IN (
                WITH RECURSIVE kin(id) AS (
                    SELECT ? UNION SELECT {far} FROM provenance_parents JOIN kin ON {near} = kin.id
                ) SELECT id FROM kin
            ) ORDER BY number {order}""",
            (self.get(id_prefix).id,),
        )

    def _origin(self, path: str, hashed: str, reader: Provenance) -> str:
        """The call that wrote this content here; failing that, a record of the file itself."""
        sql = "SELECT origin FROM provenance_files WHERE path = ? AND hash = ?"
        if rows := self.database.query(sql, (path, hashed)):
            return str(rows[0][0])
        where = reader.model_dump(include={"workspace", "commit", "dirty", "created"})
        return self.add(
            Provenance(tool=SOURCE, inputs={"path": path}, wrote={path: hashed}, **where)
        ).id

    def known(self, ids: Iterable[str]) -> list[str]:
        sql = "SELECT 1 FROM provenance WHERE id = ?"
        return [each for each in ids if self.database.query(sql, (each,))]

    def _select(self, where: str, parameters: tuple[Any, ...]) -> list[Provenance]:
        rows = self.database.query(f"SELECT body FROM provenance WHERE {where}", parameters)
        return [Provenance.model_validate_json(row[0]) for row in rows]
