"""The record that a task leaves. It holds nothing that the model wrote, so it needs no review."""

from collections.abc import Sequence
from typing import NamedTuple

from meta_agent_ros.experience.query import Query
from meta_agent_ros.experience.record import Outcome, Record
from meta_agent_ros.harness.routes import BOOKKEEPING_TOOLS, CHECK_OF_TOOL, route_of_tools
from meta_agent_ros.redaction import redact

MAX_PROMPT = 500
_MAX_CAUSE = 240
# What these say when they fail is the guard's or the tuner's, and no text of a file or a model.
_ROBOT_TOOLS = frozenset(
    {"move_joints", "move_tool", "move_gripper", "drive", "drive_to", "tune", "identify"}
)
AGENT_STOP = "the agent asked"  # the model's own reason follows
_COPIED = {"task_id", "task_type", "robot", "profile_hash", "workspace"}


class Call(NamedTuple):
    tool: str
    status: str  # ok, or how it failed
    changes: bool = False
    output: str = ""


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
    failed = dict.fromkeys(_cause(call) for call in reversed(calls) if call.status != "ok")
    route = route_of_tools({call.tool for call in calls})
    return Record(
        kind="task",
        summary=redact(task.text)[:MAX_PROMPT],
        outcome=outcome,
        failure_reason="; ".join([*list(failed)[:5], exit_reason]) if outcome == "failure" else "",
        route=route,
        tags=tuple(filter(None, dict.fromkeys([*task.tags, route]))),
        verified_by=checks,
        metrics=metrics or {},
        **task.model_dump(include=_COPIED),
    )


def _cause(call: Call) -> str:
    if call.tool not in _ROBOT_TOOLS or call.status not in ("rejected", "error") or not call.output:
        return f"{call.tool} {call.status}"
    told, stop, _ = call.output.partition(AGENT_STOP)
    return f"{call.tool}: {(told + stop)[:_MAX_CAUSE]}"
