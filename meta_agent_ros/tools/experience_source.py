"""Where a task gets experience from, and leaves its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore

_SHOWN = {"id", "kind", "summary", "outcome", "failure_reason", "subject", "config", "metrics"}


class ExperienceSource(Protocol):
    def recall(self, query: str, *, robot: str, workspace: str, limit: int) -> Sequence[Record]:
        """The most relevant first."""

    def remember(self, record: Record) -> None: ...


@dataclass(frozen=True)
class StoredExperience:
    store: ExperienceStore

    def recall(self, query: str, *, robot: str, workspace: str, limit: int) -> Sequence[Record]:
        return self.store.search(query, robot=robot, limit=limit)

    def remember(self, record: Record) -> None:
        self.store.add(record)


def digest(record: Record) -> dict[str, Any]:
    """What a model is shown of a record. The author says how far to trust it."""
    return {"author": record.author} | record.model_dump(include=_SHOWN, exclude_defaults=True)
