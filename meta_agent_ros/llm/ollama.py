"""Ollama drops the start of a prompt that is longer than its context, and does not say so."""

import httpx

from meta_agent_ros.llm.settings import Endpoint

FINGERPRINT = "fp_ollama"  # in each chunk that it streams
REMEDY = "If it is Ollama, start it with OLLAMA_CONTEXT_LENGTH=32768 or more"
_LEAST_CONTEXT = 2048
# Our estimate takes 3 bytes for a token. No tokeniser gets this much more out of a long prompt.
_GREATEST_OVERESTIMATE = 1.8


def loaded_context(endpoint: Endpoint) -> int | None:
    """The context that the model is loaded with, which its compatible API cannot tell or set."""
    address = f"{endpoint.base_url.rstrip('/').removesuffix('/v1')}/api/ps"
    headers = {"Authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}
    names = {endpoint.model.lower(), f"{endpoint.model.lower()}:latest"}
    try:
        loaded = httpx.get(address, headers=headers, timeout=5).json()["models"]
        return next(int(m["context_length"]) for m in loaded if m["name"].lower() in names) or None
    except (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError, StopIteration):
        return None  # an older release, or a proxy that passes only the compatible API


def seems_cut(estimated: int, counted: int) -> bool:
    """Whether a server's own count of a prompt is too small to be of all of it."""
    at_a_default = any(abs(counted - size) <= 2 for size in (_LEAST_CONTEXT, 2 * _LEAST_CONTEXT))
    too_few = estimated > max(2 * _LEAST_CONTEXT, _GREATEST_OVERESTIMATE * counted)
    return counted > 0 and (too_few or (at_a_default and estimated > counted))
