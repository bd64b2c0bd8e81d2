"""What a caller asks of the agent."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from meta_agent_ros.agent.router import AUTO, check_mode
from meta_agent_ros.documents import Document, lower_keys
from meta_agent_ros.errors import InputError
from meta_agent_ros.experience.record import Record

MAX_PROMPT_CHARS = 200_000  # with the criteria, the constraints and the context
MAX_ID_CHARS = 128
MAX_METADATA_CHARS = 2**16
MAX_EXPERIENCE = 50


@dataclass(frozen=True)
class TaskRequest:
    prompt: str = ""
    acceptance_criteria: Sequence[str] = ()
    constraints: Sequence[str] = ()
    mode: str = AUTO
    session_id: str = ""  # continues that session, or begins one of that name
    resume: str = ""  # the id of a task to go on with, in place of a prompt
    config: Mapping[str, Any] = field(default_factory=dict)
    task_id: str = ""  # the caller's own. A request that is sent twice with it runs once
    context: str | Mapping[str, Any] = ""  # what the model should know besides the prompt
    metadata: Mapping[str, Any] = field(default_factory=dict)  # comes back in the result
    experience: Sequence[Record | Mapping[str, Any] | str] = ()  # to begin with; it is not stored

    def __post_init__(self) -> None:
        check_mode(self.mode)
        if isinstance(self.acceptance_criteria, str) or isinstance(self.constraints, str):
            raise InputError("acceptance_criteria and constraints are lists of sentences")
        text = "".join((self.prompt, *self.acceptance_criteria, *self.constraints))
        text += self.context_text
        if self.resume and (text.strip() or self.metadata or self.experience):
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
        if self.task_id and not re.fullmatch(rf"[\w.:/@+=-]{{1,{MAX_ID_CHARS}}}", self.task_id):
            raise InputError(f"task_id: use up to {MAX_ID_CHARS} letters, digits and _.:/@+=-")
        if self.resume and self.task_id not in ("", self.resume):
            raise InputError("a resumed task keeps its own id: give task_id or resume")
        if not isinstance(self.metadata, Mapping):
            raise InputError("metadata: expected keys and values")
        if len(_json("metadata", self.metadata)) > MAX_METADATA_CHARS:
            raise InputError(f"metadata: longer than {MAX_METADATA_CHARS:,} characters")
        self.records()

    @property
    def context_text(self) -> str:
        if isinstance(self.context, str):
            return self.context
        return _json("context", self.context) if self.context else ""

    def records(self) -> list[Record]:
        """The starting experience. A sentence is a record's summary."""
        given = self.experience
        if not isinstance(given, list | tuple) or len(given) > MAX_EXPERIENCE:
            raise InputError(f"experience: expected a list of at most {MAX_EXPERIENCE} records")
        records = []
        for number, each in enumerate(given, 1):
            if not isinstance(each, Record):
                fields = lower_keys(dict(each)) if isinstance(each, Mapping) else {"summary": each}
                data = {"id": f"given-{number}", "kind": "note", "author": "person"} | fields
                each = Document(f"experience {number}", data).validate(Record)
            records.append(each)
        return records


def _json(name: str, value: Any) -> str:
    try:
        data = dict(value) if isinstance(value, Mapping) else value
        return json.dumps(data, ensure_ascii=False, allow_nan=False).encode().decode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{name}: not plain JSON data: {error}") from None
