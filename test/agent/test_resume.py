"""A real process is killed with SIGKILL at each point where it writes, and its task resumed."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from meta_agent_ros.agent.journal import Journal
from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.llm.model import ModelError
from meta_agent_ros.tools.tool import tool

from support.scripted_model import ScriptedModel, call, finish, make_agent, plan, review, step

STEPS = plan(step("a", "stamp"), step("b", "stamp", after=["a"]), step("c", "stamp"))


def reply(request):
    """Depends on the request alone, as a real model does. It insists on a call that was cut off."""
    opening, last = request.messages[0].text, request.messages[-1]
    if request.purpose != "step":
        replies = {"turn": STEPS, "audit": review("continue"), "reflection": review("retry")}
        return replies.get(request.purpose, "summary")
    name = opening.split("\n\nStep ")[1][0]
    if name == "b" and "b failed" not in opening:
        return finish("slipped", success=False)
    if last.role == "user" or "The agent stopped" in last.text:
        return call("stamp", name=name)
    return finish(last.text)


def stamping_agent(folder, tick=lambda: None, idempotent=False, **parts):
    @tool(risk="low", idempotent=idempotent)
    def stamp(name: str) -> str:
        with (folder / "stamps").open("a") as file:
            file.write(name)
        tick()
        return f"stamped {name}"

    model = ScriptedModel(then=reply)
    return make_agent(folder, model, tools=[stamp], toolsets=[], new_id=lambda: "t", **parts)


def run_until_killed(folder, point):
    """Dies at the given one of: after each journal write, and after each effect of the tool."""
    left = [point]

    def tick():
        left[0] -= 1
        if left[0] == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    append = Journal.append
    Journal.append = lambda *arguments: (append(*arguments), tick())
    stamping_agent(folder, tick).run("go")


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    root = tmp_path_factory.mktemp("killed")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, __file__, root], env=environment, stdout=subprocess.PIPE, check=True
    )
    return [root / str(point) for point in range(1, json.loads(done.stdout))]


def test_task_killed_at_any_point_resumes_with_nothing_lost_or_done_twice(killed, tmp_path):
    unbroken = stamping_agent(tmp_path).run("go")
    assert len(killed) >= 30
    questions = []
    for folder in killed:
        before = (folder / "stamps").read_text() if (folder / "stamps").exists() else ""

        def person(question, timeout, before=before):
            """Looks at the world, and approves only what has not happened."""
            name = question.split('"name":"')[1][0]
            questions.append(name in before)
            return "no" if name in before else "yes"

        result = stamping_agent(folder, person=person).run(TaskRequest(resume="t"))
        assert (folder / "stamps").read_text() == "abc", folder
        assert (result.status, result.answer) == ("completed", "summary")
        assert [(s.id, s.status) for s in result.steps] == [
            (s.id, s.status) for s in unbroken.steps
        ]
        assert (len(result.audits), len(result.reflections), len(result.corrections)) == (1, 1, 1)
        assert result.metrics.turns == len(result.model_calls) >= unbroken.metrics.turns
    assert True in questions and False in questions


def crash_in_first_stamp(folder, **parts):
    """Leaves the journal as a kill just after the tool's effect does."""
    stamping_agent(folder, **parts).run("go")
    (folder / "stamps").write_text("a")
    agent = stamping_agent(folder, **parts)
    first = "SELECT min(number) FROM task_events WHERE kind = 'tool_started'"
    agent.store.database.query(f"DELETE FROM task_events WHERE number > ({first})")
    return agent


def test_with_nobody_to_ask_a_doubtful_action_is_not_repeated(tmp_path):
    result = crash_in_first_stamp(tmp_path).run(TaskRequest(resume="t"))
    assert [each.status for each in result.tool_calls[:2]] == ["interrupted", "denied"]
    assert (tmp_path / "stamps").read_text() == "a"


def test_an_idempotent_call_is_simply_run_again(tmp_path):
    result = crash_in_first_stamp(tmp_path, idempotent=True).run(TaskRequest(resume="t"))
    assert [each.status for each in result.tool_calls] == ["ok"] * 3


def test_spent_budget_and_settings_outlast_the_process(tmp_path):
    def attempt(turn, **fields):
        return make_agent(tmp_path, ScriptedModel(then=turn), new_id=lambda: "t").run(
            TaskRequest(**fields)
        )

    look = call("search_experience", query="x")
    assert attempt(look, prompt="go", config={"max_turns": 2}).exit_reason == "max_turns"
    assert attempt(finish(), resume="t").exit_reason == "max_turns"
    assert attempt(ModelError("down"), resume="t", config={"max_turns": 9}).errors[-1] == "down"
    result = attempt(finish(), resume="t")
    assert result.success and result.metrics.turns == 4
    assert attempt(ModelError("a finished task asks nothing"), resume="t") == result


if __name__ == "__main__":
    for point in range(1, 200):
        folder = Path(sys.argv[1]) / str(point)
        folder.mkdir()
        if not (child := os.fork()):
            run_until_killed(folder, point)
            os._exit(0)
        if os.waitpid(child, 0)[1] != signal.SIGKILL:
            print(point)
            break
