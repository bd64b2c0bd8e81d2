"""What a caller asks of the agent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from meta_agent_ros.agent.router import AUTO, check_mode
from meta_agent_ros.errors import InputError

MAX_PROMPT_CHARS = 200_000  # with the criteria and constraints
MAX_ID_CHARS = 128


@dataclass(frozen=True)
class TaskRequest:
    prompt: str = ""
    acceptance_criteria: Sequence[str] = ()
    constraints: Sequence[str] = ()
    mode: str = AUTO
    session_id: str = ""  # continues that session, or begins one of that name
    resume: str = ""  # the id of a task to go on with, in place of a prompt
    config: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_mode(self.mode)
        if isinstance(self.acceptance_criteria, str) or isinstance(self.constraints, str):
            raise InputError("acceptance_criteria and constraints are lists of sentences")
        text = "".join((self.prompt, *self.acceptance_criteria, *self.constraints))
        if self.resume and text.strip():
            raise InputError("a resumed task keeps its own prompt: give one or the other")
        if not self.resume and not self.prompt.strip():
            raise InputError("the prompt is empty")
        if len(text) > MAX_PROMPT_CHARS:
            raise InputError(f"the prompt is longer than {MAX_PROMPT_CHARS:,} characters")
        if max(len(self.session_id), len(self.resume)) > MAX_ID_CHARS:
            raise InputError(f"an id has at most {MAX_ID_CHARS} characters")
        try:
            (text + self.session_id + self.resume).encode()
        except UnicodeEncodeError:
            raise InputError("the prompt is not UTF-8 text") from None
