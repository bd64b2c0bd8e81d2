"""What is asked of the store, and what it answers."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from meta_agent_ros.documents import Section
from meta_agent_ros.experience.record import Outcome, Record

MAX_HITS = 500
Weight = Annotated[float, Field(ge=0, le=1000)]


class Weights(Section):
    """The most that each part adds to a score."""

    place: Weight = 10.0  # the same robot or workspace
    task_type: Weight = 8.0
    outcome: Weight = 4.0
    subject: Weight = 12.0  # the query names the joint, tool or study that the record is about
    tag: Weight = 3.0  # for each one shared
    recency: Weight = 4.0
    task_memory: Weight = 1.0
    text: Weight = 12.0
    nearness: Weight = 6.0
    half_life_days: Annotated[float, Field(ge=0.01)] = 7.0


class Query(Section):
    """A situation. Only `only`, `text_required` and a record's scope or status exclude anything."""

    text: str = ""
    robot: str = ""
    profile_hash: str = ""
    workspace: str = ""
    task_id: str = ""
    task_type: str = ""
    outcome: Outcome = "success"
    tags: Annotated[tuple[str, ...], Field(max_length=64)] = ()
    config: Annotated[dict[str, float], Field(max_length=64)] = {}
    only: dict[Literal["kind", "outcome", "robot", "subject"], str] = {}
    text_required: bool = False
    any_status: bool = False  # pending and retired records too, whatever their scope
    limit: Annotated[int, Field(ge=1, le=MAX_HITS)] = 10


@dataclass(frozen=True)
class Hit:
    record: Record
    parts: dict[str, float]  # of the score, by the name of their weight
    other_profile: bool = False  # the robot's limits have changed since
    warning: bool = False  # a relevant failure, returned whatever its score

    @property
    def score(self) -> float:
        return sum(self.parts.values())

    @property
    def explanation(self) -> str:
        return " + ".join(f"{name} {value:.3g}" for name, value in self.parts.items())

    def to_dict(self) -> dict[str, Any]:
        marks = {"other_profile": self.other_profile, "warning": self.warning}
        return {"score": self.score, "parts": self.parts, **marks, **self.record.model_dump()}
