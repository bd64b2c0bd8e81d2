"""We are the client, of real servers, which are set up as the manual shows."""

import json
import socket
import sys

import psutil
import pytest
import yaml

from meta_agent_ros.tools.cancellation import start

from support.manual_pages import blocks, page
from support.scripted_model import call
from support.vendor_server import no_real_vendor  # noqa: F401

pytest.importorskip("mcp")
import uvicorn

from support import mcp_example_server

(SHOWN,) = (yaml.safe_load(block)["mcp_servers"] for block in blocks(page("mcp"), "yaml"))


def use(name, **arguments):
    return call("mcp_call", server="s", name=name, arguments=arguments)


def check_server(bench, *more):
    listed, schema, added, wrong, resources, read, *rest = bench.run(
        call("list_mcp_tools", server="s"),
        call("list_mcp_tools", server="s", name="add"),
        use("add", a=2, b=3),
        use("add", a="two"),
        call("list_mcp_resources", server="s"),
        call("read_mcp_resource", server="s", uri="notes://motor"),
        *more,
    ).tool_calls
    assert json.loads(listed.output)[0] == {"name": "add", "description": "Add two numbers."}
    assert json.loads(schema.output)[0]["input_schema"]["required"] == ["a", "b"]
    assert (json.loads(added.output)["result"], wrong.status) == (5, "error")
    assert "notes://motor" in resources.output and read.output.startswith("rated 2 A")
    return rest


def test_stdio_server_gets_no_keys_is_restarted_and_ends_with_the_task(bench, monkeypatch):
    script = f'#!/bin/sh\nexec {sys.executable} {mcp_example_server.__file__} "$@"'
    (program := bench.put("../bin/datasheet-server", script)).chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent.resolve()), prepend=":")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "ours")
    monkeypatch.setenv("DATASHEET_KEY", "theirs")
    bench.configure(mcp_servers={"s": SHOWN["datasheets"]}, allow_high_risk=True)
    crashed, about = check_server(bench, use("crash"), use("about"))
    about = json.loads(about.output)
    assert crashed.status == "error" and not psutil.pid_exists(about["pid"])
    assert {"DATASHEET_KEY", "LOG_LEVEL"} <= set(about["variables"])
    assert "DEEPSEEK_API_KEY" not in about["variables"]
    assert about["arguments"] == SHOWN["datasheets"]["args"]


def test_http_server_is_sent_its_token(bench, monkeypatch):
    served, tokens = mcp_example_server.server.streamable_http_app(), set()

    async def app(scope, receive, send):
        tokens.update(value for name, value in scope.get("headers", ()) if name == b"authorization")
        await served(scope, receive, send)

    monkeypatch.setenv("TRACKER_TOKEN", "t-1")
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        url = f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"
        bench.configure(mcp_servers={"s": SHOWN["tracker"] | {"url": url}}, allow_high_risk=True)
        serving = start(lambda: server.run([listening]))
        try:
            check_server(bench)
        finally:
            server.should_exit = True
            serving.result(60)
    assert tokens == {b"Bearer t-1"}


def test_server_registered_in_code_needs_high_risk_and_may_hang(bench):
    bench.parts["mcp_servers"] = {"s": mcp_example_server.server}
    assert bench.run(use("add", a=1, b=1)).tool_calls[0].status == "denied"
    bench.configure(allow_high_risk=True)
    runs = []

    def within(seconds, next_call):
        """Only the call that hangs is given a short time."""
        return lambda request: runs[-1].update_config({"tool_timeout": seconds}) and next_call

    bench.parts["vetoes"] = [lambda attempt: runs.append(attempt.context.run)]
    hung, after = check_server(bench, within(0.3, use("hang")), within(60, use("add", a=1, b=1)))
    assert (hung.status, after.status) == ("timeout", "ok")


def test_server_that_does_not_start_is_an_error_of_the_call(bench, tmp_path):
    bench.configure(mcp_servers={"s": {"command": str(tmp_path / "missing")}})
    assert "MCP server s: " in bench("list_mcp_tools", server="s").output
    assert "expected one of s" in bench("list_mcp_tools", server="t").output
