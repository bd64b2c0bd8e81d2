"""Puts a task's state into words, for the model and for a summary written without one."""

from collections.abc import Iterable

from meta_agent_ros.agent.result import ToolCallRecord
from meta_agent_ros.agent.state import TaskState
from meta_agent_ros.tools.text import as_text, truncate


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def contract(state: TaskState) -> str:
    """The goal, with the caller's criteria and constraints. A plan can add to them only."""
    request, plan = state.request, state.plan
    criteria = (*request["acceptance_criteria"], *(plan.acceptance_criteria if plan else ()))
    constraints = (*request["constraints"], *(plan.constraints if plan else ()))
    return paragraphs(
        f"Goal: {request['prompt']}",
        _listed("Acceptance criteria", dict.fromkeys(criteria)),
        _listed("Constraints", dict.fromkeys(constraints)),
        f"Context from the caller: {context}" if (context := request.get("context")) else "",
    )


def experience(state: TaskState) -> str:
    records = (truncate(as_text(record), 600) for record in state.experience.values())
    return paragraphs(_listed("Past experience", records), state.guidance)


def progress(state: TaskState) -> str:
    steps = state.plan.steps if state.plan else ()
    reviews = (*state.audits, *state.reflections)
    return paragraphs(
        _listed(
            "Plan",
            (f"[{state.statuses.get(s.id, 'to do')}] {as_text(s)}" for s in steps),
        ),
        _listed("Results", (f"{s.id} {s.status}: {truncate(s.answer, 1500)}" for s in state.steps)),
        _actions(state),
        _listed("Reviews", (f"after {r.step_id}: {truncate(r.assessment, 600)}" for r in reviews)),
    )


def local_summary(state: TaskState) -> str:
    steps = state.plan.steps if state.plan else ()
    ran = (f"{step.goal}: {step.status}. {truncate(step.answer, 600)}" for step in state.steps)
    left = (step.goal for step in steps if step.id not in state.statuses)
    return paragraphs(_listed("Steps", ran), _listed("Not done", left), _actions(state))


def action_lines(calls: Iterable[ToolCallRecord]) -> list[str]:
    return [
        f"{call.tool} {truncate(as_text(call.arguments), 200)}: {call.status}"
        for call in calls
        if call.changes
    ]


def _actions(state: TaskState) -> str:
    lines = action_lines(state.tool_calls)
    return _listed("Actions" if len(lines) <= 20 else "The last 20 actions", lines[-20:])


def _listed(title: str, items: Iterable[str]) -> str:
    lines = "".join(f"\n- {item}" for item in items)
    return f"{title}:{lines}" if lines else ""
