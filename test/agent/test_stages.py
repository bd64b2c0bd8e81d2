import pytest

from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.llm.model import ModelError
from meta_agent_ros.tools.tool import tool

from support.scripted_model import ScriptedModel, call, finish, make_agent, plan, review, step

TOOLS = [
    tool(risk="low", name="act")(lambda: "acted"),
    tool(risk="high", name="weld")(lambda: "welded"),
]
OK, FAIL = finish("fine"), finish("it slipped", success=False)


@pytest.fixture
def run(tmp_path):
    def run(*turns, request="go", **config):
        run.model = ScriptedModel(*turns)
        result = make_agent(tmp_path, run.model, config, tools=TOOLS).run(request)
        assert run.model.turns == []
        return result

    return run


def history(result):
    return [f"{each.id} {each.status}" for each in result.steps]


def test_steps_run_in_dependency_order_with_an_audit_and_a_summary(run):
    steps = plan(step("b", after=["a"]), step("a", "act"), step("c"))
    turns = steps, call("act"), finish("a gave 42"), OK, review("continue"), OK, "All three done"
    result = run(*turns, audit_interval=2, planning="always")
    assert (result.status, result.answer) == ("completed", "All three done")
    assert history(result) == ["a completed", "b completed", "c completed"]
    purposes = [each.purpose for each in result.model_calls]
    assert purposes == ["plan", "step", "step", "step", "audit", "step", "summary"]
    assert "a gave 42" in run.model.requests[3].messages[0].text
    assert result.tool_calls[0].step_id == "a" and result.audits[0].step_id == "b"


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([step(name) for name in "abcd"], "at most 3"),
        ([step("a"), step("a")], "used twice"),
        ([step("a", after=["z"])], "depends on z"),
        ([step("a", after=["b"]), step("b", after=["a"])], "cycle"),
        ([step("a", "fly")], "no such tool"),
        ([step("a", "weld")], "its risk is high"),
        ([step("a", "act")], "disabled"),
        ([], "at least 1 item"),
    ],
)
def test_invalid_plan_goes_back_with_its_reason(run, steps, cause):
    result = run(*[plan(*steps)] * 3, max_steps=3, disabled_tools=["act"], planning="always")
    assert (result.exit_reason, result.first_plan) == ("invalid_plan", None)
    assert cause in run.model.requests[1].messages[-1].text


def test_actions_need_a_step_that_names_them(run):
    result = run(call("act"), plan(step("a")), call("act"), OK, "summary", planning="always")
    assert [each.status for each in result.tool_calls] == ["denied", "denied"]


def test_failure_is_reflected_on_and_the_plan_corrected(run):
    first = plan(step("a"), step("b", after=["a"]))
    revised = review("revise", step("grip", after=["a"]), step("b", after=["grip"]))
    result = run(first, OK, FAIL, revised, OK, FAIL, review("retry"), OK, "summary", audit=False)
    assert result.success
    assert history(result) == [
        "a completed",
        "b failed",
        "grip completed",
        "b failed",
        "b completed",
    ]
    assert [each.id for each in result.first_plan.steps] == ["a", "b"]
    assert [each.id for each in result.final_plan.steps] == ["a", "grip", "b"]
    assert [each.action for each in result.corrections] == ["revise", "retry"]
    assert len(result.reflections) == 2


@pytest.mark.parametrize(
    ("asked", "config", "cause"),
    [
        (review("retry"), {"correction": False}, "retry is not open"),
        (review("retry"), {"max_corrections": 0}, "retry is not open"),
        (review("skip"), {}, "skip is not open"),
        (review("continue"), {}, "continue is not open"),
        (review("revise", step("z")), {"allow_new_steps": False}, "new steps are not allowed"),
        (review("revise"), {}, "do not just drop it"),
        (review("revise", step("a", "weld")), {}, "its risk is high"),
    ],
)
def test_review_cannot_do_what_is_switched_off(run, asked, config, cause):
    result = run(plan(step("a")), FAIL, asked, review("abort"), "summary", **config)
    assert (result.status, result.exit_reason, result.corrections) == ("failed", "step_failed", ())
    assert cause in result.errors[0]


def test_skipping_a_step_skips_what_depends_on_it(run):
    steps = plan(step("a"), step("b", after=["a"]), step("c"))
    result = run(steps, FAIL, OK, "summary", reflection=False, skip_failed_steps=True)
    assert history(result) == ["a failed", "b skipped", "c completed"]
    assert (result.status, result.exit_reason) == ("partial", "steps_skipped")


def test_without_best_effort_half_a_job_is_a_failure(run):
    turns = plan(step("a"), step("b")), OK, FAIL
    assert run(*turns, "a is done", reflection=False).status == "partial"
    assert run(*turns, reflection=False, best_effort=False).status == "failed"


def test_acceptance_criteria_are_audited_at_the_end(run):
    request = TaskRequest("go", acceptance_criteria=["error below 1 mm"])
    result = run(plan(step("a")), OK, review("abort"), "summary", request=request)
    assert (result.status, result.exit_reason) == ("failed", "audit_aborted")
    assert "error below 1 mm" in run.model.requests[2].messages[0].text


def test_step_that_uses_up_its_turns_fails(run):
    turns = plan(step("a", "act")), call("act"), call("act"), "summary"
    result = run(*turns, max_step_turns=2, reflection=False)
    assert history(result) == ["a failed"] and result.steps[0].turns == 2


def test_retries_count_against_the_step_budget(run):
    result = run(plan(step("a")), FAIL, review("retry"), max_steps=1)
    assert result.exit_reason == "max_steps"


def test_summary_is_written_locally_when_the_model_fails(run):
    result = run(plan(step("a")), finish("measured 3 mm"), ModelError("down"))
    assert result.success and "do a: completed. measured 3 mm" in result.answer
    assert result.errors == ("summary: down",)
