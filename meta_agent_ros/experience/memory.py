"""Promotes a lesson to memory, with the records that it rests on."""

from collections.abc import Sequence
from typing import Any

from meta_agent_ros.documents import Document
from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore

_INHERITED = "robot", "profile_hash", "workspace", "task_id", "task_type", "subject", "route"


def memory_of(store: ExperienceStore, evidence: Sequence[str], **fields: Any) -> Record:
    """What `fields` leaves empty comes from the evidence, where all of that agrees."""
    records = [store.get(identity) for identity in evidence]
    values = {name: {getattr(record, name) for record in records} for name in _INHERITED}
    agreed = {name: found.pop() for name, found in values.items() if len(found) == 1}
    agreed["tags"] = tuple(dict.fromkeys(tag for record in records for tag in record.tags))
    stated = {name: value for name, value in fields.items() if value}
    drawn = {"kind": "memory", "evidence": tuple(record.id for record in records)}
    return Document("memory", agreed | stated | drawn).validate(Record)
