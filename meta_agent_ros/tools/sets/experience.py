"""Search and record experience."""

from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.events import Event
from meta_agent_ros.experience.memory import memory_of
from meta_agent_ros.experience.query import Query
from meta_agent_ros.experience.record import Outcome, Scope
from meta_agent_ros.harness.packet import digest
from meta_agent_ros.harness.policy import load_policy
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Toolset

Short = Annotated[str, Field(max_length=2000)]


@tool(risk="read_only", tags="history earlier before last week worn wear trend tried")
def search_experience(
    context: ToolContext, query: Short, limit: Annotated[int, Field(ge=1, le=50)] = 8
) -> list[dict[str, Any]] | str:
    """Find dated records of what was tried or measured before, and how it went."""
    assert context.experience is not None
    asked = Query(text=query, text_required=True, limit=limit, **context.whereabouts())
    weights = load_policy(context.settings.experience_policy).weights
    if found := [digest(hit) for hit in context.experience.retrieve(asked, weights)]:
        context.emit(Event("experience", data={"records": found}))
    return found or "No record has any of these words"


@tool(risk="low")
def record_experience(
    context: ToolContext,
    summary: Short,
    outcome: Outcome = "neutral",
    subject: Short = "",
    scope: Scope | None = None,
    evidence: Annotated[tuple[Short, ...], Field(max_length=20)] = (),
) -> dict[str, str]:
    """Keep a lesson, which later tasks see once a person approves it.

    The subject is the joint or tool that it is about; the evidence, ids of records that show it.
    """
    assert context.experience is not None and context.store is not None
    record = memory_of(
        context.store,
        evidence,
        summary=summary,
        outcome=outcome,
        subject=subject,
        author="model",
        scope=scope or ("robot" if context.robot else "workspace"),
        **context.whereabouts(),
    )
    context.experience.add(record)
    return {"id": record.id, "status": record.status}


TOOLSET = Toolset(
    lambda context: [search_experience, record_experience] if context.experience else []
)
