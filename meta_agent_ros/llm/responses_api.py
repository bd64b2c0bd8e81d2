"""OpenAI's Responses API. Nothing is stored there: reasoning travels encrypted in the history."""

from typing import Any

import openai

from meta_agent_ros.llm.chat_api import openai_client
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


class ResponsesApi:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._origin = f"responses:{endpoint.model}"
        self._client = openai_client(endpoint)

    def send(self, request: Request) -> Reply:
        endpoint = self._endpoint
        body: dict[str, Any] = {
            "model": endpoint.model,
            "instructions": request.system,
            "input": [item for message in request.messages for item in self._items(message)],
            "max_output_tokens": endpoint.max_output_tokens,
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "tools": [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.schema,
                    "strict": False,  # strict schemas cannot hold a mapping by joint name
                }
                for tool in request.tools
            ],
        }
        if effort := "none" if endpoint.thinking == "off" else endpoint.effort:
            body["reasoning"] = {"effort": effort}
        with explained(openai.APIError):
            stream = self._client.responses.create(**body, stream=True, timeout=request.timeout)
        response, failure = None, "the reply ended early"
        for event in stream_events(stream, request):
            if event["type"] == "response.output_text.delta":
                request.on_text(event["delta"])
            elif event["type"].startswith("response.reasoning") and "delta" in event:
                request.on_reasoning(event["delta"])
            elif event["type"] in ("response.completed", "response.incomplete"):
                response = event["response"]
            elif event["type"] in ("response.failed", "error"):
                failure = f"the reply failed: {event.get('response', {}).get('error') or event}"
        if response is None:
            raise BrokenStreamError(failure)
        return self._reply(response)

    def _items(self, message: Message) -> list[dict[str, Any]]:
        if message.role == "tool":
            output: dict[str, Any] = {"call_id": message.call_id, "output": message.text}
            if message.images:
                images = [{"type": "input_image", "image_url": each.url} for each in message.images]
                output["output"] = [{"type": "input_text", "text": message.text}, *images]
            return [{"type": "function_call_output", **output}]
        if message.origin == self._origin and message.native:
            return list(message.native)
        text = [{"role": message.role, "content": message.text}] if message.text else []
        return text + [
            {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.well_formed()}
            for c in message.calls
        ]

    def _reply(self, response: dict[str, Any]) -> Reply:
        items = response["output"]
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
        calls = tuple(
            ToolCall(item["call_id"], item["name"], item["arguments"])
            for item in items
            if item["type"] == "function_call"
        )
        cut = (response.get("incomplete_details") or {}).get("reason")
        stop: Stop = "length" if response["status"] == "incomplete" else "end"
        if cut == "content_filter" or any(part["type"] == "refusal" for part in parts):
            stop = "refusal"
        counts = response.get("usage") or {}
        details = counts.get("input_tokens_details") or {}
        read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
        fresh = max(0, counts.get("input_tokens", 0) - read - written)
        # A reasoning item is refused without the item that followed it.
        native = items if stop == "end" and (text or calls) else None
        message = Message("assistant", text, calls, native=native, origin=self._origin)
        return Reply(message, stop, Usage(fresh, counts.get("output_tokens", 0), read, written))
