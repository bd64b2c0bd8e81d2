"""What is sent to a model and what comes back, whoever the vendor is."""

import base64
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

from pydantic_core import from_json

from meta_agent_ros.errors import MetaAgentError

Stop = Literal["end", "length", "refusal", "pause"]
IMAGE_TOKENS = 1400  # about the most that a vendor counts for 1024 by 1024 pixels


class ModelError(MetaAgentError):
    """The model gave no usable reply."""


class BrokenStreamError(ModelError):
    """The reply began and did not end. The SDKs do not retry this."""


class ContextOverflowError(ModelError):
    """The request is longer than the model's context."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # as the model wrote them, so perhaps not JSON

    def parsed(self) -> dict[str, Any] | None:
        """The arguments, or None if they are not a JSON object."""
        try:
            value = from_json(self.arguments.strip() or "{}", allow_inf_nan=False)
        except (ValueError, TypeError):
            return None
        return value if isinstance(value, dict) else None

    def well_formed(self) -> str:
        """Servers refuse a history that holds malformed arguments."""
        return self.arguments if self.parsed() else "{}"


@dataclass(frozen=True)
class Image:
    media_type: str  # image/png or image/jpeg
    data: str = field(repr=False)  # in base64

    @classmethod
    def of(cls, content: bytes, media_type: str = "image/png") -> "Image":
        return cls(media_type, base64.b64encode(content).decode())

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""  # which call a tool message answers
    is_error: bool = False
    native: Any = None  # the vendor's own form of the reply, with its thinking
    origin: str = ""  # `native` goes back only to where it came from
    images: tuple[Image, ...] = ()  # of a tool message

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Message":
        calls = tuple(ToolCall(**call) for call in data["calls"])
        images = tuple(Image(**image) for image in data.get("images", ()))
        return cls(**{**data, "calls": calls, "images": images})

    def to_dict(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return plain | {name: [vars(each) for each in plain[name]] for name in ("calls", "images")}

    @cached_property
    def tokens(self) -> int:
        visible = self.text + "".join(call.name + call.arguments for call in self.calls)
        native = json.dumps(self.native, ensure_ascii=False) if self.native else ""
        words = max(estimate_tokens(visible), estimate_tokens(native))
        return 8 + words + IMAGE_TOKENS * len(self.images)


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: Mapping[str, Any]

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(self.name + self.description + json.dumps(self.schema))


@dataclass(frozen=True)
class Usage:
    """Tokens. The three kinds of input do not overlap."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    estimated: bool = False  # the server did not count them


@dataclass(frozen=True)
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    purpose: str = "turn"  # or plan, step, audit, reflection, summary, compaction
    timeout: float = 300.0  # the longest silence of the server
    on_text: Callable[[str], None] = lambda text: None
    on_warning: Callable[[str], None] = lambda text: None
    abandoned: Callable[[], bool] = lambda: False  # nobody waits for the reply any more
    on_reasoning: Callable[[str], None] = lambda text: None
    dropped_images: int = 0  # earlier messages that have been rewritten without theirs

    @property
    def tokens(self) -> int:
        parts = sum(m.tokens for m in self.messages) + sum(tool.tokens for tool in self.tools)
        return estimate_tokens(self.system) + parts


@dataclass(frozen=True)
class Reply:
    message: Message
    stop: Stop = "end"
    usage: Usage = field(default_factory=Usage)
    model: str = ""
    cost: float | None = None  # US dollars; None where the model has no price


class Model(Protocol):
    @property
    def input_limit(self) -> int:
        """How many tokens a request may hold, leaving room for the reply."""

    def complete(self, request: Request) -> Reply:
        """Blocks until the reply is whole, or raises ModelError."""


def estimate_tokens(text: str) -> int:
    """On the high side for English, and about right for JSON and Chinese."""
    return len(text.encode(errors="replace")) // 3
