"""What a program that calls the agent can count on: a small prompt, honest results, its own ids."""

import json

import pytest

from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.errors import InputError
from meta_agent_ros.experience.query import Query
from meta_agent_ros.harness.packet import prepare_packet
from meta_agent_ros.harness.policy import Policy
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.tools.tool import tool

from support.scripted_model import ScriptedModel, call, finish, make_agent


def names(request):
    return {spec.name for spec in request.tools}


def test_first_request_is_small_and_the_rest_can_be_loaded(tmp_path):
    model = ScriptedModel(call("load_tools", names=["cron_list", "lineage"]), finish())
    make_agent(tmp_path, model, robot=SimulatedRobot.load("bench_arm")).run("tune the elbow")
    first, second = model.requests
    assert first.tokens <= 3000 and {"tune", "stop"} <= names(first)
    assert names(second) - names(first) >= {"cron_list", "get_lineage"}


@pytest.mark.parametrize(
    ("prompt", "needed"),
    [
        ("move the arm", {"move_joints", "get_state"}),
        ("把它收起来", {"move_joints", "get_state"}),
        ("sweep kp = 10 to 100 and see what wins", {"run_study"}),
    ],
)
def test_a_modes_core_is_offered_whatever_the_words_or_the_room(tmp_path, prompt, needed):
    model, robot = ScriptedModel(finish()), SimulatedRobot.load("bench_arm")
    make_agent(tmp_path, model, {"first_request_tokens": 1}, robot=robot).run(prompt)
    assert names(model.requests[0]) >= needed


def test_a_search_that_finds_no_tool_says_so(tmp_path):
    model = ScriptedModel(call("load_tools", names=["grep", "teleport"]), finish())
    make_agent(tmp_path, model).run("go")
    assert model.requests[1].messages[-1].text == "Loaded grep\nNo tool matches 'teleport'"


def test_loading_grants_nothing(tmp_path):
    model = ScriptedModel(
        call("load_tools", names=["bash"]), call("bash", command="true"), finish()
    )
    result = make_agent(tmp_path, model, {"disabled_tools": ["bash"]}).run("go")
    assert "bash" not in names(model.requests[1]) and result.tool_calls[0].status == "denied"


@pytest.mark.parametrize(
    "turns, status, remembered",
    [
        (["Sorry, I cannot do that."], "failed", "failure"),
        (["抱歉，我无法移动机器人。"], "failed", "failure"),
        ([finish("I am unable to move it.")], "failed", "failure"),
        (["The waist is now at 10 degrees."], "failed", "failure"),
        ([finish("Moved")], "completed", "neutral"),
        ([call("move_joints", targets={"waist": "10 deg"}), "Moved"], "completed", "success"),
    ],
)
def test_only_what_was_checked_is_remembered_as_a_success(tmp_path, turns, status, remembered):
    agent = make_agent(tmp_path, ScriptedModel(*turns), robot=SimulatedRobot.load("bench_arm"))
    result = agent.run("move the waist to 10 degrees")
    (record,) = agent.store.recent(kind="task")
    assert (result.status, record.outcome) == (status, remembered)
    assert bool(result.verified_by) == (remembered == "success")


def test_task_sent_twice_runs_once(tmp_path):
    model = ScriptedModel(finish("once"))
    given = {"context": {"cell": 7}, "metadata": {"ticket": "T-9"}, "experience": ["It sticks"]}
    request = TaskRequest("go", task_id="order-1", **given)
    tasks = [make_agent(tmp_path, model).start(request) for _ in range(3)]
    results = [task.result() for task in tasks]
    assert {(r.task_id, r.answer, r.metadata["ticket"]) for r in results} == {
        ("order-1", "once", "T-9")
    }
    (sent,) = (each.messages[0].text for each in model.requests)
    assert '"cell": 7' in sent and "It sticks" in sent and "T-9" not in sent
    with pytest.raises(InputError, match="another prompt"):
        make_agent(tmp_path, model).start(TaskRequest("stay", task_id="order-1"))


def test_tool_declares_its_result_failures_and_tags(tmp_path):
    @tool(risk="read_only", result_schema=dict[str, float], failures=["cable loose"], tags="scale")
    def weigh(item: str) -> dict:
        return {"kg": 2.0 if item == "box" else "heavy"}

    model = ScriptedModel(call("weigh", item="box"), call("weigh", item="van"), finish())
    result = make_agent(tmp_path, model, tools=[weigh]).run("go")
    assert [record.status for record in result.tool_calls] == ["ok", "rejected"]
    assert "cable loose" in weigh.spec.description


def test_failing_sink_can_fail_the_task_before_it_acts(tmp_path):
    def sink(event):
        assert event.kind != "tool_started"

    model = ScriptedModel(call("write_file", path="a", content=""), finish())
    result = make_agent(tmp_path, model, {"fail_on_sink_error": True}, sinks=[sink]).run("go")
    assert result.exit_reason == "sink_error" and not (tmp_path / "a").exists()


def test_policy_orders_task_types_and_asks_about_an_unclear_prompt():
    def packet(text, **policy):
        return prepare_packet(None, Query(text=text), Policy(**policy))

    both = "tune and move the elbow"
    assert [packet(both, task_type_order=kind).route for kind in ("move", "tune")] == [
        "move",
        "tune",
    ]
    assert "ask the user" in packet("see to it", clarify_unclear=True).text
    assert not packet("tune the elbow", clarify_unclear=True).unclear


def test_harness_writes_schemas_that_its_fixtures_fit(cli, tmp_path):
    import jsonschema
    import yaml

    from meta_agent_ros.harness import fixtures

    given = json.dumps({"output_dir": str(tmp_path)})
    assert cli("harness", "build-fixture-artifacts", "--input", given)[0] == 0
    schema = json.loads((tmp_path / "schemas/fixtures.schema.json").read_text())
    with open(fixtures.__file__.replace(".py", ".yaml")) as file:  # noqa: PTH123
        jsonschema.validate(yaml.safe_load(file), schema)
