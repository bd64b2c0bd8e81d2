"""A loopback server that speaks the vendors' three APIs, and enforces their documented rules."""

import json
import os
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "sk-loopback-0123456789"
VENDORS = {
    "anthropic": "claude-sonnet-5",
    "qwen": "qwen3.7-plus",
    "deepseek": "deepseek-v4-pro",
    "qwen-openai": "qwen3.7-plus",
    "openai": "gpt-6-luna",
    "compatible": "local",
    "gemini": "gemini-3.8-flash",
    "ollama": "qwen3",
}


def is_model_variable(name):
    name = name.upper()
    prefixes = ("META_AGENT_", "ANTHROPIC_", "OPENAI_")
    return name.startswith(prefixes) or name.endswith(("_API_KEY", "_PROXY"))


@pytest.fixture(autouse=True)
def no_real_vendor(monkeypatch):
    """With no key in the environment, no vendor's own address can be chosen."""
    for name in filter(is_model_variable, list(os.environ)):
        monkeypatch.delenv(name)
    # Nor is any certificate trusted, which spares each new client the reading of them all.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", os.devnull)


@dataclass
class Turn:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments as text)
    status: int = 200
    error: str = "try again"
    fault: str = ""  # cut, closed, error_event, length, refusal or hang
    usage: bool = True


class VendorServer:
    """Plays `script`, a list of turns or a function of the request, under /<vendor>/."""

    def __init__(self, script=()):
        self.script = script if callable(script) else list(script)
        self.requests, self.keys, self.refusals, self.issued = [], [], [], {}
        self.betas = []
        self.loaded_context = None  # as Ollama tells it
        self.hanging, self.closing = threading.Event(), threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def url(self, vendor="compatible"):
        return f"http://127.0.0.1:{self._http.server_port}/{vendor}"

    def settings(self, vendor="compatible", **more):
        place = {"provider": vendor, "name": VENDORS[vendor], "base_url": self.url(vendor)}
        return place | {"api_key": KEY} | more


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        loaded = {"name": "qwen3:latest", "context_length": self.server.owner.loaded_context}
        data = json.dumps({"models": [loaded]}).encode()
        self.send_response(200 if self.path.endswith("/api/ps") else 404)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_POST(self):
        server, vendor = self.server.owner, self.path.split("/")[1]
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        key = self.headers["x-api-key"] or self.headers["authorization"].removeprefix("Bearer ")
        server.requests.append(body)
        server.keys.append(key)
        server.betas.append(self.headers["anthropic-beta"])
        check, stream = _APIS[self.path.rsplit("/", 1)[1]]
        if key != KEY and vendor != "compatible":
            return self._fail(401, f"Incorrect API key provided: {key}")
        try:
            assert body["stream"], "only streaming is served"
            thinks = check(vendor, body, server.issued)
        except AssertionError as error:
            server.refusals.append(str(error))
            return self._fail(400, str(error))
        turn = server.script(body) if callable(server.script) else server.script.pop(0)
        if turn.status != 200:
            return self._fail(turn.status, turn.error)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        if turn.fault == "hang":
            server.hanging.set()
            server.closing.wait()
            self.close_connection = True
            return None
        number = len(server.requests)
        calls = [(f"call_{number}_{i}", *call) for i, call in enumerate(turn.calls)]
        thought = f"thought {number}" if thinks else None
        server.issued |= {call[0]: (body["model"], thought) for call in calls}
        for event in stream(turn, calls, thought, body):
            if event is _MID_CALL and turn.fault in ("cut", "closed", "error_event"):
                break
            if event is not _MID_CALL:
                self._send(event)
        if turn.fault == "error_event":
            self._send({"type": "error", "error": {"type": "overloaded_error", "message": "busy"}})
        self.close_connection = True
        if turn.fault != "cut":
            self.wfile.write(b"0\r\n\r\n")
        return None

    def _send(self, event):
        name = f"event: {event['type']}\n" if "type" in event else ""
        data = f"{name}data: {json.dumps(event)}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _fail(self, status, message):
        data = json.dumps(
            {"type": "error", "error": {"type": "error", "message": message}}
        ).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def end_headers(self):
        self.send_header("connection", "close")
        super().end_headers()


_MID_CALL = object()


def _check_messages(vendor, body, issued):
    thinking, turns = body.get("thinking", {"type": "adaptive"}), body["messages"]
    old = vendor == "qwen" or "haiku-4" in body["model"]
    assert thinking["type"] != ("adaptive" if old else "enabled"), "unsupported thinking type"
    assert thinking["type"] != "disabled" or "5-5" not in body["model"], "it always thinks"
    if thinking["type"] == "enabled":
        assert 1024 <= thinking["budget_tokens"] < body["max_tokens"], "bad thinking budget"
    assert "temperature" not in body and "tool_choice" not in body, "not with thinking"
    assert json.dumps(body).count('"cache_control"') <= 4, "too many cache breakpoints"
    assert [t["role"] for t in turns] == ["user", "assistant"] * (len(turns) // 2) + ["user"]
    waiting = []
    asked = max(
        i for i, t in enumerate(turns) if t["role"] == "user" and "text" in t["content"][-1]
    )
    for index, turn in enumerate(turns):
        blocks = turn["content"]
        assert blocks and all(b["text"].strip() for b in blocks if b["type"] == "text"), "empty"
        results = [b["tool_use_id"] for b in blocks if b["type"] == "tool_result"]
        assert [b.get("tool_use_id") for b in blocks[: len(waiting)]] == waiting == results, "pair"
        uses = [b for b in blocks if b["type"] == "tool_use"]
        assert all(isinstance(use["input"], dict) for use in uses), "input must be an object"
        waiting = [use["id"] for use in uses]
        signed = [b for b in blocks if "thinking" in b["type"]]
        if uses and (signed or (thinking["type"] == "enabled" and index > asked)):
            model, thought = issued.get(waiting[0], ("", None))
            assert model == body["model"], "invalid signature in thinking block"
            assert blocks[:2] == _signed(thought), "thinking blocks must come back unchanged"
    return thinking["type"] != "disabled"


def _signed(thought):
    return [
        {"type": "thinking", "thinking": "", "signature": f"signed {thought}"},
        {"type": "redacted_thinking", "data": f"hidden {thought}"},
    ]


def _stream_messages(turn, calls, thought, body):
    def start(index, block):
        return {"type": "content_block_start", "index": index, "content_block": block}

    def delta(index, kind, **value):
        return {"type": "content_block_delta", "index": index, "delta": {"type": kind, **value}}

    usage = {"input_tokens": 100, "output_tokens": 1, "cache_read_input_tokens": 900}
    yield {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": usage}}
    if thought:
        yield start(0, {"type": "thinking", "thinking": "", "signature": ""})
        yield delta(0, "signature_delta", signature=f"signed {thought}")
        yield start(1, _signed(thought)[1])
    yield start(2, {"type": "text", "text": ""})
    for part in turn.text[:3], turn.text[3:]:
        yield delta(2, "text_delta", text=part)
    for index, (call_id, name, arguments) in enumerate(calls, 3):
        yield start(index, {"type": "tool_use", "id": call_id, "name": name, "input": {}})
        yield delta(index, "input_json_delta", partial_json=arguments[:-3])
        yield _MID_CALL
        yield delta(index, "input_json_delta", partial_json=arguments[-3:])
    reason = {"length": "max_tokens", "refusal": "refusal"}.get(turn.fault)
    reason = reason or ("tool_use" if calls else "end_turn")
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": reason},
        "usage": {"output_tokens": 50},
    }
    yield {"type": "message_stop"}


def _check_chat(vendor, body, issued):
    assert vendor != "openai", "function tools with reasoning need /v1/responses"
    assert body.get("tool_choice") != "required", "not with thinking"
    thinks = body.get("thinking") == {"type": "enabled"} or body.get("enable_thinking")
    if body.get("enable_thinking"):
        assert body.get("thinking_budget", 0) > 0, "thinking_budget must be positive"
    waiting = []
    for message in body["messages"]:
        if message["role"] == "tool":
            assert waiting and waiting.pop(0) == message["tool_call_id"], "result without a call"
            continue
        assert not waiting, "call without a result"
        for call in message.get("tool_calls", ()):
            waiting.append(call["id"])
            assert _is_object(call["function"]["arguments"]), "arguments must be JSON"
        if vendor == "deepseek" and thinks and waiting:
            model, thought = issued.get(waiting[0], ("", None))
            expected = thought if model == body["model"] and thought else ""
            assert message.get("reasoning_content") == expected, "reasoning_content must come back"
        if vendor == "gemini" and waiting:
            model, thought = issued.get(waiting[0], ("", None))
            expected = thought if model == body["model"] else "skip_thought_signature_validator"
            signed = message["tool_calls"][0].get("extra_content")
            assert signed == _signature(expected), "function call is missing a thought_signature"
    assert not waiting, "call without a result"
    return thinks or vendor == "gemini"


def _signature(thought):
    return {"google": {"thought_signature": thought}}


def _is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def _stream_chat(turn, calls, thought, body):
    def chunk(reason=None, **delta):
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    gemini = "gemini" in body["model"]
    yield chunk(role="assistant", content=None, reasoning_content=None if gemini else thought)
    for part in turn.text[:3], turn.text[3:]:
        yield chunk(content=part)
    for index, (call_id, name, arguments) in enumerate(calls):
        if gemini:  # each call whole, with no index, and only the first signed
            whole = {"id": call_id, "function": {"name": name, "arguments": arguments}}
            yield chunk(
                tool_calls=[whole | ({} if index else {"extra_content": _signature(thought)})]
            )
            yield _MID_CALL
            continue
        function = {"name": name, "arguments": arguments[:-3]}
        yield chunk(tool_calls=[{"index": index, "id": call_id, "function": function}])
        yield _MID_CALL
        yield chunk(tool_calls=[{"index": index, "function": {"arguments": arguments[-3:]}}])
    reason = {"length": "length", "refusal": "content_filter"}.get(turn.fault)
    yield chunk(reason or ("tool_calls" if calls else "stop"))
    if turn.usage and body.get("stream_options", {}).get("include_usage"):
        usage = {"prompt_tokens": 1000, "completion_tokens": 50}
        if "deepseek" in body["model"]:
            yield {"choices": [], "usage": usage | {"prompt_cache_hit_tokens": 900}}
        else:
            yield {
                "choices": [],
                "usage": usage | {"prompt_tokens_details": {"cached_tokens": 900}},
            }


def _check_responses(vendor, body, issued):
    items = body["input"]
    ids = {
        kind: [item["call_id"] for item in items if item.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    }
    assert ids["function_call"] == ids["function_call_output"], "calls and outputs must pair"
    thoughts = {item["encrypted_content"] for item in items if item.get("type") == "reasoning"}
    for item in items:
        if item.get("type") == "function_call" and "id" in item:
            model, thought = issued[item["call_id"]]
            assert model == body["model"], "encrypted content of another model"
            assert not thought or thought in thoughts, "function_call without its reasoning item"
    return body["reasoning"]["effort"] != "none"


def _stream_responses(turn, calls, thought, body):
    items = [{"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": thought}]
    items = items if thought else []
    for part in turn.text[:3], turn.text[3:]:
        yield {"type": "response.output_text.delta", "delta": part}
    if turn.text:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        items.append({"type": "message", "id": "msg", "role": "assistant", "content": content})
    for call_id, name, arguments in calls:
        yield {"type": "response.function_call_arguments.delta", "delta": arguments[:-3]}
        yield _MID_CALL
        call = {"id": f"fc_{call_id}", "call_id": call_id, "name": name, "arguments": arguments}
        items.append({"type": "function_call", **call})
    cut = {"length": "max_output_tokens", "refusal": "content_filter"}.get(turn.fault)
    status = "incomplete" if cut else "completed"
    usage = {"input_tokens": 1000, "output_tokens": 50}
    usage["input_tokens_details"] = {"cached_tokens": 900}
    response = {"status": status, "output": items, "usage": usage}
    response["incomplete_details"] = cut and {"reason": cut}
    yield {"type": f"response.{status}", "response": response}


_APIS = {
    "messages": (_check_messages, _stream_messages),
    "completions": (_check_chat, _stream_chat),
    "responses": (_check_responses, _stream_responses),
}
