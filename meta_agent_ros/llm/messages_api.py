"""Anthropic's Messages API, which Qwen also serves."""

import hashlib
import json
from typing import Any

import anthropic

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

Block = dict[str, Any]

_CACHE = {"cache_control": {"type": "ephemeral"}}
_STOPS: dict[str, Stop] = {
    "end_turn": "end",
    "tool_use": "end",
    "stop_sequence": "end",
    "pause_turn": "pause",
    "refusal": "refusal",
}  # any other reason means that the output cannot be taken as whole


class MessagesApi:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._client = anthropic.Anthropic(
            api_key=endpoint.api_key or "none",
            base_url=endpoint.base_url,
            max_retries=endpoint.retries,
        )

    def send(self, request: Request) -> Reply:
        origin = self._origin(request)
        with explained(anthropic.APIError):
            stream = self._client.messages.create(
                **self._body(request, origin), stream=True, timeout=request.timeout
            )
        return _read(stream, request, origin)

    def _origin(self, request: Request) -> str:
        """Thinking is signed for one model, and newer ones bind it to what came before it."""
        if self._endpoint.thinking == "budget":
            return f"messages:{self._endpoint.model}"
        opening = [request.system, request.messages[0].text, *(t.name for t in request.tools)]
        opening += [str(request.dropped_images)] if request.dropped_images else []
        digest = hashlib.sha256(json.dumps(opening).encode()).hexdigest()[:12]
        return f"messages:{self._endpoint.model}:{digest}"

    def _body(self, request: Request, origin: str) -> dict[str, Any]:
        endpoint = self._endpoint
        turns: list[dict[str, Any]] = []
        for message in request.messages:
            role = "assistant" if message.role == "assistant" else "user"
            if not turns or turns[-1]["role"] != role:
                turns.append({"role": role, "content": []})
            turns[-1]["content"] += _blocks(message, origin)
        if turns[-1]["role"] == "user":
            turns[-1]["content"][-1] |= _CACHE
        body: dict[str, Any] = {
            "model": endpoint.model,
            "max_tokens": endpoint.max_output_tokens,
            "system": [{"type": "text", "text": request.system, **_CACHE}],
            "messages": turns,
        }
        may_be_newer = not endpoint.listed and "adaptive" in endpoint.provider.thinking_styles
        if endpoint.thinking == "budget" or not may_be_newer:  # those refuse `disabled`
            body["thinking"] = {"type": "disabled"}
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in request.tools
            ]
        if endpoint.thinking == "adaptive":
            body["thinking"] = {"type": "adaptive"}
            if endpoint.effort:
                body["output_config"] = {"effort": endpoint.effort}
        elif endpoint.thinking == "budget" and not _began_without_thinking(request, origin):
            body["thinking"] = {"type": "enabled", "budget_tokens": endpoint.thinking_budget}
            if beta := endpoint.provider.budget_beta:
                body["extra_headers"] = {"anthropic-beta": beta}
        return body


def _began_without_thinking(request: Request, origin: str) -> bool:
    """Budgeted thinking cannot be switched on amid tool calls whose own thinking is gone."""
    for message in reversed(request.messages):
        if message.role == "user":
            return False
        if message.calls and message.origin != origin:
            return True
    return False


def _blocks(message: Message, origin: str) -> list[Block]:
    if message.role == "tool":
        result: Block = {"tool_use_id": message.call_id, "content": message.text}
        if message.images:
            sources = ({"type": "base64", **vars(image)} for image in message.images)
            images = [{"type": "image", "source": source} for source in sources]
            result["content"] = [{"type": "text", "text": message.text}, *images]
        return [{"type": "tool_result", **result, "is_error": message.is_error}]
    if message.origin == origin and message.native:
        return list(message.native)
    blocks: list[Block] = [{"type": "text", "text": message.text}] if message.text.strip() else []
    blocks += [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.parsed() or {}}
        for call in message.calls
    ]
    return blocks or [{"type": "text", "text": "(nothing)"}]


def _read(stream: Any, request: Request, origin: str) -> Reply:
    # The SDK's accumulator completes partial JSON, which would turn half a call into a call.
    blocks: dict[int, Block] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    counts: dict[str, Any] = {}
    reason, whole = "", False
    for event in stream_events(stream, request):
        if event["type"] == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event["type"] == "content_block_delta":
            for key in event["delta"].keys() & {"text", "thinking", "signature", "partial_json"}:
                pieces.setdefault((event["index"], key), []).append(event["delta"][key])
            request.on_text(event["delta"].get("text", ""))
            request.on_reasoning(event["delta"].get("thinking", ""))
        elif event["type"] == "message_delta":
            reason = event["delta"].get("stop_reason") or reason
        whole = whole or event["type"] == "message_stop"
        usage = event.get("message", event).get("usage") or {}
        counts |= {key: count for key, count in usage.items() if count}
    if not whole:
        raise BrokenStreamError("the reply ended early")
    for (index, key), parts in pieces.items():
        blocks[index][key] = (blocks[index].get(key) or "") + "".join(parts)
    calls = []
    for block in blocks.values():
        if block["type"] == "tool_use":
            arguments = block.pop("partial_json", "") or json.dumps(block["input"])
            calls.append(ToolCall(block["id"], block["name"], arguments))
            block["input"] = calls[-1].parsed() or {}
    text = "".join(block["text"] for block in blocks.values() if block["type"] == "text")
    native = [b for b in blocks.values() if b["type"] != "text" or b["text"].strip()]
    kinds = ("input", "output", "cache_read_input", "cache_creation_input")
    return Reply(
        Message(
            "assistant", text, tuple(calls), native=native if text or calls else [], origin=origin
        ),
        _STOPS.get(reason, "length"),
        Usage(*(counts.get(f"{kind}_tokens", 0) for kind in kinds)),
    )
