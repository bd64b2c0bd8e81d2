"""Serves the robot tools to an MCP host. Its model gets the same gateway and guard as ours."""

import itertools
import json
import secrets
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from meta_agent_ros.events import Event
from meta_agent_ros.llm.model import ToolCall
from meta_agent_ros.redaction import redact
from meta_agent_ros.tools.cancellation import Cancellation, start
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.gateway import Gateway
from meta_agent_ros.tools.permissions import Risk
from meta_agent_ros.tools.sets import (
    calls,
    experience,
    experiments,
    faults,
    frames,
    graph,
    gripper,
    incidents,
    motion,
    provenance,
    robot,
    signals,
    tool_moves,
    tuning,
    workflow,
)
from meta_agent_ros.tools.tool import ToolResult
from meta_agent_ros.tools.toolset import Mode, gather

# A host has its own files and shell.
_ACTING = robot, motion, tool_moves, gripper, tuning, experiments, calls
_LOOKING = graph, frames, faults, incidents, signals, experience, provenance, workflow
_HEARTBEAT = 2.0  # seconds between reports of a call that says nothing itself
_ROUND_TRIPS_SINCE = "2026-07-28"  # from this protocol on, a server asks by ending the request
_APPROVAL = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Approve", "default": False}},
    "required": ["approve"],
}


@dataclass
class _Question:
    text: str
    timeout: float
    answer: Future[str] = field(default_factory=Future)

    def settle(self, reply: Any) -> None:
        """Only a form that was sent with its box ticked is a yes."""
        accepted = getattr(reply, "action", "") == "accept"
        approved = accepted and (reply.content or {}).get("approve") is True
        self.answer.set_result("yes" if approved else "no")


class _Call:
    """Each is a task of its own, so two at once cannot both move a joint."""

    def __init__(
        self,
        params: types.CallToolRequestParams,
        context: ToolContext,
        gateway: Callable[[ToolContext], Gateway],
        can_ask: bool,
    ) -> None:
        self.asked = params.name, json.dumps(params.arguments or {}, sort_keys=True)
        self.cancellation, self.steps = Cancellation(), itertools.count(1)
        self._began, self._log = time.monotonic(), context.emit
        self._updates: SimpleQueue[str | _Question | None] = SimpleQueue()
        call = ToolCall(
            f"mcp-{secrets.token_hex(4)}", params.name, json.dumps(params.arguments or {})
        )

        def run() -> ToolResult:
            with ExitStack() as held:
                own = replace(
                    context,
                    task_id=call.id,
                    cancellation=self.cancellation,
                    until_task_ends=held,
                    emit=self._emit,
                    person=self._ask if can_ask else context.person,
                )
                return gateway(own).call(call)

        self.result = start(run)
        self.result.add_done_callback(lambda _: self._updates.put(None))

    def next_update(self) -> str | _Question | None:
        """Progress in words, a question, or None once there is a result."""
        try:
            return self._updates.get(timeout=_HEARTBEAT)
        except Empty:
            return f"{self.asked[0]} has run for {time.monotonic() - self._began:.0f} s"

    def _emit(self, event: Event) -> None:
        self._log(event)
        if event.message:
            self._updates.put(event.message)

    def _ask(self, text: str, timeout: float) -> str:
        self._updates.put(question := _Question(text.removesuffix(" (yes/no)"), timeout))
        return question.answer.result(timeout)


def build_server(context: ToolContext) -> Server[Any]:
    toolsets = [each.TOOLSET for each in (*(_ACTING if context.robot else ()), *_LOOKING)]
    tools, briefing = gather(toolsets, Mode.ROBOTICS, context)
    vetoes = [each for toolset in toolsets for each in toolset.vetoes]
    waiting: dict[str, tuple[_Call, _Question]] = {}  # by the token that the host brings back

    def gateway(own: ToolContext) -> Gateway:
        return Gateway(tools, own, vetoes=vetoes)

    async def list_tools(_: Any, params: Any) -> types.ListToolsResult:
        listed = [
            types.Tool(
                name=tool.name,
                description=tool.spec.description,
                input_schema=dict(tool.schema),
                annotations=types.ToolAnnotations(
                    read_only_hint=tool.risk is Risk.READ_ONLY, idempotent_hint=tool.idempotent
                ),
            )
            for tool in gateway(context).enabled()
        ]
        return types.ListToolsResult(tools=listed)

    def resumed(params: types.CallToolRequestParams) -> _Call | None:
        call, question = waiting.pop(params.request_state or "", (None, None))
        if call is None or question is None:
            return None
        same = call.asked == (params.name, json.dumps(params.arguments or {}, sort_keys=True))
        question.settle((params.input_responses or {}).get("approval") if same else None)
        return call if same else None

    async def call_tool(
        request: Any, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        session = request.session
        can_ask = bool(session.client_capabilities and session.client_capabilities.elicitation)
        if params.request_state is None:
            call = _Call(params, context, gateway, can_ask)
        elif earlier := resumed(params):
            call = earlier
        else:
            return _shown(ToolResult("denied", "No such call is waiting for approval"))
        # With a limiter of its own, so that `stop` never queues behind other calls.
        alone = anyio.CapacityLimiter(1)
        try:
            while update := await anyio.to_thread.run_sync(
                call.next_update, abandon_on_cancel=True, limiter=alone
            ):
                if isinstance(update, str):
                    await session.report_progress(next(call.steps), message=update)
                elif session.protocol_version < _ROUND_TRIPS_SINCE:
                    update.settle(await _elicit(request, update))
                else:
                    for token in [t for t, (each, _) in waiting.items() if each.result.done()]:
                        del waiting[token]
                    waiting[token := secrets.token_urlsafe()] = call, update
                    return _input_required(update, token)
        except BaseException:
            call.cancellation.cancel("the MCP host cancelled")
            raise
        return _shown(call.result.result())

    return Server(
        "meta_agent_ros",
        instructions=redact(briefing),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve_stdio(server: Server[Any]) -> None:
    """Until the host closes our stdin."""

    async def serve() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(serve)


async def _elicit(request: Any, question: _Question) -> Any:
    with anyio.move_on_after(question.timeout), suppress(MCPError):
        return await request.session.elicit_form(question.text, _APPROVAL, request.request_id)
    return None


def _input_required(question: _Question, token: str) -> types.InputRequiredResult:
    form = types.ElicitRequestFormParams(message=question.text, requested_schema=_APPROVAL)
    asked: Any = {"approval": types.ElicitRequest(params=form)}
    return types.InputRequiredResult(input_requests=asked, request_state=token)


def _shown(result: ToolResult) -> types.CallToolResult:
    images = [types.ImageContent(data=i.data, mime_type=i.media_type) for i in result.images]
    content: Any = [types.TextContent(type="text", text=result.text), *images]
    return types.CallToolResult(content=content, is_error=result.status != "ok")
