"""What the three vendor APIs have in common."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from meta_agent_ros.llm.model import (
    BrokenStreamError,
    ContextOverflowError,
    ModelError,
    Reply,
    Request,
)

_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|prompt is too long|range of input length", re.IGNORECASE
)


class Wire(Protocol):
    def send(self, request: Request) -> Reply: ...


@contextmanager
def explained(sdk_error: type[Exception]) -> Iterator[None]:
    """Turns what an SDK raises, once its own retries are spent, into a ModelError."""
    try:
        yield
    except sdk_error as error:
        status = getattr(error, "status_code", None)
        overflow = status in (400, 413) and _OVERFLOW.search(str(error))
        cause = f" ({error.__cause__})" if status is None and error.__cause__ else ""
        raise (ContextOverflowError if overflow else ModelError)(f"{error}{cause}") from None


def stream_events(stream: Any, request: Request) -> Iterable[dict[str, Any]]:
    """An SDK stream as plain data. Closing it early stops the server generating."""
    try:
        with stream:
            for event in stream:
                if request.abandoned():
                    return
                yield event.to_dict(warnings=False)
    except Exception as error:  # the SDK's, the HTTP library's or the JSON parser's
        kind = ContextOverflowError if _OVERFLOW.search(str(error)) else BrokenStreamError
        raise kind(f"the reply broke off: {error}") from None
