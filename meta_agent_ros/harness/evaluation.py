"""Scores the packets that a policy makes for one split's fixtures."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.documents import Section
from meta_agent_ros.errors import InputError
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.harness.fixtures import NOW, Fixture, Fixtures
from meta_agent_ros.harness.packet import Packet, Retrieve, prepare_packet
from meta_agent_ros.harness.policy import Policy
from meta_agent_ros.store.database import Database

Weight = Annotated[float, Field(ge=0)]


class Objective(Section):
    completeness: Weight = 0.3
    route: Weight = 0.3
    checklist: Weight = 0.25
    tags: Weight = 0.15
    record_penalty: Weight = 0.01  # for each record in the packet
    command_penalty: Weight = 0.02  # for each check that it asks for


@dataclass(frozen=True)
class Trial:
    fixture: str
    score: float
    measures: dict[str, float]
    packet: Packet

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"packet": self.packet.to_dict()}


@dataclass(frozen=True)
class Bench:
    fixtures: Sequence[Fixture]
    retrieve: Retrieve
    objective: Objective

    def trials(self, policy: Policy, retrieval: bool = True) -> list[Trial]:
        source = self.retrieve if retrieval else None
        return [self._score(f, prepare_packet(source, f.task, policy)) for f in self.fixtures]

    def _score(self, fixture: Fixture, packet: Packet) -> Trial:
        records, expected = [hit.record for hit in packet.evidence], fixture.expected
        gains = {
            "completeness": _covered(fixture.needed(), (record.id for record in records)),
            "route": float(packet.route == expected.route),
            "checklist": _covered(expected.checks, packet.checklist),
            "tags": _covered(expected.tags, (tag for record in records for tag in record.tags)),
        }
        costs = {"records": len(records), "commands": len(packet.checklist)}
        score = sum(getattr(self.objective, name) * value for name, value in gains.items())
        score -= self.objective.record_penalty * costs["records"]
        score -= self.objective.command_penalty * costs["commands"]
        return Trial(fixture.id, score, gains | costs, packet)


@contextmanager
def bench_for(fixtures: Fixtures, split: str, objective: Objective) -> Iterator[Bench]:
    """Its store holds the histories of this split alone, so no split can sway another."""
    if not (chosen := fixtures.of(split)):
        raise InputError(f"fixtures: none has the split {split}")
    with tempfile.TemporaryDirectory() as folder, Database(folder) as database:
        store = ExperienceStore(database)
        store.merge([(record, None) for fixture in chosen for record in fixture.records()])
        yield Bench(chosen, partial(store.retrieve, now=NOW), objective)


def summarise(trials: Sequence[Trial]) -> dict[str, float]:
    rows = [{"score": trial.score} | trial.measures for trial in trials]
    return {name: round(fmean(row[name] for row in rows), 9) for name in rows[0]}


def _covered(wanted: Iterable[str], present: Iterable[str]) -> float:
    distinct = set(wanted)
    return len(distinct.intersection(present)) / len(distinct) if distinct else 1.0
