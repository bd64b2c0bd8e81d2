"""A plan, and what makes one valid."""

from collections import Counter
from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


class Submission(BaseModel):
    """Something that a model fills in."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Step(Submission):
    id: Annotated[str, Field(min_length=1, max_length=64)]
    goal: Annotated[str, Field(min_length=1, description="What to do, and how to tell it is done")]
    tools: Annotated[tuple[str, ...], Field(description="Those needed that change things")] = ()
    depends_on: tuple[str, ...] = ()


class Plan(Submission):
    steps: Annotated[tuple[Step, ...], Field(min_length=1)]
    acceptance_criteria: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()

    def next_step(self, statuses: Mapping[str, str]) -> Step | None:
        """The first that has not ended, and whose dependencies all have."""
        waiting = (step for step in self.steps if step.id not in statuses)
        return next((s for s in waiting if all(d in statuses for d in s.depends_on)), None)


class Finish(Submission):
    success: bool
    answer: Annotated[str, Field(description="What was done and measured, or why it was not")]


class Review(Submission):
    assessment: str
    action: Literal["continue", "retry", "revise", "skip", "abort"]
    steps: Annotated[
        tuple[Step, ...], Field(description="For revise: replaces all steps not yet completed")
    ] = ()


def plan_problems(
    steps: tuple[Step, ...], done: frozenset[str], limit: int, obstacle: Callable[[str], str]
) -> list[str]:
    """Why these steps cannot follow those `done`. `obstacle` says why a tool cannot be used."""
    if len(steps) > limit:
        return [f"{len(steps)} steps are planned, but at most {limit} may still run"]
    ids = Counter([*done, *(step.id for step in steps)])
    problems = [f"step id {name} is used twice" for name, count in ids.items() if count > 1]
    for step in steps:
        unknown = (name for name in step.depends_on if name not in ids)
        problems += [f"step {step.id} depends on {name}, which is no step" for name in unknown]
        blocked = ((name, why) for name in step.tools if (why := obstacle(name)))
        problems += [f"step {step.id} cannot use {name}: {why}" for name, why in blocked]
    try:
        TopologicalSorter({step.id: step.depends_on for step in steps}).prepare()
    except CycleError as error:
        problems.append(f"steps depend on each other in a cycle: {' -> '.join(error.args[1])}")
    return problems
