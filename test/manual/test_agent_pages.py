"""The commands and snippets of the agent's pages run, as they are written there."""

import _thread
import json
import os
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from meta_agent_ros import SimulatedRobot
from meta_agent_ros.agent.config import load_config
from meta_agent_ros.cli import task_runner
from meta_agent_ros.jobs.schedule import Schedule
from meta_agent_ros.jobs.store import Jobs
from meta_agent_ros.tools.cancellation import start

from support.manual_pages import blocks, commands, page
from support.scripted_model import ScriptedModel, call, finish
from support.tool_bench import Bench, needs_sandbox
from support.vendor_server import KEY, Turn, VendorServer, no_real_vendor  # noqa: F401

# A block that is added to a page needs a test, and then a place here.
FENCES = {
    "agent": "bash python bash",  # those for a node run in test/ros/endpoints/test_run_task.py
    "models": "bash yaml",
    "tools": "bash yaml python",  # in test/incidents/, and test/tools/sets/test_web.py
    "permissions": "python yaml yaml",
    "faults": "bash text bash",
    "checks": "yaml python",
    "jobs": "bash bash",
    "workflows": "bash yaml",
    "provenance": "text",  # in test/cli/test_jitter_example.py
    "mcp": "json yaml",  # the yaml runs in test/tools/sets/test_mcp.py
}
MOVE = Turn(calls=[("move_joints", '{"targets": {"waist": "45 deg"}}')])
SIMULATED = "--simulate", "bench_arm"


def block(name, language):
    (only,) = blocks(page(name), language)
    return only


def snippet(name):
    """The names that the page's Python leaves behind."""
    exec(block(name, "python"), names := {})
    return names


def play(agent, *calls):
    agent.model = ScriptedModel(*calls, finish())
    return agent.run("go").tool_calls


@pytest.fixture(autouse=True)
def bench(tmp_path, monkeypatch):
    """Its workspace is the working directory, and its store the default one."""
    bench = Bench(tmp_path, data="meta_agent")
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    monkeypatch.chdir(bench.workspace)
    return bench


@pytest.fixture
def server(monkeypatch):
    """Chosen by the manual's own exports, with its address in place of the one shown."""
    with VendorServer() as server:
        for export, setting in commands(page("models")):
            assert export == "export"
            monkeypatch.setenv(*re.sub("http://.*", server.url(), setting).split("="))
        yield server
    assert server.refusals == []


@pytest.mark.parametrize("name", FENCES)
def test_every_block_is_known(name):
    assert re.findall(r"^ *```(.*)", page(name).read_text(), re.M)[::2] == FENCES[name].split()


def test_simulated_job_runs_from_the_command_line_and_from_python(server, cli, capfd):
    server.script = [MOVE, Turn("There")] * 2
    (words,) = (words for words in commands(page("agent")) if "--simulate" in words)
    assert cli(*words[1:])[:2] == (0, "There\n")
    assert (server.requests[0]["model"], server.keys[0]) == ("my-model", "...")
    robot = snippet("agent")["agent"].robot
    assert json.loads(capfd.readouterr().out)["status"] == "completed"
    assert robot.state()["waist"].position == pytest.approx(0.785, abs=0.02)


def test_model_settings_give_a_model_a_fallback_and_a_price(server, bench, cli, monkeypatch):
    shown = block("models", "yaml")
    local = re.sub(r"provider: (\w+)", lambda m: f"{m[0]}\n  base_url: {server.url(m[1])}", shown)
    for name in "ANTHROPIC_API_KEY", "DEEPSEEK_API_KEY":
        monkeypatch.setenv(name, KEY)
    server.script = [Turn("Local")]
    path = bench.put("agent.yaml", local)
    out = cli("go", "--config", path, "--provider", "compatible", *SIMULATED, "--json")[1]
    assert json.loads(out.splitlines()[-1])["data"]["metrics"]["cost"] == pytest.approx(68e-6)
    for name in "META_AGENT_BASE_URL", "META_AGENT_MODEL", "META_AGENT_API_KEY":
        monkeypatch.delenv(name)
    server.script = [*[Turn(status=529)] * 3, Turn("Spare")]
    assert cli("go", "--config", path, *SIMULATED)[:2] == (0, "Spare\n")
    first, *_, last = server.requests[1:]
    assert (first["model"], first["output_config"]) == ("claude-opus-5-5", {"effort": "medium"})
    assert last["model"] == "deepseek-v4-pro"


def test_own_tool_works_within_the_workspace(bench):
    bench.put("a", "1\n2\n")
    calls = (call("count_lines", path=path) for path in ("a", "../a"))
    counted, outside = play(snippet("tools")["agent"], *calls)
    assert (counted.output, outside.status) == ("2", "rejected")


def test_calls_are_denied_and_redirected(bench):
    agent = snippet("permissions")["agent"]
    agent.robot = SimulatedRobot.load("bench_arm")
    move = call("move_joints", targets={"waist": "2 deg"})
    fetched, moved = play(agent, call("web_fetch", url="not an address"), move)
    assert "stays offline" in fetched.output
    assert bench.provenance.get(moved.provenance).inputs["speed"] == 0.1


def test_a_file_and_its_history_are_hidden(bench, monkeypatch):
    monkeypatch.setenv("HOME", str(bench.workspace.parent))
    bench.commit(**{"keys.yaml": "the recipe", "notes": "open"})
    shown = blocks(page("permissions"), "yaml")[1].replace("/ws/", f"/{bench.workspace.name}/")
    bench.parts["config"] = load_config(bench.put("agent.yaml", shown))
    for path in "keys.yaml", ".git/HEAD":
        assert "is hidden" in bench("read_file", path=path).output
    assert bench("read_file", path="notes").status == "ok"


def test_allowed_names_load_and_need_approval_unless_they_say_not(bench):
    allowed = load_config(bench.put("agent.yaml", blocks(page("permissions"), "yaml")[0])).allowed
    entries = *allowed.actions, *allowed.services, *allowed.parameters
    assert [each.approval for each in entries] == [True, True, False, True]


def test_experiment_is_left_in_the_workspace(server, bench, cli):
    waypoints = json.dumps({"waypoints": [{"elbow": "20 deg"}], "hold": "0.1 s"})
    server.script = [Turn(calls=[("run_experiment", waypoints)]), Turn("Recorded")]
    assert cli(*commands(page("faults"))[-1][1:])[0] == 0
    assert len(list(bench.workspace.glob("experiments/*.csv"))) == 1


def test_checks_from_settings_and_from_code_reject(bench):
    bench.parts["config"] = load_config(bench.put("agent.yaml", block("checks", "yaml")))
    bench.parts["robot"] = SimulatedRobot.load("bench_arm")
    moves = (bench("move_joints", targets={"elbow": to}).status for to in ("100 deg", "60 deg"))
    assert list(moves) == ["rejected", "ok"]
    cases = {(2, 1): "ok", (-1, 1): "rejected", (2, 0): "rejected", (5, 1): "rejected"}
    calls = (call("holding_torque", mass=mass, reach=reach) for mass, reach in cases)
    assert [each.status for each in play(snippet("checks")["agent"], *calls)] == [*cases.values()]


def test_job_is_listed_shown_and_cancelled(bench, cli):
    lines = [words[1:] for words in commands(page("jobs")) if words[1] == "jobs"]
    jobs = Jobs(bench.database)
    name = jobs.create("command", "a long build", job_id=lines[-1][-1])

    def work():
        jobs.wait(name, 60, lambda: jobs.get(name).cancelling)
        return False, {}

    start(lambda: jobs.execute(name, work))
    (listed, shown, cancelled) = (cli(*words) for words in lines)
    assert listed[0] == shown[0] == 0 and "a long build" in listed[1] and "running" in shown[1]
    assert cancelled[:2] == (0, f"{name}: cancelled\n")


def test_schedule_runs_until_ctrl_c_and_is_listed_and_deleted(bench, server, cli, monkeypatch):
    run, listing, delete = (words[1:] for words in commands(page("jobs")) if words[1] == "cron")
    schedule = Schedule(bench.database)
    for prompt in "first", "second":
        entry = schedule.add("0 0 1 1 *", prompt, str(bench.workspace), {}, now=0)
    bench.database.query("UPDATE schedule SET id = ? WHERE id = ?", (delete[-1], entry.id))

    def model(body):
        if len(server.requests) == 1:
            return Turn("All quiet")
        _thread.interrupt_main()
        return Turn(fault="hang")

    server.script = model
    monkeypatch.setattr(task_runner, "DISCOVERY", 0)  # there is no robot to wait for
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    try:
        assert cli(*run)[1].startswith("All quiet\nInterrupted: Ctrl-C")
    finally:
        signal.signal(signal.SIGINT, before)
    assert delete[-1] in cli(*listing)[1] and cli(*delete)[0] == 0
    assert [entry.prompt for entry in schedule.entries()] == ["first"]


@needs_sandbox
@pytest.mark.skipif(not shutil.which("colcon"), reason="needs colcon")
def test_shipped_workflow_is_followed_to_the_bench_and_back(server, cli):
    server.script = [MOVE, Turn("There")]
    ended = [cli(*words[1:]) for words in commands(page("workflows"))]
    assert [each for each in ended if each[0]] == []
    assert [out.split()[1] for _, out, _ in ended[-3:]] == ["simulate", "bench", "simulate"]


@needs_sandbox
def test_workflow_file_holds_a_project_to_its_gates(bench):
    bench.put(".meta_agent/workflow.yaml", block("workflows", "yaml"))
    bench.put("log.csv", "time (s),x\n0,1\n1,2\n")
    bench.parts["person"] = lambda question, timeout: "yes"
    assert bench("sleep", seconds=0.001).status == "denied"
    bench.value("write_file", path="test_it.py", content="def test_it(): pass")
    bench.value("summarise_signal", source="log.csv", signals=["x"])
    for gate in "measured", "review":
        bench.value("workflow_complete_gate", gate=gate)
    assert bench.value("workflow_advance")["phase"] == "trial"


def test_provenance_commands_find_a_call_with_and_without_their_options(bench, cli):
    bench.put("a", "text")
    read = bench.provenance.get(bench("read_file", path="a").provenance)
    values = {"T": read.tool, "TOOL": read.tool, "INPUTS": "{path: a}", "ID": read.id[:8]}
    lines = re.findall(r"^\| `meta-agent (.*?)`", page("provenance").read_text(), re.M)
    assert len(lines) == 4
    for line in lines:
        for optional in "", r"\1":
            words = re.sub(r"\[(.*?)\]", optional, line.replace("task ID", f"task {read.task_id}"))
            code, out, _ = cli(*(values.get(word, word) for word in shlex.split(words)))
            assert code == 0 and read.id in out, words


def test_mcp_host_starts_the_server_and_reads_the_robot(bench):
    mcp, anyio = pytest.importorskip("mcp"), pytest.importorskip("anyio")
    shown = json.loads(block("mcp", "json"))["mcpServers"]["robot"]
    program = mcp.StdioServerParameters(**shown, env={"ROS_HOME": os.environ["ROS_HOME"]})

    async def host():
        with Path("errors").open("w") as errors:
            async with mcp.Client(mcp.stdio_client(program, errors)) as client:
                return await client.call_tool("get_state", {})

    state = json.loads(anyio.run(host).content[0].text)
    assert "waist" in state["joints"] and bench.provenance.get(state["provenance"])
