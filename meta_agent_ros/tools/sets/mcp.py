"""Use the tools and resources of MCP servers."""

import threading
from collections.abc import Awaitable, Callable, Iterator
from functools import cache
from typing import Any

from meta_agent_ros.errors import InputError, MetaAgentError, import_extra
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Toolset

MAX_PAGES = 20


class _Tools:
    """One task's."""

    def __init__(self, task: ToolContext) -> None:
        self._task, self._lock = task, threading.Lock()
        self._connections = cache(self._connect)

    def list_mcp_tools(self, context: ToolContext, server: str, name: str = "") -> list[Any]:
        """List an MCP server's tools. Give a tool's name to get its argument schema too."""
        shown = {"name", "description", "input_schema"} if name else {"name", "description"}
        tools = self._listed(context, server, "tools")
        return [each.model_dump(include=shown) for each in tools if name in ("", each.name)]

    def mcp_call(
        self, context: ToolContext, server: str, name: str, arguments: dict[str, Any] | None = None
    ) -> Any:
        """Call a tool of an MCP server."""
        result = self._ask(context, server, lambda client: client.call_tool(name, arguments))
        text = "\n".join(map(_text, result.content))
        if result.is_error:
            raise MetaAgentError(f"MCP server {server}: {text}")
        return result.structured_content or text

    def list_mcp_resources(self, context: ToolContext, server: str) -> list[Any]:
        """List an MCP server's resources."""
        shown = {"uri", "name", "description"}
        resources = self._listed(context, server, "resources")
        return [each.model_dump(include=shown, exclude_none=True) for each in resources]

    def read_mcp_resource(self, context: ToolContext, server: str, uri: str) -> str:
        """Read a resource of an MCP server."""
        result = self._ask(context, server, lambda client: client.read_resource(uri))
        return "\n".join(map(_text, result.contents))

    def _listed(self, context: ToolContext, server: str, kind: str) -> list[Any]:
        async def every_page(client: Any) -> list[Any]:
            found, cursor = [], None
            for _ in range(MAX_PAGES):
                page = await getattr(client, f"list_{kind}")(cursor=cursor)
                found += getattr(page, kind)
                if not (cursor := page.next_cursor):
                    break
            return found

        return list(self._ask(context, server, every_page))

    def _ask(self, context: ToolContext, name: str, ask: Callable[[Any], Awaitable[Any]]) -> Any:
        if name not in (servers := _servers(context)):
            raise InputError(f"server: expected one of {', '.join(servers)}")
        with self._lock:
            connections = self._connections()
        return connections.call(name, servers[name], ask, context.cancellation)

    def _connect(self) -> Any:
        import_extra("mcp", "mcp")
        from meta_agent_ros.tools.mcp_client import Connections

        connections = Connections()
        self._task.until_task_ends.callback(connections.close)
        return connections


def _servers(context: ToolContext) -> dict[str, Any]:
    return {**context.settings.mcp_servers, **context.mcp_servers}


def _text(part: Any) -> str:
    part = getattr(part, "resource", part)
    described = (getattr(part, name, "") for name in ("mime_type", "uri"))
    return (
        getattr(part, "text", None) or f"[not text: {' '.join(map(str, filter(None, described)))}]"
    )


def _tools(context: ToolContext) -> Iterator[Tool]:
    if _servers(context):
        own = _Tools(context)
        yield tool(risk="read_only")(own.list_mcp_tools)
        yield tool(risk="read_only")(own.list_mcp_resources)
        yield tool(risk="read_only", traced=True)(own.read_mcp_resource)
        # High, because a server runs outside the sandbox and may do anything.
        yield tool(risk="high", timeout=600, traced=True)(own.mcp_call)


def _briefing(context: ToolContext) -> str:
    return f"MCP servers: {', '.join(_servers(context))}" if _servers(context) else ""


TOOLSET = Toolset(_tools, briefing=_briefing)
