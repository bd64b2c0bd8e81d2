"""A task's connections to MCP servers. Each opens at first use, and closes with the task."""

import os
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import anyio
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.tools.cancellation import Cancellation, finishes
from meta_agent_ros.tools.settings import McpServer

T = TypeVar("T")


@dataclass(frozen=True)
class _Link:
    ready: Future[Client]
    held: Future[None]


class Connections:
    """The SDK is asynchronous, so it runs on one thread of its own."""

    def __init__(self) -> None:
        self._thread = start_blocking_portal()
        self._portal: BlockingPortal = self._thread.__enter__()
        self._links: dict[str, _Link] = {}
        self._lock = threading.Lock()

    def call(
        self,
        name: str,
        server: Any,
        request: Callable[[Client], Awaitable[T]],
        cancellation: Cancellation,
    ) -> T:
        with self._lock:
            if name not in self._links or self._links[name].held.done():
                ready: Future[Client] = Future()
                self._links[name] = _Link(ready, self._portal.start_task_soon(_hold, server, ready))
            link = self._links[name]
        try:
            if finishes(link.ready, None, cancellation):
                answer = self._portal.start_task_soon(request, link.ready.result())
                if finishes(answer, None, cancellation):
                    return answer.result()
                answer.cancel()
        except Exception as error:
            cause = _innermost(error)
            if "connection closed" in str(cause).lower():
                link.held.cancel()  # so that the next call starts the server again
            raise MetaAgentError(f"MCP server {name}: {str(cause) or repr(cause)}") from None
        raise MetaAgentError(cancellation.reason)

    def close(self) -> None:
        self._portal.call(self._portal.stop, True)
        self._thread.__exit__(None, None, None)


async def _hold(server: Any, ready: Future[Client]) -> None:
    try:
        async with _connected(server) as client:
            ready.set_result(client)
            await anyio.sleep_forever()
    except Exception as error:
        with suppress(Exception):  # a later failure shows in the call that it breaks
            ready.set_exception(error)


@asynccontextmanager
async def _connected(server: Any) -> AsyncIterator[Client]:
    async with AsyncExitStack() as held:
        if isinstance(server, McpServer) and server.url:
            import httpx2

            name = server.key_variable
            headers = {"Authorization": f"Bearer {_variable(name)}"} if name else {}
            http = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(30, read=None))
            await held.enter_async_context(http)
            server = streamable_http_client(server.url, http_client=http)
        elif isinstance(server, McpServer):
            # The SDK adds only PATH, HOME and the like, so our own keys stay here.
            env = {name: value.get_secret_value() for name, value in server.env.items()}
            env |= {name: _variable(name) for name in server.pass_variables}
            program = StdioServerParameters(command=server.command, args=[*server.args], env=env)
            server = stdio_client(program, sys.__stderr__ or sys.stderr)
        yield await held.enter_async_context(Client(server))


def _variable(name: str) -> str:
    if not (value := os.environ.get(name, "").strip()) or not value.isprintable():
        raise MetaAgentError(f"set {name}, as one line of text")
    return value


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
