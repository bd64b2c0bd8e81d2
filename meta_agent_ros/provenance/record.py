"""One engineering call, or one file from outside that a call read."""

import hashlib
import json
import re
import secrets
import time
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

ID_PATTERN = re.compile(r"\bp_[0-9a-f]{12}\b", re.ASCII)
SOURCE = "file"  # the `tool` of a record that stands for a file which no call wrote


def new_id() -> str:
    return f"p_{secrets.token_hex(6)}"


class Provenance(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str = Field(default_factory=new_id)
    created: float = Field(default_factory=time.time)
    tool: str
    inputs: dict[str, Any] = {}
    outputs: Any = None
    status: str = "ok"
    changes: bool = False  # it is an action, not a measurement
    verdicts: tuple[dict[str, Any], ...] = ()
    parents: tuple[str, ...] = ()
    read: dict[str, str] = {}  # each file's absolute path, and the hash of its content
    wrote: dict[str, str] = {}
    workspace: str = ""
    commit: str = ""
    dirty: bool | None = None  # tracked files differed from that commit; None is not known
    task_id: str = ""
    robot: str = ""
    duration: float = 0.0

    @property
    def is_source(self) -> bool:
        return self.tool == SOURCE

    def overview(self) -> dict[str, Any]:
        """Enough to recognise it in a list."""
        inputs = json.dumps(self.inputs, ensure_ascii=False, default=str)
        return {
            "id": self.id,
            "tool": self.tool,
            "inputs": self.inputs if len(inputs) <= 300 else f"{inputs[:300]}...",
            "status": self.status,
            "parents": self.parents,
        }


def inputs_key(tool: str, inputs: Any) -> str:
    """The same for the same call, whatever the order of its keys, and for 2 as for 2.0."""
    text = json.dumps(inputs, default=str)
    plain = json.loads(text, parse_float=lambda n: int(f) if (f := float(n)).is_integer() else f)
    return hashlib.sha256(json.dumps([tool, plain], sort_keys=True).encode()).hexdigest()
