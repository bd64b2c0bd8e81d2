"""The harness's commands. Each is the model of its own input, and returns JSON values."""

import json
import os
import time
import uuid
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, Field

from meta_agent_ros.documents import Section, load_document, write_whole
from meta_agent_ros.experience.exchange import write_records
from meta_agent_ros.experience.memory import memory_of
from meta_agent_ros.experience.query import Query
from meta_agent_ros.experience.record import Author, Outcome, Record, Scope
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.profile.fields import AnyCase
from meta_agent_ros.harness import search
from meta_agent_ros.harness.evaluation import Objective, bench_for, summarise
from meta_agent_ros.harness.fixtures import SPLITS, Fixtures, load_fixtures
from meta_agent_ros.harness.packet import DEFAULT_BUDGET, prepare_packet
from meta_agent_ros.harness.policy import Policy, load_policy

SectionT = TypeVar("SectionT", bound=Section)
Text = Annotated[str, Field(max_length=10_000)]
# No shell has expanded a ~ inside the input.
Place = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)))]  # noqa: PTH111
_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_SCHEMAS: dict[str, type[BaseModel]] = {
    "fixtures": Fixtures,
    "record": Record,
    "policy": Policy,
    "objective": Objective,
    "candidates": search.Candidates,
    "mutations": search.Mutations,
}


class Command(Section):
    @abstractmethod
    def run(self, store: ExperienceStore) -> dict[str, Any]: ...


class _Note(Command):
    summary: Annotated[Text, Field(min_length=1)]
    outcome: Annotated[Outcome, AnyCase] = "neutral"
    failure_reason: Text = ""
    author: Annotated[Author, AnyCase] = "person"
    task_id: Text = ""
    task_type: Text = ""
    route: Text = ""
    robot: Text = ""
    profile_hash: Text = ""
    workspace: Text = ""
    subject: Text = ""
    tags: Annotated[tuple[Text, ...], Field(max_length=64)] = ()
    verified_by: Annotated[tuple[Text, ...], Field(max_length=64)] = ()
    config: Annotated[dict[str, float], Field(max_length=64)] = {}
    metrics: dict[str, float] = {}


class LogArtifact(_Note):
    def run(self, store: ExperienceStore) -> dict[str, Any]:
        return store.add(Record(kind="task", **self.model_dump())).model_dump()


class PromoteMemory(_Note):
    scope: Annotated[Scope, AnyCase]
    evidence: Annotated[tuple[str, ...], Field(min_length=1, max_length=64)]

    def run(self, store: ExperienceStore) -> dict[str, Any]:
        return store.add(memory_of(store, **self.model_dump())).model_dump()


class QueryHistory(Query, Command):
    policy: Place | None = None

    def run(self, store: ExperienceStore) -> dict[str, Any]:
        hits = store.retrieve(self, load_policy(self.policy).weights)
        return {"records": [hit.to_dict() for hit in hits]}


class PrepareSession(QueryHistory):
    token_budget: Annotated[int, Field(ge=0)] = DEFAULT_BUDGET

    def run(self, store: ExperienceStore) -> dict[str, Any]:
        policy = load_policy(self.policy)
        return prepare_packet(store.retrieve, self, policy, self.token_budget).to_dict()


class EvaluatePacket(Command):
    fixtures: Place | None = None
    objective: Place | None = None
    policy: Place | None = None
    split: Annotated[Literal["train", "heldout"], AnyCase] = "heldout"

    def run(self, store: ExperienceStore) -> dict[str, Any]:
        fixtures, policy = load_fixtures(self.fixtures), load_policy(self.policy)
        with bench_for(fixtures, self.split, _load(Objective, self.objective)) as bench:
            on, off = bench.trials(policy), bench.trials(policy, retrieval=False)
        return {
            "split": self.split,
            "labelled_by": fixtures.labelled_by,
            "on": summarise(on),
            "off": summarise(off),
            "gain_by_fixture": {
                a.fixture: round(a.score - b.score, 9) for a, b in zip(on, off, strict=True)
            },
        }


class RunCandidateSearch(Command):
    fixtures: Place | None = None
    objective: Place | None = None
    candidates: Place | None = None
    mutations: Place | None = None
    output_dir: Place | None = None

    def run(self, store: ExperienceStore) -> dict[str, Any]:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        folder = self.output_dir or store.database.data_dir / "harness" / name
        policies = search.policies_of(
            _load(search.Candidates, self.candidates), _load(search.Mutations, self.mutations)
        )
        fixtures, objective = load_fixtures(self.fixtures), _load(Objective, self.objective)
        return {"run_dir": str(folder)} | search.run_search(fixtures, policies, objective, folder)


class ExportCandidatePolicy(Command):
    run_dir: Place
    output: Place
    candidate: str = ""

    def run(self, store: ExperienceStore) -> dict[str, Any]:
        policy = search.export_policy(self.run_dir, self.output, self.candidate)
        return {"output": str(self.output), "policy": policy.model_dump()}


class BuildFixtureArtifacts(Command):
    output_dir: Place
    fixtures: Place | None = None

    def run(self, store: ExperienceStore) -> dict[str, Any]:
        fixtures, written = load_fixtures(self.fixtures), {}
        for split in SPLITS:
            path = self.output_dir / f"{split}.jsonl"
            records = ((r, None) for fixture in fixtures.of(split) for r in fixture.records())
            written[split] = {"path": str(path), "records": write_records(path, records)}
            with write_whole(path.with_suffix(".md")) as file:
                parts = (fixture.markdown() for fixture in fixtures.of(split))
                print(f"# Fixtures: {split}", *parts, sep="\n\n", file=file)
        for name, model in _SCHEMAS.items():
            with write_whole(self.output_dir / "schemas" / f"{name}.schema.json") as file:
                json.dump({"$schema": _DIALECT, **model.model_json_schema()}, file, indent=2)
        return written


def _load(model: type[SectionT], path: Path | None) -> SectionT:
    return load_document(path).validate(model) if path else model()
