"""Lets the model read its task's settings, and tighten them."""

from typing import Any

from meta_agent_ros.agent.ceiling import no_looser
from meta_agent_ros.agent.context import TaskContext
from meta_agent_ros.tools.permissions import RejectedError
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Toolset


@tool(risk="low", idempotent=True)
def config(context: TaskContext, changes: dict[str, Any] | None = None) -> dict[str, Any]:
    """Read this task's settings. Changes may lower a budget or give up a right, but no more."""
    run = context.run
    with run.lock:
        wanted = run.config.patched(changes or {})
        for name, _ in wanted:
            if not no_looser(name, run.config, wanted):
                raise RejectedError(f"only a person can change {name} in this way")
        return dict(run.update_config(changes or {}).task_settings())


TOOLSET = Toolset(lambda context: [config])
