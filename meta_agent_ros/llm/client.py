"""A configured model and its fallback, as one Model."""

import json
import os
import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace

from meta_agent_ros.llm.catalog import Catalog
from meta_agent_ros.llm.model import (
    BrokenStreamError,
    ContextOverflowError,
    Message,
    ModelError,
    Reply,
    Request,
    ToolCall,
    Usage,
)
from meta_agent_ros.llm.settings import Endpoint, ModelSettings, choose_endpoints
from meta_agent_ros.llm.wire import Wire

MAX_ERROR_LENGTH = 600
MAX_IMAGES = 16  # in a request: the latest
_ABOUT_IMAGES = re.compile(r"image|vision|multi-?modal", re.IGNORECASE)


class ModelClient:
    def __init__(
        self,
        model: ModelSettings | None = None,
        fallback: ModelSettings | None = None,
        *,
        catalog: Catalog | None = None,
        environ: Mapping[str, str] = os.environ,
    ) -> None:
        """Raises InputError, saying how to set a model, if none is set."""
        table = (catalog or Catalog()).over_shipped()
        self.endpoints: Sequence[Endpoint] = choose_endpoints(
            model or ModelSettings(), fallback, table, environ
        )
        self._wires: dict[int, Wire] = {}
        self._blind = {index for index, each in enumerate(self.endpoints) if not each.images}

    @property
    def input_limit(self) -> int:
        told = (getattr(wire, "context_window", None) for wire in list(self._wires.values()))
        stated = (each.context_window - each.max_output_tokens for each in self.endpoints)
        return min([*stated, *(window * 7 // 8 for window in told if window)])

    def complete(self, request: Request) -> Reply:
        failures: list[str] = []
        for index, endpoint in enumerate(self.endpoints):
            if failures:
                request.on_warning(f"{failures[-1]}; falling back to {endpoint.model}")
            try:
                return _priced(self._send_what_it_takes(index, request), request, endpoint)
            except ModelError as error:
                failures.append(self._without_keys(f"{endpoint.model}: {error}"))
                if isinstance(error, ContextOverflowError):
                    raise ContextOverflowError(failures[-1]) from None
            if request.abandoned():
                break
        raise ModelError("; ".join(failures))

    def _send_what_it_takes(self, index: int, request: Request) -> Reply:
        """Whether a server's model takes images often shows only when it refuses one."""
        if index not in self._blind:
            try:
                return self._send(index, _with_latest_images(request, MAX_IMAGES))
            except ModelError as error:
                sent = any(message.images for message in request.messages)
                if not (sent and _ABOUT_IMAGES.search(str(error))):
                    raise
                request.on_warning(self._without_keys(f"{error}; asking again without images"))
        reply = self._send(index, _with_latest_images(request, 0))
        self._blind.add(index)
        return reply

    def _send(self, index: int, request: Request) -> Reply:
        if index not in self._wires:
            self._wires[index] = _wire(self.endpoints[index])
        try:
            try:
                return self._wires[index].send(request)
            except BrokenStreamError as error:
                if request.abandoned() or not self.endpoints[index].retries:
                    raise
                request.on_warning(self._without_keys(f"{error}; asking again"))
                return self._wires[index].send(request)
        except (KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"the server's reply does not follow its API: {error!r}") from None

    def _without_keys(self, text: str) -> str:
        """Servers quote a wrong key back."""
        for endpoint in self.endpoints:
            if endpoint.api_key:
                text = text.replace(endpoint.api_key, "[key]")
        return text[:MAX_ERROR_LENGTH]


def _wire(endpoint: Endpoint) -> Wire:
    if endpoint.provider.api == "messages":
        from meta_agent_ros.llm.messages_api import MessagesApi

        return MessagesApi(endpoint)
    if endpoint.provider.api == "responses":
        from meta_agent_ros.llm.responses_api import ResponsesApi

        return ResponsesApi(endpoint)
    from meta_agent_ros.llm.chat_api import ChatApi

    return ChatApi(endpoint)


def _with_latest_images(request: Request, room: int) -> Request:
    why = "it is old" if room else "this model takes none"
    messages, dropped = [], 0
    for message in reversed(request.messages):
        room -= len(message.images)
        if message.images and room < 0:
            text = f"{message.text}\n[You are not shown the image: {why}]"
            message = replace(message, text=text, images=())
            dropped += 1
        messages.append(message)
    return replace(request, messages=messages[::-1], dropped_images=dropped)


def _priced(reply: Reply, request: Request, endpoint: Endpoint) -> Reply:
    usage = reply.usage
    if usage == Usage():
        usage = Usage(request.tokens, reply.message.tokens, estimated=True)
    cost = endpoint.cost(usage)
    message = _with_unique_ids(_as_unicode(reply.message), request)
    return Reply(message, reply.stop, usage, endpoint.model, cost)


def _as_unicode(message: Message) -> Message:
    """JSON can carry half of a character, which can be neither stored nor sent back."""

    def whole(text: str) -> str:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    calls = tuple(ToolCall(c.id, whole(c.name), whole(c.arguments)) for c in message.calls)
    native = json.loads(whole(json.dumps(message.native, ensure_ascii=False)))
    return replace(message, text=whole(message.text), calls=calls, native=native)


def _with_unique_ids(message: Message, request: Request) -> Message:
    """Local servers leave ids out or count from zero in each reply, which vendors refuse."""
    used = {"", *(call.id for earlier in request.messages for call in earlier.calls)}
    calls = []
    for call in message.calls:
        calls.append(replace(call, id=f"call_{uuid.uuid4().hex[:16]}") if call.id in used else call)
        used.add(call.id)
    if tuple(calls) == message.calls:
        return message
    native = None if isinstance(message.native, list) else message.native  # a list holds the ids
    return replace(message, calls=tuple(calls), native=native)
