"""Schedule prompts. `meta-agent cron run` starts them when they are due."""

import time
from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.jobs.schedule import Schedule
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Toolset


# High, because each run is unattended and has a budget of its own.
@tool(risk="high")
def cron_create(
    context: ToolContext,
    cron: Annotated[str, Field(max_length=200, description="Five fields, in local time")],
    prompt: Annotated[str, Field(min_length=1, max_length=10_000, pattern=r"\S")],
    once: bool = False,
) -> dict[str, Any]:
    """Schedule a prompt, with this task's settings. It runs while `meta-agent cron run` does."""
    settings = context.permissions().task_settings()
    settings["disabled_tools"] = [*settings["disabled_tools"], cron_create.name]
    schedule, workspace = Schedule(context.database), str(context.workspace)
    return schedule.add(cron, prompt, workspace, settings, time.time(), once).overview()


@tool(risk="low")
def cron_delete(context: ToolContext, entry_id: str) -> str:
    """Remove a scheduled prompt."""
    Schedule(context.database).delete(entry_id, str(context.workspace))
    return "Deleted"


@tool(risk="read_only")
def cron_list(context: ToolContext) -> list[dict[str, Any]]:
    """List this workspace's scheduled prompts."""
    return [
        entry.overview() for entry in Schedule(context.database).entries(str(context.workspace))
    ]


TOOLSET = Toolset(lambda context: [cron_create, cron_delete, cron_list] if context.store else [])
