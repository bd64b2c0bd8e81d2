"""Search and record experience."""

from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.events import Event
from meta_agent_ros.experience.record import Outcome, Record
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.experience_source import digest
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Toolset

Short = Annotated[str, Field(max_length=2000)]


@tool(risk="read_only")
def search_experience(
    context: ToolContext, query: Short, limit: Annotated[int, Field(ge=1, le=50)] = 8
) -> list[dict[str, Any]]:
    """Find what was tried before, and how it went."""
    assert context.experience is not None
    robot = context.robot.profile.name if context.robot else ""
    records = context.experience.recall(
        query, robot=robot, workspace=str(context.workspace), limit=limit
    )
    found = [{"id": record.id} | digest(record) for record in records]
    if found:
        context.emit(Event("experience", data={"records": found}))
    return found


@tool(risk="low")
def record_experience(
    context: ToolContext, summary: Short, outcome: Outcome = "neutral", subject: Short = ""
) -> dict[str, str]:
    """Keep a lesson for later tasks. The subject is the joint or tool that it is about."""
    assert context.experience is not None
    profile = context.robot.profile if context.robot else None
    record = Record(
        kind="note",
        summary=summary,
        outcome=outcome,
        subject=subject,
        author="model",
        task_id=context.task_id,
        robot=profile.name if profile else "",
        profile_hash=profile.hash if profile else "",
        workspace=str(context.workspace),
    )
    context.experience.remember(record)
    return {"id": record.id}


TOOLSET = Toolset(
    lambda context: [search_experience, record_experience] if context.experience else []
)
