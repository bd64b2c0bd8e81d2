"""Every vendor path, through its real SDK and the real tool loop."""

import json
import re

import pytest

from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.agent.runtime import default_toolsets
from meta_agent_ros.tools.tool import tool

from support.scripted_model import make_agent
from support.vendor_server import KEY, VENDORS, Turn, VendorServer, no_real_vendor  # noqa: F401

every_vendor = pytest.mark.parametrize("vendor", VENDORS)
PUSH = Turn(calls=[("push", '{"force": 1234}')])
DONE = Turn("All done")


@pytest.fixture
def server():
    with VendorServer() as server:
        yield server
    assert server.refusals == []


@pytest.fixture
def pushes():
    return []


@pytest.fixture
def run(tmp_path, server, pushes):
    @tool(risk="low")
    def push(force: int) -> str:
        pushes.append(force)
        return "pushed"

    def run(model, *turns, fallback=None, toolsets=(), sinks=(), **config):
        server.script = list(turns)
        config |= {"model": model, "fallback": fallback}
        agent = make_agent(tmp_path, config=config, tools=[push], toolsets=toolsets, sinks=sinks)
        return agent.run(TaskRequest("push it", session_id="one"))

    return run


@every_vendor
def test_thinking_is_on_and_carried_across_tool_turns(vendor, run, server, pushes):
    events = []
    twice = Turn("Pushing", [("push", '{"force": 1}'), ("push", '{"force": 2}')])
    parts = {"toolsets": default_toolsets(), "sinks": [events.append]}
    result = run(server.settings(vendor), twice, PUSH, DONE, **parts)
    assert (result.status, result.answer, pushes) == ("completed", "All done", [1, 2, 1234])
    assert [e.data["text"] for e in events if e.kind == "text"] == ["Pus", "hing", "All", " done"]
    if vendor == "compatible":
        assert server.requests[0]["chat_template_kwargs"] == {"enable_thinking": True}
    elif vendor != "ollama":
        assert all(f"thought {n}" in json.dumps(server.requests[-1]) for n in (1, 2))
    metrics = result.metrics
    assert (metrics.input_tokens, metrics.cache_read_tokens, metrics.output_tokens) == (
        300,
        2700,
        150,
    )


@every_vendor
def test_a_stored_session_goes_on_with_another_vendor(vendor, run, server):
    run(server.settings("anthropic"), PUSH, DONE)
    run(server.settings("deepseek"), PUSH, DONE)
    assert run(server.settings(vendor), PUSH, DONE).success
    assert json.dumps(server.requests[-1]).count("pushed") == 3


@every_vendor
@pytest.mark.parametrize("status", [429, 503, 529])
def test_rate_limit_and_overload_are_retried(vendor, status, run, server):
    result = run(server.settings(vendor), Turn(status=status), Turn(status=status), DONE)
    assert result.success and len(server.requests) == 3


@every_vendor
def test_fallback_takes_over_mid_task_without_thinking(vendor, run, server, pushes):
    busy = [Turn(status=529)] * 3
    result = run(server.settings(vendor), PUSH, *busy, DONE, fallback={"name": "spare"})
    assert result.success and pushes == [1234] and len(server.requests) == 5
    assert [call.model for call in result.model_calls] == [VENDORS[vendor], "spare"]
    last = json.dumps(server.requests[-1])
    assert not re.search(r"thought \d", last)
    offs = '"disabled"', '"enable_thinking": false', '"none"'
    if vendor == "anthropic":  # an unlisted model may refuse `disabled`
        assert "thinking" not in server.requests[-1]
    else:
        assert '"low"' in last if vendor == "gemini" else any(off in last for off in offs)


@every_vendor
@pytest.mark.parametrize("fault", ["cut", "closed", "error_event"])
def test_call_in_a_broken_stream_never_runs(vendor, fault, run, server, pushes):
    broken = Turn(calls=[("push", '{"force": 9999}')], fault=fault)
    assert run(server.settings(vendor), broken, PUSH, DONE).success
    assert pushes == [1234]


@every_vendor
def test_call_cut_at_the_token_limit_never_runs_even_if_it_parses(vendor, run, server, pushes):
    cut = Turn(calls=[("push", '{"force": 9}'), ("push", '{"force": 9')], fault="length")
    assert run(server.settings(vendor), cut, PUSH, DONE).success
    assert pushes == [1234]
    assert "output limit" in json.dumps(server.requests[1])


@every_vendor
@pytest.mark.parametrize("arguments", ['{"force": 12', "[1, 2]", '{"force": NaN}'])
def test_malformed_arguments_go_back_to_the_model(vendor, arguments, run, server, pushes):
    result = run(server.settings(vendor), Turn(calls=[("push", arguments)]), PUSH, DONE)
    assert [call.status for call in result.tool_calls] == ["invalid", "ok"]
    assert pushes == [1234] and "not a JSON object" in json.dumps(server.requests[1])


@every_vendor
def test_refusal_ends_the_task_and_runs_nothing(vendor, run, server, pushes):
    result = run(server.settings(vendor), Turn("No", PUSH.calls, fault="refusal"))
    assert (result.status, result.exit_reason, pushes) == ("failed", "refusal", [])


@every_vendor
def test_context_overflow_is_met_by_compacting(vendor, run, server):
    too_long = Turn(status=400, error="prompt is too long: 9 tokens > 8 maximum")
    result = run(server.settings(vendor), PUSH, PUSH, too_long, Turn("I pushed twice"), PUSH, DONE)
    assert result.success and result.metrics.compactions == 1
    assert "I pushed twice" in json.dumps(server.requests[-1])


@pytest.mark.parametrize("vendor", ["anthropic", "deepseek", "openai"])
def test_key_quoted_by_the_server_reaches_no_record(vendor, run, server, tmp_path):
    result = run(server.settings(vendor, api_key="sk-wrong-secret"))
    assert (
        result.exit_reason == "model_error" and "Incorrect API key provided: [key]" in result.answer
    )
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").glob("store.*"))
    assert b"Incorrect API key" in stored and b"sk-wrong-secret" not in stored


def test_a_vendors_key_is_not_sent_to_a_local_server(run, server, monkeypatch):
    for name in "OPENAI_API_KEY", "DEEPSEEK_API_KEY":
        monkeypatch.setenv(name, KEY)
    assert run({"base_url": server.url(), "name": "local"}, DONE).success
    assert server.keys == ["none"]


@pytest.mark.parametrize(
    ("vendor", "more", "expected"),
    [
        ("deepseek", {}, {"thinking": {"type": "enabled"}, "reasoning_effort": "max"}),
        ("anthropic", {}, {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}),
        ("anthropic", {"thinking": 4000}, {"thinking": {"type": "adaptive"}}),
        ("anthropic", {"thinking": "off"}, {"thinking": {"type": "disabled"}}),
        (
            "anthropic",
            {"name": "claude-opus-5-5", "thinking": False},
            {"output_config": {"effort": "low"}},
        ),
        (
            "anthropic",
            {"name": "claude-haiku-4-5", "thinking": 4000},
            {"thinking": {"type": "enabled", "budget_tokens": 4000}},
        ),
        ("qwen-openai", {"thinking": 2000}, {"enable_thinking": True, "thinking_budget": 2000}),
        ("openai", {"effort": "high"}, {"reasoning": {"effort": "high"}, "store": False}),
    ],
)
def test_thinking_is_put_in_each_vendors_terms(vendor, more, expected, run, server):
    assert run(server.settings(vendor, **more), PUSH, DONE).success
    assert {key: server.requests[-1][key] for key in expected} == expected


def test_system_prompt_and_history_are_marked_for_caching(run, server):
    run(server.settings("anthropic"), PUSH, DONE, toolsets=default_toolsets())
    first, second = server.requests
    assert (first["system"], first["tools"]) == (second["system"], second["tools"])
    assert "cache_control" in second["system"][0]
    assert "cache_control" in second["messages"][-1]["content"][-1]


def test_cost_follows_the_configured_prices(run, server):
    price = {"input": 10, "output": 100, "cache_read": 1}
    result = run(server.settings(), DONE, models={"local": {"price": price}})
    assert result.metrics.cost == pytest.approx((100 * 10 + 50 * 100 + 900 * 1) / 1e6)


def test_missing_usage_is_estimated_and_a_missing_price_is_unknown(run, server):
    result = run(server.settings(), Turn("All done", usage=False))
    assert result.model_calls[0].usage.estimated and result.metrics.input_tokens > 100
    assert result.metrics.cost is None


def test_silent_server_is_given_up_for_the_fallback(run, server):
    settings, fallback = server.settings(retries=0), {"name": "spare"}
    run(settings, DONE)  # loads the SDK, which must not count against the timeout
    result = run(settings, Turn(fault="hang"), DONE, fallback=fallback, model_timeout=6)
    assert result.success and result.model_calls[0].model == "spare"


@every_vendor
@pytest.mark.parametrize("text", ["ab\ud83d\ude00", "ab\ud83d"], ids=["split", "half"])
def test_character_that_the_stream_cut_in_two_can_be_sent_back(vendor, text, run, server):
    assert run(server.settings(vendor), Turn(text, PUSH.calls), DONE).success
