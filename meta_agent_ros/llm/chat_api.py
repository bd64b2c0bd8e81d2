"""The Chat Completions API: DeepSeek, Qwen, llama.cpp, Ollama, vLLM and the like."""

from collections import defaultdict
from typing import Any

import openai

from meta_agent_ros.llm.model import (
    BrokenStreamError,
    Message,
    Reply,
    Request,
    Stop,
    ToolCall,
    Usage,
)
from meta_agent_ros.llm.settings import Endpoint
from meta_agent_ros.llm.wire import explained, stream_events

_STOPS: dict[str, Stop] = {"length": "length", "content_filter": "refusal"}
_OUT_OF_RESOURCES = "insufficient_system_resource"  # DeepSeek's word for a reply that it gave up


def openai_client(endpoint: Endpoint) -> openai.OpenAI:
    # With no key given, the SDK would send OPENAI_API_KEY to this other server.
    return openai.OpenAI(
        api_key=endpoint.api_key or "none", base_url=endpoint.base_url, max_retries=endpoint.retries
    )


class ChatApi:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._origin = f"chat:{endpoint.model}"
        self._client = openai_client(endpoint)

    def send(self, request: Request) -> Reply:
        system = {"role": "system", "content": request.system}
        body: dict[str, Any] = {
            "model": self._endpoint.model,
            "messages": [system, *map(self._message, request.messages)],
            "max_tokens": self._endpoint.max_output_tokens,
            "stream_options": {"include_usage": True},
            "extra_body": self._thinking(),
        }
        if request.tools:
            functions = (
                {"name": tool.name, "description": tool.description, "parameters": tool.schema}
                for tool in request.tools
            )
            body["tools"] = [{"type": "function", "function": each} for each in functions]
        with explained(openai.APIError):
            stream = self._client.chat.completions.create(
                **body, stream=True, timeout=request.timeout
            )
        return self._read(stream, request)

    def _thinking(self) -> dict[str, Any]:
        endpoint = self._endpoint
        on = endpoint.thinking != "off"
        match endpoint.provider.thinking_switch:
            case "deepseek":
                effort = {"reasoning_effort": endpoint.effort} if on and endpoint.effort else {}
                return {"thinking": {"type": "enabled" if on else "disabled"}, **effort}
            case "qwen":
                budget = {"thinking_budget": endpoint.thinking_budget} if on else {}
                return {"enable_thinking": on, **budget}
            case "template":
                return {"chat_template_kwargs": {"enable_thinking": on}}
        return {}

    def _message(self, message: Message) -> dict[str, Any]:
        sent: dict[str, Any] = {"role": message.role, "content": message.text}
        if message.role == "tool":
            sent["tool_call_id"] = message.call_id
        if message.calls:
            sent["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.well_formed()},
                }
                for call in message.calls
            ]
        if message.origin == self._origin and message.native:
            sent |= message.native
        elif message.role == "assistant" and self._endpoint.provider.thinking_switch == "deepseek":
            sent["reasoning_content"] = ""  # required, even where another model wrote the turn
        return sent

    def _read(self, stream: Any, request: Request) -> Reply:
        texts: dict[str, list[str]] = defaultdict(list)
        drafts: list[dict[str, Any]] = []
        by_index: dict[int | None, dict[str, Any]] = {}
        counts: dict[str, Any] = {}
        reason = ""
        for chunk in stream_events(stream, request):
            counts = chunk.get("usage") or counts
            for choice in (chunk.get("choices") or [])[:1]:
                reason = choice.get("finish_reason") or reason
                delta = choice.get("delta") or {}
                for key in "content", "reasoning_content", "reasoning":
                    if delta.get(key):
                        texts[key].append(delta[key])
                request.on_text(delta.get("content") or "")
                for part in delta.get("tool_calls") or ():
                    function = part.get("function") or {}
                    draft = by_index.get(part.get("index"))
                    # Some servers give every call the same index, and tell them apart by id.
                    renamed = function.get("name") and part.get("id")
                    if draft is None or (renamed and part["id"] != draft["id"]):
                        draft = {"id": part.get("id") or "", "name": "", "arguments": []}
                        by_index[part.get("index")] = draft
                        drafts.append(draft)
                    draft["name"] = draft["name"] or function.get("name") or ""
                    draft["arguments"].append(function.get("arguments") or "")
        if reason in ("", _OUT_OF_RESOURCES):
            raise BrokenStreamError(f"the reply ended early {reason}".strip())
        text = "".join(texts.pop("content", ()))
        calls = tuple(ToolCall(d["id"], d["name"], "".join(d["arguments"])) for d in drafts)
        thinking = {key: "".join(parts) for key, parts in texts.items()}
        message = Message("assistant", text, calls, native=thinking, origin=self._origin)
        return Reply(message, _STOPS.get(reason, "end"), _usage(counts))


def _usage(counts: dict[str, Any]) -> Usage:
    details = counts.get("prompt_tokens_details") or {}
    cached = counts.get("prompt_cache_hit_tokens") or details.get("cached_tokens") or 0
    fresh = max(0, (counts.get("prompt_tokens") or 0) - cached)
    return Usage(fresh, counts.get("completion_tokens") or 0, cached)
