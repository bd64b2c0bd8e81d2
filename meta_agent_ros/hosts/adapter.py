"""What any host can tell us. A host's own adapter only translates its hooks into these events."""

import json
import time
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from meta_agent_ros.documents import Section
from meta_agent_ros.experience.query import Query
from meta_agent_ros.experience.record import Outcome
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.harness.artifact import Call, task_artifact
from meta_agent_ros.harness.packet import prepare_packet
from meta_agent_ros.harness.policy import load_policy
from meta_agent_ros.redaction import redact

MAX_EVENTS = 2000  # older ones are dropped; the records of tasks are not
MAX_DETAIL = 2000

Name = Annotated[str, Field(max_length=200)]
_MIGRATIONS = [("CREATE TABLE host_events (number INTEGER PRIMARY KEY, body TEXT NOT NULL)",)]


class HostEvent(Section):
    host: Name
    kind: Literal["task_start", "task_end", "compaction", "event"]
    session: Name
    prompt: str = ""
    workspace: Annotated[str, Field(max_length=4096)] = ""
    robot: Name = ""
    policy: Path | None = None
    outcome: Outcome = "neutral"
    calls: Annotated[tuple[tuple[Name, Name], ...], Field(max_length=1000)] = ()  # tool, status
    detail: str = ""  # why a task failed, or what happened


class HostAdapter:
    def __init__(self, store: ExperienceStore) -> None:
        store.database.migrate("hosts", _MIGRATIONS)
        self._store = store

    def handle(self, event: HostEvent) -> dict[str, Any]:
        """A start or a compaction is answered with a packet, and an end with its record's id."""
        about = event.model_dump(include={"workspace", "robot"})
        task = Query(text=event.prompt, task_id=event.session, task_type="agentic", **about)
        answer: dict[str, Any] = {}
        logged: dict[str, Any] = {"time": time.time(), "detail": redact(event.detail)[:MAX_DETAIL]}
        if event.kind in ("task_start", "compaction"):
            policy = load_policy(event.policy)
            answer = prepare_packet(self._store.retrieve, task, policy).to_dict()
            logged["policy"] = answer["policy"] = policy.name
        with self._store.database.transaction() as connection:
            if event.kind == "task_end":
                calls = [Call(*call) for call in event.calls]
                record = task_artifact(task, event.outcome, logged["detail"], calls)
                logged["record"] = answer["record"] = self._store.add(record).id
            body = json.dumps(event.model_dump(include={"host", "kind", "session"}) | logged)
            number = connection.execute(
                "INSERT INTO host_events (body) VALUES (?)", (body,)
            ).lastrowid
            connection.execute(
                "DELETE FROM host_events WHERE number <= ? - ?", (number, MAX_EVENTS)
            )
        return answer

    def events(self) -> list[dict[str, Any]]:
        rows = self._store.database.query("SELECT body FROM host_events ORDER BY number")
        return [json.loads(row[0]) for row in rows]
