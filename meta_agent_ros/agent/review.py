"""After a step: audit now and then, reflect on a failure, and correct the plan."""

from meta_agent_ros.agent import task_text
from meta_agent_ros.agent.loop import Form, Loop
from meta_agent_ros.agent.plan import Plan, Review, plan_problems
from meta_agent_ros.agent.run import Run
from meta_agent_ros.events import Event
from meta_agent_ros.llm.model import ModelError
from meta_agent_ros.tools.permissions import Risk
from meta_agent_ros.tools.tool import Tool


def only_looks(tool: Tool) -> bool:
    return tool.risk is Risk.READ_ONLY or tool.unconditional


def review_last_step(run: Run, plan: Plan) -> None:
    state, config, step = run.state, run.config, run.state.steps[-1]
    failed = step.status == "failed"
    kind = "reflection" if failed else "audit"
    criteria_due = state.request["acceptance_criteria"] and not plan.next_step(state.statuses)
    audit_due = config.audit and (state.since_audit >= config.audit_interval or criteria_due)
    events: list[Event] = []
    review = None
    if config.reflection if failed else audit_due:
        try:
            review = _ask(run, plan, kind)
            data = {"step_id": step.id, "assessment": review.assessment, "action": review.action}
            events.append(Event(kind, f"{kind}: {review.action}. {review.assessment}", data))
        except ModelError as error:
            events.append(Event("error", f"{kind}: {error}"))
    default = "skip" if failed and config.skip_failed_steps else "continue"
    action = review.action if review else default
    if review and action == "revise":
        kept = tuple(each for each in plan.steps if each.id in _ended(run))
        plan = plan.model_copy(update={"steps": kept + review.steps})
    if action in ("retry", "revise", "skip"):
        correction = {"step_id": step.id, "action": action, "plan": plan.model_dump(mode="json")}
        events.append(Event("correction", f"correction: {action} after {step.id}", correction))
    run.record(*events, Event("reviewed"))


def _ask(run: Run, plan: Plan, kind: str) -> Review:
    form = Form(
        "submit_review",
        "Say what you found, and what should happen next.",
        Review,
        lambda review: _problems(run, plan, kind, review),
    )
    name = f"{kind} {run.state.steps_started}"
    outcome = Loop(
        run, name, kind, (form,), only_looks, lambda: run.config.max_step_turns
    ).converse(
        task_text.paragraphs(
            task_text.contract(run.state),
            task_text.progress(run.state),
            getattr(run.prompts, kind),
            f"Actions open to you: {', '.join(_open_actions(run, kind))}.",
        )
    )
    if outcome["form"] != form.name:
        raise ModelError(outcome["answer"])
    return Review(**{name: outcome[name] for name in Review.model_fields})


def _open_actions(run: Run, kind: str) -> list[str]:
    config, failed = run.config, kind == "reflection"
    correctable = config.correction and run.state.corrections_used < config.max_corrections
    is_open = {
        "continue": not failed,
        "retry": failed and correctable,
        "revise": correctable,
        "skip": failed and config.skip_failed_steps,
        "abort": True,
    }
    return [action for action, allowed in is_open.items() if allowed]


def _problems(run: Run, plan: Plan, kind: str, review: Review) -> list[str]:
    if review.action not in (actions := _open_actions(run, kind)):
        return [f"{review.action} is not open; choose from {', '.join(actions)}"]
    if review.action != "revise":
        return []
    left = run.config.max_steps - run.state.steps_started
    problems = plan_problems(review.steps, _ended(run), left, run.gateway.obstacle)
    ids = {step.id for step in review.steps}
    new = ids - {step.id for step in plan.steps}
    if new and not run.config.allow_new_steps:
        problems.append(f"new steps are not allowed: {', '.join(sorted(new))}")
    last = run.state.steps[-1]
    if last.status == "failed" and not new and last.id not in ids:
        problems.append(f"keep or replace the failed step {last.id}; do not just drop it")
    return problems


def _ended(run: Run) -> frozenset[str]:
    return frozenset(name for name, status in run.state.statuses.items() if status != "failed")
