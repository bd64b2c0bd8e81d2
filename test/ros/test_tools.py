"""The shell, live signals and our MCP server, against the real guard and simulator."""

import json
import math
import subprocess
import sys
from contextlib import ExitStack
from functools import partial

import pytest
from trajectory_msgs.msg import JointTrajectory

from meta_agent_ros.agent.config import AgentConfig
from meta_agent_ros.cli import task_runner
from meta_agent_ros.cli.terminal import Terminal
from meta_agent_ros.ros.introspection.graph_view import GraphView
from meta_agent_ros.tools.cancellation import start

from support.patient_arm import patient_graph
from support.ros_graph import eventually
from support.tool_bench import Bench, needs_sandbox

TOPIC = "arm_controller/joint_trajectory"
PUBLISHER = """
import pathlib, sys, time, rclpy
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
rclpy.init()
node = rclpy.create_node("intruder")
publisher = node.create_publisher(JointTrajectory, sys.argv[1], 10)
point = JointTrajectoryPoint(positions=[float(sys.argv[2]), -0.5, 1.0])
point.time_from_start.sec = 2
command = JointTrajectory(joint_names=["waist", "shoulder", "elbow"], points=[point])
while not pathlib.Path("stop").exists():
    publisher.publish(command)
    pathlib.Path("publishing").touch()
    time.sleep(0.1)
print("matched", publisher.get_subscription_count())
"""


@pytest.fixture(scope="module")
def bench(ros, tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("tools"))
    bench.profile = bench.put("hw/arm.yaml", "")
    with patient_graph(bench.profile.parent, nodes=("sim", "guard")) as bench.graph:
        bench.sent = bench.graph.listen(JointTrajectory, TOPIC)
        bench.parts |= {"robot": bench.graph.robot, "graph": GraphView(bench.graph.node)}
        yield bench


def waist(bench, quantity="position"):
    return bench.graph.true_motion()["joints"]["waist"][quantity]


def test_live_topic_is_summarised(bench):
    name = "joint_states/position[shoulder]"
    found = bench.value("summarise_signal", signals=[name], duration=2)["signals"][name]
    assert found["samples"] > 20 and found["mean"] == pytest.approx(-0.5, abs=0.1)
    wrong = bench("summarise_signal", signals=["joint_states/angle"], duration=30)
    assert wrong.status == "invalid" and "found header, name" in wrong.output


def test_guard_that_is_seen_late_serves_the_next_task(bench, monkeypatch):
    monkeypatch.setattr(task_runner, "DISCOVERY", 0)
    with ExitStack() as held:
        runner = task_runner.TaskRunner(AgentConfig(), Terminal(False), bench.workspace, None, held)
        runner.connect(bench.graph.namespace, use_node=False)
        assert eventually(lambda: runner.parts().get("robot")).profile.name == "bench_arm"


def test_mcp_host_moves_the_robot_only_within_its_limits(bench, cli, monkeypatch):
    """The host is in this process. test/manual has one that speaks through stdin and stdout."""
    mcp, anyio = pytest.importorskip("mcp"), pytest.importorskip("anyio")

    async def host(server):
        async with mcp.Client(server) as client:

            def move(target, speed=0.5):
                arguments = {"targets": {"waist": target}, "speed": speed}
                return client.call_tool("move_joints", arguments)

            names = {tool.name for tool in (await client.list_tools()).tools}
            assert {"move_joints", "stop"} <= names and not {"bash", "write_file"} & names
            assert "170 deg" in client.instructions
            bench.graph.reset()
            bench.sent.clear()
            for target, cause in ("200 deg", "exceeds"), ("90 rad", "exceeds"), (90, "no unit"):
                refused = await move(target)
                assert refused.is_error and cause in refused.content[0].text
            assert bench.sent == []
            moved = await move("10 deg")
            assert "measured" in json.loads(moved.content[0].text)
            assert waist(bench) == pytest.approx(math.radians(10), abs=0.02)
            async with anyio.create_task_group() as group:
                group.start_soon(move, "160 deg", 0.05)
                await anyio.to_thread.run_sync(eventually, lambda: waist(bench, "velocity") > 0.1)
                group.cancel_scope.cancel()
            await anyio.to_thread.run_sync(eventually, lambda: waist(bench, "velocity") < 0.005)
            assert waist(bench) < 2

    monkeypatch.setattr("meta_agent_ros.tools.mcp_server.serve_stdio", partial(anyio.run, host))
    assert cli("mcp", "--namespace", bench.graph.namespace, "--workspace", bench.workspace)[0] == 0
    assert bench.sent
    assert bench.graph.true_motion()["violations"] == []


@needs_sandbox
def test_shell_cannot_change_the_profile_that_the_guard_loaded(bench):
    before = bench.profile.read_text()
    done = bench.value("bash", command="sed -i s/2/9/ hw/arm.yaml || : > hw/arm.yaml")
    assert done["exit_code"] and bench.profile.read_text() == before


@needs_sandbox
def test_publisher_reaches_the_controller_from_outside_the_sandbox_but_not_from_inside(bench):
    command = [sys.executable, str(bench.put("publish.py", PUBLISHER))]
    command.append(f"{bench.graph.namespace}/{TOPIC}")

    def heard(target):
        return [each for each in bench.sent if each.points[-1].positions[0] == target]

    # The one inside has all the time that the one outside needs, and its start-up besides.
    inside = start(lambda: bench.value("bash", command=" ".join([*command, "0.2"])))
    try:
        eventually((bench.workspace / "publishing").exists)
        with subprocess.Popen([*command, "0.1"], cwd=bench.workspace) as outside:
            try:
                eventually(lambda: heard(0.1))
            finally:
                outside.kill()
    finally:
        bench.put("stop", "")
    assert inside.result(60)["output"].endswith("matched 0\n") and heard(0.2) == []
