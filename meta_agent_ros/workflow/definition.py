"""The workflow file."""

import hashlib
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from meta_agent_ros.documents import FieldError, Section, load_document
from meta_agent_ros.hardware.profile.fields import Seconds, Words, as_list

FILE = Path(".meta_agent", "workflow.yaml")

Name = Annotated[str, Field(min_length=1, max_length=64, coerce_numbers_to_str=True)]
Tools = Words


class Gate(Section):
    name: Name
    command: str = ""  # passes if it exits with 0
    timeout: Seconds = 600.0
    evidence: Tools = ()  # passes with a successful call of one of these, made in this phase
    approval: str = ""  # what a person must confirm

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.command.strip(), self.evidence, self.approval.strip()))) != 1:
            raise ValueError("a gate has exactly one of command, evidence and approval")
        return self

    @property
    def kind(self) -> str:
        return "evidence" if self.evidence else "command" if self.command.strip() else "approval"

    @property
    def demand(self) -> str:
        return " or ".join(self.evidence) or self.command.strip() or self.approval

    @property
    def hash(self) -> str:
        """A gate that is reworded has to be passed again."""
        return hashlib.sha256(f"{self.kind} {self.demand}".encode()).hexdigest()[:16]


class Phase(Section):
    name: Name
    description: str | None = None
    allowed_tools: Annotated[Tools | None, BeforeValidator(as_list)] = None  # None is all
    simulator_tools: Tools = ()  # allowed only with no robot, or one simulated in this process
    denied_tools: Tools = ()
    approval_tools: Tools = ()
    gates: Annotated[tuple[Gate, ...], BeforeValidator(as_list)] = ()

    @model_validator(mode="after")
    def _gates_differ(self) -> Self:
        _distinct("gates", self.gates)
        return self

    def bars(self, tool: str, *, only_reads: bool, simulated: bool) -> bool:
        if tool in self.denied_tools:
            return True
        if tool in self.simulator_tools:
            return not simulated
        allowed = self.allowed_tools
        return not (only_reads or allowed is None or tool in (*allowed, *self.approval_tools))


class Workflow(Section):
    version: Literal[1] = 1
    name: Name
    phases: Annotated[tuple[Phase, ...], Field(min_length=1, max_length=100)]

    @model_validator(mode="after")
    def _phases_differ(self) -> Self:
        _distinct("phases", self.phases)
        return self


def has_workflow(workspace: Path) -> bool:
    """A link to nowhere counts, so that it is an error and not the lack of any rule."""
    return os.path.lexists(workspace / FILE)


def load_workflow(workspace: Path) -> Workflow:
    return load_document(workspace / FILE).validate(Workflow)


def _distinct(key: str, parts: tuple[Gate, ...] | tuple[Phase, ...]) -> None:
    for name, count in Counter(part.name for part in parts).items():
        if count > 1:
            raise FieldError((key,), f"{name} is used twice")
