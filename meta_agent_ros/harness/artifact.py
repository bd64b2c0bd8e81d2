"""The record that a task leaves. It holds nothing that the model wrote, so it needs no review."""

from collections.abc import Sequence
from typing import NamedTuple

from meta_agent_ros.experience.query import Query
from meta_agent_ros.experience.record import Outcome, Record
from meta_agent_ros.harness.routes import BOOKKEEPING_TOOLS, CHECK_OF_TOOL, route_of_tools
from meta_agent_ros.redaction import redact

MAX_PROMPT = 500
_COPIED = {"task_id", "task_type", "robot", "profile_hash", "workspace"}


class Call(NamedTuple):
    tool: str
    status: str  # ok, or how it failed
    changes: bool = False


def checks_passed(calls: Sequence[Call]) -> tuple[str, ...]:
    """What was measured from the last change on. Nothing counts while an action stands failed."""
    actions = {call.tool: (at, call.status) for at, call in enumerate(calls) if call.changes}
    if any(status != "ok" for _, status in actions.values()):
        return ()
    changes = (at for tool, (at, _) in actions.items() if tool not in BOOKKEEPING_TOOLS)
    since = calls[max(changes, default=0) :]
    checks = (CHECK_OF_TOOL.get(call.tool) for call in since if call.status == "ok")
    return tuple(dict.fromkeys(filter(None, checks)))


def task_artifact(
    task: Query,
    outcome: Outcome,
    exit_reason: str,
    calls: Sequence[Call],
    metrics: dict[str, float] | None = None,
) -> Record:
    """A success that no check bears out is only the model's word, and is kept as neutral."""
    checks = checks_passed(calls)
    outcome = "neutral" if outcome == "success" and not checks else outcome
    failed = dict.fromkeys(f"{call.tool} {call.status}" for call in calls if call.status != "ok")
    route = route_of_tools({call.tool for call in calls})
    return Record(
        kind="task",
        summary=redact(task.text)[:MAX_PROMPT],
        outcome=outcome,
        failure_reason="; ".join([exit_reason, *failed][:6]) if outcome == "failure" else "",
        route=route,
        tags=tuple(filter(None, dict.fromkeys([*task.tags, route]))),
        verified_by=checks,
        metrics=metrics or {},
        **task.model_dump(include=_COPIED),
    )
