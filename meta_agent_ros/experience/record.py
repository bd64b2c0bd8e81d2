"""One piece of experience."""

import time
import uuid
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Outcome = Literal["success", "failure", "neutral"]
Author = Literal["measured", "model", "person"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")

    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    created: float = Field(default_factory=time.time)
    kind: str  # trial, tuning, task, evaluation or note
    summary: str
    outcome: Outcome = "neutral"
    failure_reason: str = ""
    author: Author = "measured"
    task_id: str = ""
    task_type: str = ""
    robot: str = ""
    profile_hash: str = ""
    workspace: str = ""
    subject: str = ""  # the joint, tool or study that it is about
    tags: tuple[str, ...] = ()
    config: dict[str, float] = {}  # what was set, such as gains
    metrics: dict[str, float] = {}  # what was measured
    data: dict[str, Any] = {}  # anything else that is small, such as verdicts
