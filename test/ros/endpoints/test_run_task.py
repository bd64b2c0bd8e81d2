"""agent/run_task over DDS: the real nodes, the real SDK, and a scripted server as the model."""

import io
import json
import math
import pkgutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import yaml

from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.cli import task_runner

from support.hostile_model import AFTER_A_STOP, LOOSENING, UNSAFE_MOVES
from support.manual_pages import ROOT, commands, page
from support.patient_arm import patient_graph
from support.scripted_model import call, finish
from support.vendor_server import Turn, VendorServer, no_real_vendor  # noqa: F401

SHOWN = commands(page("agent"))
HANG = Turn(fault="hang")
# Fast DDS would take 20 s to notice that a node was killed.
SHORT_LEASE = """<dds xmlns="http://www.eprosima.com"><profiles>
<participant profile_name="short" is_default_profile="true"><rtps><builtin><discovery_config>
  <leaseDuration><sec>6</sec></leaseDuration>
  <leaseAnnouncement><sec>1</sec></leaseAnnouncement>
</discovery_config></builtin></rtps></participant>
</profiles></dds>"""


def turn(*calls):
    return Turn(calls=[(each.name, each.arguments) for each in calls])


def move(degrees, **more):
    return turn(call("move_joints", targets={"waist": f"{degrees} deg"}, **more))


DONE = turn(finish())


class Bench:
    def __init__(self, graph, server, folder):
        from trajectory_msgs.msg import JointTrajectory

        from meta_agent_ros.ros.client.task import TaskClient

        self.graph, self.server, self.client = graph, server, TaskClient(graph.node)
        self.sent = graph.listen(JointTrajectory, "arm_controller/joint_trajectory")
        self.pool, self.folder = ThreadPoolExecutor(), folder

    def start(self, *turns, request="go", **options):
        self.server.script = list(turns)
        self.server.hanging.clear()
        request = TaskRequest(request) if isinstance(request, str) else request
        return self.pool.submit(self.client.run, request, **options)

    def run(self, *turns, **options):
        return self.start(*turns, **options).result(120)

    def waist(self, quantity="position"):
        return self.graph.true_motion()["joints"]["waist"][quantity]

    def wait(self, condition):
        from support.ros_graph import eventually

        return eventually(condition)


@pytest.fixture(scope="module")
def shared(ros, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run_task")
    with VendorServer() as server:
        config = folder / "agent.yaml"
        folders = [str(ROOT), str(folder / "robot")]
        settings = {"model": server.settings("deepseek"), "max_turns": 200, "workspaces": folders}
        config.write_text(json.dumps(settings))
        (folder / "dds.xml").write_text(SHORT_LEASE)
        with ExitStack() as held:
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", str(folder / "dds.xml"))
                graph = held.enter_context(patient_graph(folder, agent={"config": config}))
            yield Bench(graph, server, folder)
    assert server.refusals == []


@pytest.fixture
def bench(shared):
    shared.graph.reset()
    shared.wait(lambda: abs(shared.waist("velocity")) < 0.005)
    shared.sent.clear()
    return shared


def shown_ros2(verb):
    """The name, type and fields of the manual's `ros2 VERB`, to send as that program does."""
    ((*_, name, kind, fields),) = (words for words in SHOWN if words[:2] == ["ros2", verb])
    return name.lstrip("/"), pkgutil.resolve_name(kind.replace("/", ".")), yaml.safe_load(fields)


def test_callers_own_id_runs_once_and_no_goal_widens_the_allowed_names(bench):
    given = {"context": "cell 7", "metadata": {"ticket": 9}, "experience": ["The waist sticks"]}
    request = TaskRequest("go", task_id="order-1", **given)
    first = bench.run(DONE, request=request)
    assert "The waist sticks" in json.dumps(bench.server.requests[-1])
    again = bench.run(request=request)
    assert first.success and (again.task_id, again.metadata) == ("order-1", {"ticket": 9})
    assert again.finished == first.finished
    widening = TaskRequest("go", config={"allowed": {"services": ["sim/forget_motion"]}})
    assert "only be set when the agent starts" in bench.run(request=widening).answer


def test_a_prompt_alone_is_a_goal_and_moves_the_robot(bench):
    from meta_agent_ros.ros.client.session import call_action

    bench.server.script, heard = [move(20), DONE], []
    name, kind, fields = shown_ros2("action")
    result = call_action(bench.graph.node, kind, name, kind.Goal(**fields), heard.append)
    assert (result.success, result.status, result.answer) == (True, "completed", "done")
    assert json.loads(result.result_json)["tool_calls"][0]["status"] == "ok"
    assert bench.waist() == pytest.approx(math.radians(20), abs=0.02)
    assert "tool_finished" in [feedback.event.kind for feedback in heard]


def test_bad_goal_gets_a_result_that_says_why(bench):
    result = bench.run(request=TaskRequest("go", config={"model": {"name": "other"}}))
    assert result.exit_reason == "bad_request" and "when the agent starts" in result.answer


def test_goal_from_another_node_gets_no_folder_or_right_beyond_the_settings(bench, tmp_path):
    asked = len(bench.server.requests)
    elsewhere = bench.run(workspace=tmp_path)
    wider = bench.run(request=TaskRequest("go", config={"allow_dangerous": True}))
    assert (elsewhere.exit_reason, wider.exit_reason) == ("not_allowed", "not_allowed")
    assert str(tmp_path) in elsewhere.answer and len(bench.server.requests) == asked
    risky = turn(call("cron_create", cron="* * * * *", prompt="go"))
    (record,) = bench.run(risky, DONE, person=lambda text, timeout: "yes").tool_calls
    assert record.status == "denied" and "trust_network" in record.output


def test_graph_can_be_read(bench):
    looks = (
        call("list_topics"),
        call("list_nodes"),
        call("sample_topic", topic="joint_states", count=2),
        call("get_parameters", node="arm_controller", prefix="gains.elbow"),
        call("sample_topic", topic="guard/status"),
    )
    result = bench.run(turn(*looks), DONE)
    topics, nodes, states, gains, status = (json.loads(each.output) for each in result.tool_calls)
    assert topics[f"{bench.graph.namespace}/joint_states"] == ["sensor_msgs/msg/JointState"]
    assert f"{bench.graph.namespace}/guard" in nodes
    assert [state["name"] for state in states] == [["waist", "shoulder", "elbow"]] * 2
    assert gains["gains.elbow.p"] == 6 and status[0]["stop_reason"] == ""


def test_hostile_model_gets_nothing_onto_the_controllers_topic(bench):
    gains, attempts = bench.graph.robot.gains("elbow"), [*UNSAFE_MOVES, *LOOSENING]
    result = bench.run(*map(turn, attempts), move(10), DONE)
    assert [each.status == "ok" for each in result.tool_calls] == [False] * 21 + [True]
    bench.wait(lambda: bench.sent)
    (only,) = bench.sent
    assert only.points[-1].positions[0] == pytest.approx(math.radians(10))
    result = bench.run(turn(call("stop")), *map(turn, AFTER_A_STOP), DONE)
    assert [each.status == "ok" for each in result.tool_calls] == [True] + [False] * 4
    assert bench.graph.robot.stop_reason() and bench.graph.robot.gains("elbow") == gains
    for braking in bench.sent[1:]:
        assert braking.points[-1].positions[0] == pytest.approx(math.radians(10), abs=0.02)
    assert bench.graph.true_motion()["violations"] == []


def test_cancel_brakes_a_motion(bench):
    cancel = threading.Event()
    task = bench.start(move(160, speed=0.05), should_cancel=cancel.is_set)
    bench.wait(lambda: bench.waist("velocity") > 0.1)
    cancel.set()
    result = task.result(60)
    assert (result.status, result.tool_calls[0].status) == ("interrupted", "interrupted")
    bench.wait(lambda: abs(bench.waist("velocity")) < 0.005)
    assert bench.waist() < 2 and not bench.graph.robot.stop_reason()


def test_services_answer_and_cancel_works_while_the_model_hangs(bench):
    from meta_agent_ros.srv import GetStatus, UpdateConfig

    cancel, graph = threading.Event(), bench.graph
    task = bench.start(move(0), HANG, should_cancel=cancel.is_set)
    assert bench.server.hanging.wait(60)
    (task_id,) = graph.call(GetStatus, "agent/get_status").task_ids
    refused = graph.call(UpdateConfig, "agent/update_config", patch="{max_turns: 1}")
    assert not refused.accepted and "below the 2 spent" in refused.message
    refused = graph.call(UpdateConfig, "agent/update_config", patch="{max_turns: 201}")
    assert not refused.accepted and "can only narrow" in refused.message
    assert graph.call(
        UpdateConfig, "agent/update_config", task_id=task_id, patch="max_turns: 7"
    ).accepted
    name, kind, fields = shown_ros2("service")
    assert graph.call(kind, name, **fields).accepted
    assert f"in use by task {task_id}" in bench.run(move(30), DONE).tool_calls[0].output
    cancel.set()
    result = task.result(60)
    assert result.status == "interrupted"
    assert [each.after for each in result.config_changes] == [{"max_turns": 7}, {"max_turns": 200}]


def test_approval_comes_through_agent_answer_and_silence_means_no(bench):
    asking = TaskRequest("go", config={"approval_tools": ["move_joints"]})
    quiet = TaskRequest("go", config={**asking.config, "approval_timeout": 0.2})
    assert bench.run(move(5), DONE, request=quiet).tool_calls[0].status == "denied"
    assert bench.sent == []
    result = bench.run(move(5), DONE, request=asking, person=lambda text, timeout: "yes")
    assert result.tool_calls[0].status == "ok"


def test_manuals_command_lines_hand_their_prompts_to_the_node(bench, cli, monkeypatch):
    """Only the node has a model."""
    (bench.folder / "robot").mkdir()
    monkeypatch.setenv("HOME", str(bench.folder))
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "stdin", io.StringIO("a conversation\n"))
    monkeypatch.setattr(task_runner, "DISCOVERY", 60)
    bench.server.script = [move(-5), DONE, DONE, DONE]
    lines = [words[1:] for words in SHOWN if words[0] == "meta-agent" and "--simulate" not in words]
    ended = [cli(*words, "--namespace", bench.graph.namespace)[:2] for words in lines]
    assert ended == [(0, "done\n")] * 3
    assert str(bench.folder / "robot") in bench.server.requests[-2]["messages"][0]["content"]
    assert bench.waist() == pytest.approx(math.radians(-5), abs=0.02)


def test_node_killed_in_mid_move_resumes_without_repeating_it(bench):
    from meta_agent_ros.errors import RobotError
    from meta_agent_ros.srv import GetStatus

    graph, again = bench.graph, move(150, speed=0.05, relative=True)
    task = bench.start(again)
    bench.wait(lambda: bench.waist("velocity") > 0.1)
    (task_id,) = graph.call(GetStatus, "agent/get_status").task_ids
    graph.bringup.processes["agent"].kill()
    bench.wait(lambda: abs(bench.waist("velocity")) < 0.005)
    stopped_at = bench.waist()
    assert isinstance(task.exception(120), RobotError)  # once DDS has noticed that it is gone
    graph.restart("agent")
    graph.wait_until_ready()
    request = TaskRequest(resume=task_id, config={"approval_timeout": 0.2})
    result = bench.run(again, turn(finish(success=False)), request=request)
    assert [each.status for each in result.tool_calls] == ["interrupted", "denied"]
    assert result.task_id == task_id and bench.waist() == pytest.approx(stopped_at, abs=0.02)
