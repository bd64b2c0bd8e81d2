"""Turns what a tool returns into what a model is told."""

import json
import re
from typing import Any

from pydantic_core import to_json


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return to_json(value, inf_nan_mode="null", bytes_mode="base64", fallback=_plain).decode()


def as_data(value: Any) -> Any:
    """The value as plain JSON data."""
    return as_text(value) if isinstance(value, str) else json.loads(as_text(value))


def truncate(text: str, limit: int) -> str:
    """Keeps the start and the end, where results and errors tend to be."""
    if len(text) <= limit:
        return text
    note = f"\n[cut to fit: {len(text):,} characters in all]\n"
    room = max(4, limit - len(note))
    return text[: room - room // 4] + note + text[-(room // 4) :]


def urls_in(text: str) -> set[str]:
    """Each without its fragment, both with and without the punctuation that follows it."""
    found = re.findall(r"""https?://[^\s<>"'`#]+""", text)
    return {
        each for url in found for each in (url, url.removesuffix(")"), url.rstrip(".,;:!?)]。，"))
    }


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
