import itertools
import json
import threading
from dataclasses import replace

import pytest

from meta_agent_ros.agent.prompts import Prompts
from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.agent.result import TaskResult
from meta_agent_ros.errors import InputError
from meta_agent_ros.experience.query import Hit
from meta_agent_ros.experience.record import Record
from meta_agent_ros.llm.model import ModelError
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.permissions import RejectedError
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Mode, Toolset

from support.scripted_model import ScriptedModel, call, finish, make_agent
from support.vendor_server import no_real_vendor  # noqa: F401


@tool(risk="low")
def act(ok: bool = True) -> str:
    if not ok:
        raise RejectedError("too far")
    return "acted"


@tool(risk="read_only")
def look() -> str:
    return "seen " * 300


def run(folder, *turns, then=None, **config):
    return make_agent(folder, ScriptedModel(*turns, then=then), config, tools=[act, look]).run("go")


def test_reads_run_side_by_side_and_answer_in_order(tmp_path):
    together = threading.Barrier(3, timeout=20)

    @tool(risk="read_only")
    def meet(number: int) -> int:
        together.wait()
        return number

    model = ScriptedModel([call("meet", number=n) for n in range(3)], finish())
    result = make_agent(tmp_path, model, tools=[meet]).run("go")
    assert [each.output for each in result.tool_calls] == ["0", "1", "2"]


def test_actions_after_a_failed_one_in_the_same_reply_do_not_run(tmp_path):
    result = run(tmp_path, [call("act", ok=False), call("act"), call("look")], finish())
    assert [each.status for each in result.tool_calls] == ["rejected", "denied", "ok"]


def test_prose_is_not_success_while_an_action_stands_rejected(tmp_path):
    assert run(tmp_path, call("act", ok=False), "Done!").exit_reason == "goal_not_met"
    assert run(tmp_path, call("fly"), "Done!").exit_reason == "goal_not_met"
    assert run(tmp_path, call("act", ok=False), call("act"), "Done!").success


def test_success_cannot_be_claimed_before_the_results_are_seen(tmp_path):
    result = run(tmp_path, [call("act", ok=False), finish()], finish("too far", success=False))
    assert (result.status, result.answer) == ("failed", "too far")


def test_empty_replies_end_the_task(tmp_path):
    result = run(tmp_path, then=" ")
    assert (result.exit_reason, result.metrics.turns) == ("unusable_output", 3)


@pytest.mark.parametrize(
    ("setting", "value", "turns"), [("max_turns", 4, 4), ("max_cost", 0.025, 3)]
)
def test_budget_ends_the_task_with_what_was_done(tmp_path, setting, value, turns):
    result = run(tmp_path, then=call("act"), **{setting: value})
    assert (result.status, result.exit_reason, result.metrics.turns) == ("failed", setting, turns)
    assert "act {}: ok" in result.answer


def test_cost_limit_on_a_model_without_a_price_is_not_ignored(tmp_path):
    model = ScriptedModel(then=call("look"), cost=None)
    result = make_agent(tmp_path, model, {"max_cost": 1}, tools=[look]).run("go")
    assert result.metrics.turns == 1 and "no price" in result.answer


@pytest.mark.parametrize(
    ("setting", "reason"), [("model_timeout", "model_error"), ("task_timeout", "task_timeout")]
)
def test_time_runs_out_while_the_model_hangs(tmp_path, setting, reason):
    over = threading.Event()
    result = run(tmp_path, lambda request: over.wait() and "late", **{setting: "50 ms"})
    over.set()
    assert result.exit_reason == reason


def test_sub_agent_draws_on_its_parents_budget(tmp_path):
    @tool(risk="low")
    def delegate(context: ToolContext) -> str:
        child = replace(context.agent, model=ScriptedModel(then=call("look")), tools=[look])
        task = child.start("look", budget=context.budget, cancellation=context.cancellation)
        return task.result().exit_reason

    agent = make_agent(
        tmp_path, ScriptedModel(call("delegate")), {"max_turns": 5}, tools=[delegate]
    )
    result = agent.run("go")
    assert (result.tool_calls[0].output, result.metrics.turns) == ("max_turns", 5)
    assert result.metrics.cost == pytest.approx(0.05)


@pytest.mark.parametrize("summary", ["a summary", ModelError("down")])
def test_compaction_keeps_goal_contract_limits_actions_and_pairs(tmp_path, summary):
    turns = iter([call("act"), *([call("look"), call("look")] for _ in range(30)), finish()])
    model = ScriptedModel(then=lambda r: summary if r.purpose == "compaction" else next(turns))
    model.input_limit = 6000
    limits = Toolset(lambda context: [act, look], briefing=lambda context: "elbow below 170 deg")
    request = TaskRequest("find the jitter", ["within 1 mm"], ["never touch the wrist"])
    result = make_agent(tmp_path, model, toolsets=[limits]).run(request)
    assert result.success and result.metrics.compactions >= 3
    for sent in model.requests:
        assert sent.tokens <= model.input_limit
        asked = [each.id for message in sent.messages for each in message.calls]
        assert asked == [message.call_id for message in sent.messages if message.role == "tool"]
    last = model.requests[-1]
    assert "elbow below 170 deg" in last.system
    kept = ("find the jitter", "within 1 mm", "never touch the wrist", "act {}: ok")
    assert all(text in last.messages[0].text for text in kept)


def test_session_goes_on_in_another_agent_and_never_runs_leftover_calls(tmp_path):
    @tool(risk="low")
    def quit_now(context: ToolContext) -> None:
        holder[0].interrupt()

    holder, ready = [], threading.Event()
    model = ScriptedModel(lambda request: ready.wait() and [call("quit_now"), call("act")])
    holder.append(make_agent(tmp_path, model, tools=[act, quit_now]).start("my name is R2"))
    ready.set()
    first = holder[0].result()
    model = ScriptedModel("R2")
    agent = make_agent(tmp_path, model, tools=[act])
    second = agent.run(TaskRequest("what is my name?", session_id=first.session_id))
    assert first.status == "interrupted" and second.success and second.tool_calls == ()
    messages = model.requests[0].messages
    assert [message.role for message in messages] == ["user", "assistant", "tool", "tool", "user"]
    assert "my name is R2" in messages[0].text and "was interrupted" in messages[-1].text
    with pytest.raises(InputError, match="later task"):
        agent.run(TaskRequest(resume=first.task_id))


def test_live_patch_applies_unless_it_is_below_what_is_spent(tmp_path):
    asked, go = threading.Event(), threading.Event()

    def wait(request):
        asked.set()
        return go.wait() and call("act")

    model = ScriptedModel(call("act"), call("act"), wait, finish())
    agent = make_agent(tmp_path, model, {"max_turns": 3}, tools=[act])
    task = agent.start("go")
    assert asked.wait(20)
    for patch, cause in [
        ({"max_turns": 2, "audit": False}, "max_turns 2 is below the 3 spent"),
        ({"max_cost": 0.015}, "below the 0.02 spent"),
        ({"max_turn": 9}, "did you mean max_turns"),
        ({"model": {"base_url": "http://127.0.0.1:1"}}, "only be set when the agent starts"),
    ]:
        with pytest.raises(InputError, match=cause):
            task.update_config(patch)
    with pytest.raises(InputError, match="still running"):
        agent.run(TaskRequest(resume=task.id))
    task.update_config({"max_turns": 4, "disabled_tools": ["act"]})
    go.set()
    result = task.result()
    assert result.success and result.tool_calls[-1].status == "denied"
    (change,) = result.config_changes
    assert change.after == {"max_turns": 4, "disabled_tools": ["act"]}


def test_parts_can_be_replaced_and_the_result_survives_json(tmp_path):
    class Source:
        kept = []

        def retrieve(self, query, weights):
            lesson = Record(id=query.text, kind="note", summary=f"lesson on {query.text}")
            return [Hit(lesson, {"text": 1})]

        def add(self, record):
            self.kept.append(record)

    events, ticks = [], itertools.count(1000)
    model = ScriptedModel(call("search_experience", query="more"), finish())
    result = make_agent(
        tmp_path,
        model,
        experience=Source(),
        prompts=Prompts(system="Be brief."),
        clock=lambda: float(next(ticks)),
        new_id=lambda: "mine",
        sinks=[lambda event: 1 / 0, events.append],
    ).run("go")
    assert model.requests[0].system.startswith("Be brief.\n\nThe workspace is")
    assert "lesson on go" in model.requests[0].messages[0].text
    assert [record["id"] for record in result.experience_used] == ["go", "more"]
    assert (result.task_id, result.started, Source.kept[0].outcome) == ("mine", 1001, "neutral")
    assert [events[0].kind, events[-1].kind] == ["task_started", "task_finished"]
    assert all(json.loads(event.to_json())["task_id"] == "mine" for event in events)
    assert TaskResult.model_validate_json(result.to_json()) == result


def test_experience_can_be_switched_off(tmp_path):
    run(tmp_path, finish())
    assert run(tmp_path, finish()).experience_used
    result = run(tmp_path, call("search_experience", query="go"), finish(), experience=False)
    assert result.experience_used == () and result.tool_calls[0].status == "denied"


def test_mode_selects_the_toolsets(tmp_path):
    model = ScriptedModel(then=finish())
    toolsets = [Toolset(lambda context: [act], (Mode.CAMPAIGN,)), Toolset(lambda context: [look])]
    agent = make_agent(tmp_path, model, {"planning": "never"}, toolsets=toolsets)
    assert [agent.run(prompt).mode for prompt in ("sweep x=[0,1]", "hi")] == ["campaign", "agentic"]
    offered = [[spec.name for spec in request.tools] for request in model.requests]
    assert offered == [["act", "look", "finish"], ["look", "finish"]]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"prompt": " "}, "empty"),
        ({"prompt": "x" * 200_001}, "longer than"),
        ({"prompt": "x", "mode": "fast"}, "unknown mode"),
        ({"prompt": "x", "config": {"max_turns": 0}}, "max_turns"),
        ({"resume": "nothing"}, "has no task"),
    ],
)
def test_bad_request_is_refused(tmp_path, fields, cause):
    with pytest.raises(InputError, match=cause):
        make_agent(tmp_path, ScriptedModel()).run(TaskRequest(**fields))
