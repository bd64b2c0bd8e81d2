import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meta_agent_ros.errors import InputError
from meta_agent_ros.llm.model import ToolCall
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.gateway import Gateway
from meta_agent_ros.tools.permissions import Permissions
from meta_agent_ros.tools.policy import Decision, Redirect
from meta_agent_ros.tools.tool import ToolOutput, tool
from meta_agent_ros.validation.hooks import Hook, HookChain, Stage
from meta_agent_ros.validation.verdict import Finding, Severity

from support.scripted_model import call


def attempt(risk="low", answer=None, policy=None, hooks=(), flags=None, **permissions):
    """Calls a tool once, and returns the status and whether the function was entered."""
    entered = []

    @tool(risk=risk, **flags or {})
    def heat(watts: float) -> dict:
        entered.append(watts)
        return {"temperature": 90}

    context = ToolContext(
        person=answer if callable(answer) else answer and (lambda question, timeout: answer),
        permissions=lambda: Permissions(**permissions),
        hooks=HookChain(hooks),
    )
    return Gateway([heat], context, policy).call(call("heat", watts=5)).status, bool(entered)


RAN, DENIED = ("ok", True), ("denied", False)


def always(action):
    return lambda tool, arguments: Decision(action)


def broken(*_):
    raise RuntimeError("bug")


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({"risk": "low"}, RAN),
        ({"risk": "high"}, DENIED),
        ({"risk": "high", "allow_high_risk": True}, RAN),
        ({"risk": "dangerous", "allow_high_risk": True}, DENIED),
        ({"risk": "dangerous", "allow_dangerous": True}, RAN),
        ({"risk": "dangerous", "answer": " Yes."}, RAN),
        ({"risk": "high", "answer": "yes, but not now"}, DENIED),
        ({"risk": "high", "answer": broken}, DENIED),
        ({"risk": "dangerous", "policy": always("allow")}, RAN),
        ({"risk": "high", "policy": lambda tool, arguments: None}, DENIED),
        ({"policy": always("deny"), "answer": "yes"}, DENIED),
        ({"policy": always("ask")}, DENIED),
        ({"policy": broken}, DENIED),
        ({"policy": lambda tool, arguments: False}, DENIED),
        ({"disabled_tools": "heat", "policy": always("allow"), "answer": "yes"}, DENIED),
        ({"approval_tools": ["heat"]}, DENIED),
        ({"flags": {"needs_approval": True}, "policy": always("allow")}, DENIED),
        ({"flags": {"needs_approval": True}, "answer": "y"}, RAN),
        ({"flags": {"unconditional": True}, "policy": broken, "hooks": [Hook("h", broken)]}, RAN),
    ],
)
def test_who_may_run_what(conditions, expected):
    assert attempt(**conditions) == expected


def test_no_answer_in_time_means_no():
    over = threading.Event()
    late = attempt(
        "high", lambda question, timeout: over.wait() and "yes", approval_timeout="20 ms"
    )
    over.set()
    assert late == DENIED


def test_hooks_reject_before_pause_for_a_person_and_judge_after():
    pause = [Hook("hot", lambda action: [Finding("warm", Severity.ERROR)])]
    assert attempt(hooks=pause) == ("rejected", False)
    assert attempt(hooks=pause, answer="yes") == RAN
    after = Hook("hot", lambda a: [Finding("hot")] * (a.outputs["temperature"] > 80), Stage.AFTER)
    assert attempt(hooks=[after]) == ("rejected", True)


def test_hook_that_raises_can_be_tolerated_but_never_before_an_action():
    hooks = [Hook("h", broken)]
    assert attempt("read_only", hooks=hooks) == ("rejected", False)
    assert attempt("read_only", hooks=hooks, fail_on_hook_error=False) == RAN
    assert attempt("low", hooks=hooks, fail_on_hook_error=False) == ("rejected", False)


@tool(risk="read_only")
def repeat(context: ToolContext, text: str, times: int = 1) -> str:
    """Repeat a text."""
    return text * times + "END"


def test_schema_comes_from_the_types_and_hides_the_context():
    assert repeat.description == "Repeat a text."
    assert repeat.schema["properties"] == {
        "text": {"type": "string"},
        "times": {"type": "integer", "default": 1},
    }
    result = Gateway([repeat], ToolContext()).call(call("repeat", times="many", context=1))
    assert result.status == "invalid"
    assert all(f"{name}:" in result.text for name in ("text", "times", "context"))


def test_untyped_parameters_and_repeated_names_are_refused():
    with pytest.raises(InputError, match="x must be a named parameter with a type"):
        tool(risk="low", name="f")(lambda x: x)
    with pytest.raises(InputError, match="two tools are named repeat"):
        Gateway([repeat, replace(repeat)], ToolContext())


def test_long_result_keeps_both_ends_within_the_budget():
    result = Gateway([repeat], ToolContext()).call(call("repeat", text="ab", times=10**6))
    assert len(result.text) <= 12_000 and "2,000,003 characters" in result.text
    assert result.text.startswith("abab") and result.text.endswith("END")


def test_arrays_and_nan_become_json():
    measure = tool(risk="low", name="measure")(lambda: {"x": np.array([1.0, np.nan])})
    assert Gateway([measure], ToolContext()).call(call("measure")).text == '{"x":[1.0,null]}'


def test_tool_past_its_timeout_is_told_to_stop():
    told = threading.Event()

    @tool(risk="low", timeout=0.02)
    def spin(context: ToolContext) -> None:
        with context.cancellation.on_cancel(lambda reason: told.set()):
            told.wait()

    context = ToolContext()
    assert Gateway([spin], context).call(call("spin")).status == "timeout"
    assert told.wait(10) and not context.cancellation.cancelled()


def test_redirected_call_is_checked_like_any_other():
    erase = tool(risk="dangerous", name="erase")(lambda: "gone")

    again, other = Redirect("erase", {}), Redirect("repeat", {"text": "a", "times": 2})
    gateway = Gateway([repeat, erase], ToolContext(), vetoes=[lambda attempt: again])
    assert "cannot be redirected to an action" in gateway.call(call("repeat", text="a")).text
    assert "its risk is dangerous" in gateway.call(call("erase")).text
    gateway = Gateway([repeat, erase], ToolContext(), vetoes=[lambda attempt: other])
    assert gateway.call(call("erase")).text == "aaEND"


def test_a_person_is_asked_once_for_all_vetoes_and_never_for_a_call_that_one_denies():
    asked, erase = [], tool(risk="dangerous", name="erase")(lambda: ToolOutput([1], "one gone"))
    context = ToolContext(person=lambda question, timeout: asked.append(question) or "yes")
    gateway = Gateway([erase], context, vetoes=[lambda attempt: Decision("ask", "it is late")])
    assert gateway.call(call("erase"), [lambda attempt: 1 / 0]).status == "denied" and not asked
    result = gateway.call(call("erase"))
    assert (result.text, result.summary) == ("[1]", "one gone")
    (question,) = asked
    assert "it is late; its risk is dangerous" in question


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text() | st.sampled_from(["[" * 10**5, '{"text": "\\ud800"}', "\ud800", "1" * 10**7]))
def test_no_arguments_make_the_gateway_raise(arguments):
    result = Gateway([repeat], ToolContext()).call(ToolCall("1", "repeat", arguments))
    assert result.status == "invalid" and result.text.encode()
