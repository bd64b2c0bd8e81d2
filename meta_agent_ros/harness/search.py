"""Searches for a better policy. Train picks the winner; held-out then judges that one alone."""

import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.documents import Document, Section, load_document, write_whole
from meta_agent_ros.errors import InputError
from meta_agent_ros.harness.evaluation import Bench, Objective, bench_for, summarise
from meta_agent_ros.harness.fixtures import Fixtures
from meta_agent_ros.harness.policy import Policy

MAX_CANDIDATES = 500
BASELINE = Policy()


class Candidates(Section):
    candidates: Annotated[tuple[Policy, ...], Field(max_length=MAX_CANDIDATES)] = (
        Policy(name="experience_first", routing_order=("experience", "prompt")),
    )


class Mutations(Section):
    """Each is a policy that states only what it changes, and is tried on every candidate."""

    mutations: Annotated[tuple[Policy, ...], Field(max_length=MAX_CANDIDATES)] = tuple(
        Policy.model_validate(changes)
        for changes in (
            {"name": "brief", "prompt_mode": "brief"},
            {"name": "more_text", "weights": {"text": 24}},
            {"name": "more_tags", "weights": {"tag": 6}},
            {"name": "less_place", "weights": {"place": 4, "task_type": 3}},
            {"name": "no_recency", "weights": {"recency": 0}},
            {"name": "simulate", "verification": {"simulate_first": True}},
            {"name": "route_checks", "verification": {"of_experience": False}},
        )
    )


def policies_of(candidates: Candidates, mutations: Mutations) -> list[Policy]:
    """The baseline comes first, so that it wins a tie."""
    parents = [BASELINE, *(policy for policy in candidates.candidates if policy != BASELINE)]
    if (count := len(parents) * (1 + len(mutations.mutations))) > MAX_CANDIDATES:
        raise InputError(f"{count} candidates with their mutations; the limit is {MAX_CANDIDATES}")
    policies = [*parents, *(_mutated(p, m) for p in parents for m in mutations.mutations)]
    names = [policy.name for policy in policies]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"two candidates are named {min(repeated)}; give each a name of its own")
    return policies


def run_search(
    fixtures: Fixtures, policies: Sequence[Policy], objective: Objective, folder: Path
) -> dict[str, Any]:
    """Writes the run into `folder`, and returns its selection."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: it is not an empty folder, and a run overwrites nothing")

    def evaluate(bench: Bench, policy: Policy, split: str) -> dict[str, float]:
        trials, place = bench.trials(policy), folder / split / policy.name
        for trial in trials:
            _write(place / "traces" / f"{trial.fixture}.json", trial.to_dict())
        _write(place / "summary.json", summary := summarise(trials))
        return summary

    with (
        bench_for(fixtures, "train", objective) as train,
        bench_for(fixtures, "heldout", objective) as heldout,
    ):
        scores = {policy.name: evaluate(train, policy, "train") for policy in policies}
        winner = max(policies, key=lambda policy: scores[policy.name]["score"])
        checked = {p.name: evaluate(heldout, p, "heldout") for p in (BASELINE, winner)}
    selection = {
        "winner": winner.name,
        "policy": winner.model_dump(),
        "train": {"winner": scores[winner.name], "baseline": scores[BASELINE.name]},
        "heldout": {"winner": checked[winner.name], "baseline": checked[BASELINE.name]},
        "validated": checked[winner.name]["score"] >= checked[BASELINE.name]["score"],
    }
    run = {
        "time": time.time(),
        "labelled_by": fixtures.labelled_by,
        "fixtures": {fixture.id: fixture.split for fixture in fixtures.fixtures},
        "objective": objective.model_dump(),
        "policies": {policy.name: policy.model_dump() for policy in policies},
        "train": scores,
    }
    _write(folder / "run.json", run)
    _write(folder / "selection.json", selection)
    return selection


def export_policy(folder: Path, output: Path, name: str = "") -> Policy:
    """Writes the winner, or the candidate named, to `output` and nowhere else."""
    document = load_document(folder / ("run.json" if name else "selection.json"))
    try:
        data = document.data["policies"][name] if name else document.data["policy"]
    except (KeyError, TypeError):
        raise document.error((), f"it holds no policy {name}".strip()) from None
    policy = Document(document.source, data).validate(Policy)
    _write(output, policy.model_dump())
    return policy


def _mutated(parent: Policy, mutation: Policy) -> Policy:
    data = parent.model_dump()
    for key, value in mutation.model_dump(exclude_unset=True).items():
        data[key] = data[key] | value if isinstance(value, dict) else value
    name = f"{parent.name}+{mutation.name}"
    return Document(name, data | {"name": name}).validate(Policy)


def _write(path: Path, content: Mapping[str, Any]) -> None:
    with write_whole(path) as file:
        json.dump(content, file, ensure_ascii=False, indent=2)
