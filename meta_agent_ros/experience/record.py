"""One piece of experience."""

import time
import uuid
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from meta_agent_ros.redaction import redact_data

Outcome = Literal["success", "failure", "neutral"]
Author = Literal["measured", "model", "person"]
Status = Literal["active", "pending", "retired"]
Scope = Literal["task", "workspace", "robot", "global"]
Time = Annotated[float, Field(ge=0, le=1e11)]  # seconds since 1970

REVISABLE = "summary", "failure_reason", "outcome", "tags", "scope", "status"
SCOPE_FIELDS = {"task": "task_id", "workspace": "workspace", "robot": "robot"}


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")

    id: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")] = Field(
        default_factory=lambda: uuid.uuid4().hex
    )
    created: Time = Field(default_factory=time.time)
    revised: Time = 0.0  # when a person last changed it
    edited: dict[str, Time] = {}  # the same, for each field that was changed
    kind: str  # trial, tuning, task, evaluation, note or memory
    summary: str
    outcome: Outcome = "neutral"
    failure_reason: str = ""
    author: Author = "measured"
    status: Status = "active"
    scope: Scope = "global"  # outside it, the record is never retrieved
    task_id: str = ""
    task_type: str = ""
    route: str = ""  # the approach that was taken
    robot: str = ""
    profile_hash: str = ""
    workspace: str = ""
    subject: str = ""  # the joint, tool or study that it is about
    tags: tuple[str, ...] = ()
    verified_by: tuple[str, ...] = ()  # the checks that its outcome rests on
    evidence: tuple[str, ...] = ()  # ids of the records that a memory was drawn from
    config: dict[str, float] = {}  # what was set, such as gains
    metrics: dict[str, float] = {}  # what was measured
    data: dict[str, Any] = {}  # anything else that is small, such as verdicts

    @model_validator(mode="before")
    @classmethod
    def _model_waits_for_review(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("author") != "model":
            return data
        return {"status": "pending"} | data if data.get("revised") else data | {"status": "pending"}

    @model_validator(mode="after")
    def _scope_is_named(self) -> "Record":
        if (name := SCOPE_FIELDS.get(self.scope)) and not getattr(self, name):
            raise ValueError(f"scope {self.scope} needs {name}")
        return self

    def redacted(self) -> "Record":
        texts = "summary", "failure_reason", "subject", "route", "tags", "verified_by", "data"
        return self.model_copy(update={name: redact_data(getattr(self, name)) for name in texts})
