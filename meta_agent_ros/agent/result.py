"""The one structured result of a task."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from meta_agent_ros.agent.plan import Plan
from meta_agent_ros.llm.model import Usage
from meta_agent_ros.tools.tool import Status

TaskStatus = Literal["completed", "partial", "failed", "interrupted"]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ModelCallRecord(_Part):
    purpose: str
    step_id: str = ""
    model: str = ""
    stop: str = ""
    usage: Usage = Usage()
    cost: float | None = 0.0
    duration: float
    error: str = ""


class ToolCallRecord(_Part):
    id: str
    tool: str
    step_id: str = ""
    arguments: Any  # text, where they were not a JSON object
    status: Status
    output: str
    summary: str = ""  # for people, where the tool gives one
    changes: bool  # the tool is not read-only
    ran: bool
    verdicts: tuple[dict[str, Any], ...] = ()
    provenance: str = ""  # the id of its record
    duration: float


class StepRecord(_Part):
    id: str
    goal: str
    status: Literal["completed", "failed", "skipped"]
    answer: str
    turns: int = 0


class ReviewRecord(_Part):
    step_id: str
    assessment: str
    action: str


class Correction(_Part):
    step_id: str
    action: Literal["retry", "revise", "skip"]
    plan: Plan  # as corrected


class ConfigChange(_Part):
    time: float
    before: dict[str, Any]
    after: dict[str, Any]


class Metrics(_Part):
    """The turns, tokens and cost include those of sub-agents."""

    turns: int = 0
    tool_calls: int = 0
    compactions: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = 0.0  # US dollars; None where a model has no price
    model_time: float = 0.0
    tool_time: float = 0.0


class TaskResult(_Part):
    version: Literal[1] = 1
    task_id: str
    session_id: str = ""
    prompt: str
    mode: str = ""
    status: TaskStatus
    exit_reason: str
    answer: str
    first_plan: Plan | None = None
    final_plan: Plan | None = None
    steps: tuple[StepRecord, ...] = ()
    tool_calls: tuple[ToolCallRecord, ...] = ()
    model_calls: tuple[ModelCallRecord, ...] = ()
    errors: tuple[str, ...] = ()
    audits: tuple[ReviewRecord, ...] = ()
    reflections: tuple[ReviewRecord, ...] = ()
    corrections: tuple[Correction, ...] = ()
    experience_used: tuple[dict[str, Any], ...] = ()
    config_changes: tuple[ConfigChange, ...] = ()
    metrics: Metrics = Metrics()
    started: float
    finished: float
    duration: float = 0.0  # without the time between an interruption and resuming
    verified_by: tuple[str, ...] = ()  # checks that bear its success out; with none, it is a claim
    metadata: dict[str, Any] = {}  # the caller's

    @property
    def success(self) -> bool:
        return self.status == "completed"

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def to_json(self) -> str:
        return self.model_dump_json()
