"""What a plugin supplies: a study's stages, and what it concludes from their results."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from meta_agent_ros.campaign.evaluators.base import Evaluator
from meta_agent_ros.campaign.values import Point
from meta_agent_ros.documents import Section
from meta_agent_ros.report.page import Block, Table

MAX_POINTS = 200_000  # in a stage

Label = Annotated[str, Field(min_length=1, max_length=200, coerce_numbers_to_str=True)]


@dataclass(frozen=True)
class Result:
    number: int  # within its stage, from 0
    point: Point
    outputs: Mapping[str, float]  # SI
    error: str = ""  # why it failed
    seconds: float = 0.0
    reused: bool = False  # it was on record, and did not run
    provenance: str = ""


Results = Mapping[str, Sequence[Result]]
"""By the name of the stage."""

Evaluate = Callable[[Sequence[Point]], list[Result]]


@dataclass(frozen=True)
class Stage:
    """`run` hands its points to `evaluate`, at once or in batches, and sees earlier stages.

    A resumed campaign runs it again from the top, so it must always ask for the same points.
    """

    name: str
    evaluator: Evaluator
    size: int  # the most points that it will ask for
    run: Callable[[Evaluate, Results], object]
    checkpoint: str = ""  # what a person is to approve first
    units: Mapping[str, str] = field(default_factory=dict)  # of outputs that each point must have
    checks: Sequence[str] = ()  # conditions that each point's inputs and outputs must meet
    warnings: Sequence[str] = ()  # said when the campaign starts or resumes


@dataclass(frozen=True)
class Conclusion:
    success: bool
    message: str
    table: Table | None = None  # for the terminal
    data: Mapping[str, Any] = field(default_factory=dict)  # for --json


class Study(Section):
    """A plugin is a subclass, named by an entry point in the group meta_agent_ros.campaigns."""

    version: Literal[1] = 1
    plugin: str = "doe"
    name: Label
    notes: Annotated[str, BeforeValidator(lambda notes: "" if notes is None else notes)] = ""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    @abstractmethod
    def plan(self, folder: Path) -> Sequence[Stage]: ...

    @abstractmethod
    def conclude(self, results: Results) -> Conclusion:
        """From the results so far."""

    def report(self, results: Results) -> Iterable[Block]:
        return filter(None, [self.conclude(results).table])

    def units(self) -> Mapping[str, str]:
        """Of inputs and outputs, by name."""
        return {}
