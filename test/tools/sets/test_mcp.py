"""We are the client, of real servers."""

import json
import socket
import subprocess
import sys

import psutil
import pytest
from scripted_model import call
from vendor_server import no_real_vendor  # noqa: F401

pytest.importorskip("mcp")
import mcp_example_server

PROGRAM = {"command": sys.executable, "args": [mcp_example_server.__file__]}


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
    monkeypatch.setenv("DEEPSEEK_API_KEY", "ours")
    monkeypatch.setenv("ITS_KEY", "theirs")
    servers = {"s": PROGRAM | {"pass_variables": "ITS_KEY"}}
    bench.configure(mcp_servers=servers, allow_high_risk=True)
    crashed, about = check_server(bench, use("crash"), use("about"))
    about = json.loads(about.output)
    assert crashed.status == "error" and not psutil.pid_exists(about["pid"])
    assert "ITS_KEY" in about["variables"] and "DEEPSEEK_API_KEY" not in about["variables"]


def test_http_server(bench):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        number, url = listening.fileno(), f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"
        command = [sys.executable, mcp_example_server.__file__, str(number)]
        with subprocess.Popen(command, pass_fds=[number]) as process:
            try:
                bench.configure(mcp_servers={"s": {"url": url}}, allow_high_risk=True)
                check_server(bench)
            finally:
                process.kill()


def test_server_registered_in_code_needs_high_risk_and_may_hang(bench):
    bench.parts["mcp_servers"] = {"s": mcp_example_server.server}
    assert bench.run(use("add", a=1, b=1)).tool_calls[0].status == "denied"
    bench.configure(allow_high_risk=True, tool_timeout=3)
    hung, after = check_server(bench, use("hang"), use("add", a=1, b=1))
    assert (hung.status, after.status) == ("timeout", "ok")


def test_server_that_does_not_start_is_an_error_of_the_call(bench, tmp_path):
    bench.configure(mcp_servers={"s": {"command": str(tmp_path / "missing")}})
    assert "MCP server s: " in bench("list_mcp_tools", server="s").output
    assert "expected one of s" in bench("list_mcp_tools", server="t").output
