"""Lets the model read its task's settings, and tighten them."""

from typing import Any

from meta_agent_ros.agent.config import TaskConfig
from meta_agent_ros.agent.context import TaskContext
from meta_agent_ros.tools.tool import RejectedError, tool
from meta_agent_ros.tools.toolset import Toolset

_BUDGETS = ("max_turns", "max_steps", "max_step_turns", "max_corrections", "max_cost")
_LOWER_IS_TIGHTER = (*_BUDGETS, "task_timeout", "allow_high_risk", "allow_dangerous")
_HIGHER_IS_TIGHTER = ("plan_mode", "fail_on_hook_error", "fail_on_sink_error", "audit")
_MORE_IS_TIGHTER = ("disabled_tools", "approval_tools")


@tool(risk="low", idempotent=True)
def config(context: TaskContext, changes: dict[str, Any] | None = None) -> dict[str, Any]:
    """Read this task's settings. Changes may lower a budget or give up a right, but no more."""
    run = context.run
    with run.lock:
        wanted = run.config.patched(changes or {})
        for name, new in wanted:
            if not _no_looser(name, run.config, new):
                raise RejectedError(f"only a person can change {name} in this way")
        return dict(run.update_config(changes or {}).task_settings())


def _no_looser(name: str, config: TaskConfig, new: Any) -> bool:
    old = getattr(config, name)
    if new == old:
        return True
    if name in _MORE_IS_TIGHTER:
        return set(new) >= set(old) and "stop" not in set(new) - set(old)
    if name in _LOWER_IS_TIGHTER:
        return new is not None and (old is None or new < old)
    return name in _HIGHER_IS_TIGHTER and new > old


TOOLSET = Toolset(lambda context: [config])
