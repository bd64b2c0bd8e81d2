"""A real MCP server. As a program, it speaks on stdio."""

import os
import sys

import anyio
from mcp.server.mcpserver import MCPServer

server = MCPServer("example", log_level="ERROR")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def about() -> dict[str, object]:
    return {"pid": os.getpid(), "variables": sorted(os.environ), "arguments": sys.argv[1:]}


@server.tool()
async def hang() -> None:
    await anyio.sleep_forever()


@server.tool()
def crash() -> None:
    os._exit(1)


@server.resource("notes://motor")
def motor() -> str:
    return "rated 2 A"


if __name__ == "__main__":
    server.run()
