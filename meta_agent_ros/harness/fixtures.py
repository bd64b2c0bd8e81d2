"""Situations, each with a history and what a good packet for it would hold."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from meta_agent_ros.documents import FieldError, Section, load_document
from meta_agent_ros.experience.query import Query
from meta_agent_ros.experience.record import Outcome, Record
from meta_agent_ros.hardware.profile.fields import AnyCase
from meta_agent_ros.harness.routes import BY_NAME

BUNDLED = Path(__file__).with_name("fixtures.yaml")
NOW = 1_800_000_000.0  # the fixtures' own clock, so that a score does not depend on the day
SPLITS = "train", "heldout"


class Past(Section):
    """An earlier task. What it leaves out, it shares with the fixture's own."""

    summary: str
    days_ago: Annotated[float, Field(ge=0, le=20_000)] = 1.0
    outcome: Annotated[Outcome, AnyCase] = "success"
    failure_reason: str = ""
    route: str = ""
    robot: str | None = None
    workspace: str | None = None
    task_type: str | None = None
    tags: tuple[str, ...] = ()
    verified_by: tuple[str, ...] = ()
    config: dict[str, float] = {}
    needed: bool = False  # a complete packet holds it


class Expected(Section):
    route: Annotated[str, AnyCase]
    checks: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _route_exists(self) -> Self:
        if self.route not in BY_NAME:
            raise FieldError(("route",), f"expected one of {', '.join(BY_NAME)}")
        return self


class Fixture(Section):
    id: Annotated[
        str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,49}$", coerce_numbers_to_str=True)
    ]
    split: Annotated[Literal["train", "heldout"], AnyCase]
    task: Query
    history: Annotated[tuple[Past, ...], Field(max_length=1000)] = ()
    expected: Expected

    def records(self) -> list[Record]:
        shared = self.task.model_dump(include={"robot", "workspace", "task_type"})
        return [
            Record(
                id=f"{self.id}.{number}",
                kind="task",
                created=NOW - past.days_ago * 86400,
                **shared | past.model_dump(exclude={"days_ago", "needed"}, exclude_none=True),
            )
            for number, past in enumerate(self.history)
        ]

    def markdown(self) -> str:
        expected = self.expected
        lines = [
            f"## {_escaped(self.id)}\n",
            f"- Task: {_escaped(self.task.text)}",
            f"- Route: {expected.route}",
            f"- Checks: {_escaped(', '.join(expected.checks)) or 'none'}",
            f"- Tags: {_escaped(', '.join(expected.tags)) or 'none'}",
        ]
        if self.history:
            lines.append(
                "\n| Days ago | Outcome | Summary | Failure | Needed |\n|---|---|---|---|---|"
            )
        for past in self.history:
            texts = map(_escaped, (past.summary, past.failure_reason))
            cells = f"{past.days_ago:g}", past.outcome, *texts, "yes" if past.needed else ""
            lines.append(f"| {' | '.join(cells)} |")
        return "\n".join(lines)

    def needed(self) -> set[str]:
        return {f"{self.id}.{number}" for number, past in enumerate(self.history) if past.needed}


class Fixtures(Section):
    labelled_by: str = ""
    fixtures: Annotated[tuple[Fixture, ...], Field(min_length=1, max_length=1000)]

    @model_validator(mode="after")
    def _ids_differ(self) -> Self:
        ((name, count),) = Counter(fixture.id for fixture in self.fixtures).most_common(1)
        if count > 1:
            raise FieldError(("fixtures",), f"the id {name} is repeated")
        return self

    def of(self, split: str) -> list[Fixture]:
        return [fixture for fixture in self.fixtures if fixture.split == split]


def load_fixtures(path: Path | None = None) -> Fixtures:
    return load_document(path or BUNDLED).validate(Fixtures)


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_|<>\[\]&~]", r"\\\g<0>", " ".join(text.split()))
