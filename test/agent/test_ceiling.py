"""What a caller on the network can and cannot have."""

from dataclasses import replace

import pytest

from meta_agent_ros.agent.ceiling import Ceiling, NotAllowedError
from meta_agent_ros.agent.config import AgentConfig
from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.tools.tool import tool

from support.scripted_model import ScriptedModel, call, finish, make_agent

SETTINGS = {"max_cost": 1, "disabled_tools": ["bash"], "approval_tools": ["sleep"]}


def node_agent(folder, *turns, tools=(), **settings):
    (folder / "ws/sub").mkdir(parents=True, exist_ok=True)
    config = SETTINGS | {"workspaces": [folder / "ws"]} | settings
    agent = make_agent(folder, ScriptedModel(*turns, then=finish()), config, tools=tools)
    ceiling = Ceiling(agent.config, agent.store.database.data_dir)
    return replace(agent, workspace=folder / "ws", ceiling=ceiling, person=lambda *_: "yes")


@pytest.mark.parametrize(
    ("settings", "wider"),
    [
        ({}, {"allow_high_risk": True}),
        ({}, {"ALLOW_DANGEROUS": True}),
        ({}, {"disabled_tools": []}),
        ({}, {"disabled_tools": ["bash", "stop"]}),
        ({}, {"approval_tools": ["grep"]}),
        ({}, {"max_cost": None}),
        ({}, {"max_turns": 101}),
        ({}, {"fail_on_hook_error": False}),
        ({"plan_mode": True}, {"plan_mode": False}),
        ({"only_tools": ["grep"]}, {"only_tools": []}),
        ({"only_tools": ["grep"]}, {"only_tools": ["grep", "glob"]}),
    ],
)
def test_no_goal_or_patch_gets_more_than_the_settings(tmp_path, settings, wider):
    tasks, refusals = [], []

    def patch(request):
        with pytest.raises(NotAllowedError) as refusal:
            tasks[0].update_config(wider)
        refusals.append(refusal)
        return finish()

    agent = node_agent(tmp_path, **settings)
    with pytest.raises(NotAllowedError, match=next(iter(wider)).lower()):
        agent.run(TaskRequest("go", config=wider))
    agent.model = ScriptedModel(then=lambda request: patch(request) if tasks else call("glob"))
    tasks.append(agent.start(TaskRequest("go", config={"max_turns": 90, "planning": "never"})))
    assert tasks[0].result().success and refusals


def test_a_goal_works_only_inside_the_listed_folders(tmp_path):
    ws = tmp_path / "ws"
    agent = node_agent(tmp_path, hidden_paths=[ws / "private"], protected_paths=[ws / "profiles"])
    closed = [ws / name for name in ("private/a", "profiles/a", ".git", ".ssh", "gated/src")]
    for folder in *closed, ws / "gated/.meta_agent":
        folder.mkdir(parents=True)
    (ws / "gated/.meta_agent/workflow.yaml").touch()
    (ws / "link").symlink_to(tmp_path)
    for folder in tmp_path, ws / "..", ws / "link", *closed:
        with pytest.raises(NotAllowedError, match="may not work in"):
            replace(agent, workspace=folder).run("go")
    assert replace(agent, workspace=ws / "sub").run("go").success


def test_a_node_started_at_home_does_not_open_the_folders_in_it(tmp_path, monkeypatch):
    (ws := tmp_path / "ws").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    ceiling = Ceiling(AgentConfig(), tmp_path / "data")
    monkeypatch.chdir(ws)
    ceiling.check_folder(ws / "src")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NotAllowedError):
        ceiling.check_folder(ws / "src")


def test_the_owners_wider_task_cannot_be_resumed_continued_or_read_by_a_goal(tmp_path):
    agent = node_agent(tmp_path)
    owner = replace(agent, ceiling=None)
    replace(owner, workspace=tmp_path).run(TaskRequest("go", task_id="elsewhere"))
    owner.run(TaskRequest("go", task_id="wider", config={"allow_dangerous": True}))
    for request in (
        TaskRequest(resume="elsewhere"),
        TaskRequest(resume="wider"),
        TaskRequest("what did you read?", session_id="elsewhere"),
        TaskRequest("go", task_id="elsewhere"),
    ):
        with pytest.raises(NotAllowedError):
            agent.run(request)


@pytest.mark.parametrize(("trusted", "status"), [(False, "denied"), (True, "ok")])
def test_a_sender_cannot_approve_its_own_way_past_the_settings(tmp_path, trusted, status):
    @tool(risk="dangerous")
    def weld() -> None: ...

    turns = call("sleep", seconds=0.001), call("weld")
    result = node_agent(tmp_path, *turns, tools=[weld], trust_network=trusted).run("go")
    assert [each.status for each in result.tool_calls] == ["ok", status]
