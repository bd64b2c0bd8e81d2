"""The one event stream: terminal progress, --json lines, ROS feedback and stored traces."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Event:
    """Something that happened: `message` is for people, `kind` and `data` for programs."""

    kind: str
    message: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)
    task_id: str = ""
    time: float = field(default_factory=time.time)

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False, default=str)


EventSink = Callable[[Event], None]


def ignore_event(event: Event) -> None:
    """The sink for callers that want no progress."""
