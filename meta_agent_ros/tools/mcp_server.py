"""Serves the robot tools to an MCP host. Its model gets the same gateway and guard as ours."""

import json
import uuid
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from meta_agent_ros.llm.model import ToolCall
from meta_agent_ros.tools.cancellation import Cancellation
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.gateway import Gateway
from meta_agent_ros.tools.permissions import Risk
from meta_agent_ros.tools.sets import (
    experience,
    graph,
    motion,
    provenance,
    robot,
    signals,
    workflow,
)
from meta_agent_ros.tools.tool import ToolResult
from meta_agent_ros.tools.toolset import Mode, gather

# A host has its own files and shell.
_TOOLSETS = [s.TOOLSET for s in (robot, motion, graph, signals, experience, provenance, workflow)]


def build_server(context: ToolContext) -> Server[Any]:
    tools, briefing = gather(_TOOLSETS, Mode.ROBOTICS, context)
    interceptors = [each for toolset in _TOOLSETS for each in toolset.interceptors]

    async def list_tools(_: Any, params: Any) -> types.ListToolsResult:
        listed = [
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=dict(tool.schema),
                annotations=types.ToolAnnotations(
                    read_only_hint=tool.risk is Risk.READ_ONLY, idempotent_hint=tool.idempotent
                ),
            )
            for tool in Gateway(tools, context).enabled()
        ]
        return types.ListToolsResult(tools=listed)

    async def call_tool(_: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        # Each call is a task of its own, so two at once cannot both move a joint.
        identity, cancellation = f"mcp-{uuid.uuid4().hex[:8]}", Cancellation()
        call = ToolCall(identity, params.name, json.dumps(params.arguments or {}))

        def run() -> ToolResult:
            with ExitStack() as held:
                own = replace(
                    context, task_id=identity, cancellation=cancellation, until_task_ends=held
                )
                return Gateway(tools, own, interceptors=interceptors).call(call)

        try:
            # With a limiter of its own, so that `stop` never queues behind other calls.
            alone = anyio.CapacityLimiter(1)
            result = await anyio.to_thread.run_sync(run, abandon_on_cancel=True, limiter=alone)
        except BaseException:
            cancellation.cancel("the MCP host cancelled")
            raise
        content = types.TextContent(type="text", text=result.text)
        return types.CallToolResult(content=[content], is_error=result.status != "ok")

    return Server(
        "meta_agent_ros", instructions=briefing, on_list_tools=list_tools, on_call_tool=call_tool
    )


def serve_stdio(server: Server[Any]) -> None:
    """Until the host closes our stdin."""

    async def serve() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(serve)
