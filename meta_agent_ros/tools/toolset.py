"""Gathers the tools of a mode."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from importlib.metadata import entry_points

from meta_agent_ros.errors import InputError
from meta_agent_ros.tools import sets
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.tool import Tool
from meta_agent_ros.tools.vetoes import Veto

ENTRY_POINT_GROUP = "meta_agent_ros.toolsets"


class Mode(StrEnum):
    AGENTIC = "agentic"
    CAMPAIGN = "campaign"
    ROBOTICS = "robotics"


@dataclass(frozen=True)
class Toolset:
    tools: Callable[[ToolContext], Iterable[Tool]]  # those that can work in these resources
    modes: tuple[Mode, ...] = tuple(Mode)
    briefing: Callable[[ToolContext], str] = lambda context: ""  # joins the system prompt
    vetoes: tuple[Veto, ...] = ()  # see every call in these modes, of any tool


@cache
def installed_toolsets() -> tuple[Toolset, ...]:
    """Ours, then those of entry points. One that does not load is an error, not skipped."""
    found = [
        importlib.import_module(f"{sets.__name__}.{module.name}").TOOLSET
        for module in pkgutil.iter_modules(sets.__path__)
    ]
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            found.append(entry.load())
        except Exception as error:
            raise InputError(f"toolset {entry.name} ({entry.value}): {error!r}") from error
        if not isinstance(found[-1], Toolset):
            raise InputError(f"toolset {entry.name} ({entry.value}) is not a Toolset")
    return tuple(found)


def gather(toolsets: Iterable[Toolset], mode: Mode, context: ToolContext) -> tuple[list[Tool], str]:
    """The mode's tools, and what the model must always know in order to use them."""
    chosen = [toolset for toolset in toolsets if mode in toolset.modes]
    briefings = (toolset.briefing(context) for toolset in chosen)
    tools = [tool for toolset in chosen for tool in toolset.tools(context)]
    return tools, "\n\n".join(filter(None, briefings))


def standard_tools(context: ToolContext, mode: Mode | str = Mode.ROBOTICS) -> list[Tool]:
    """Those of the mode that can work in this context, for use without an Agent."""
    return gather(installed_toolsets(), Mode(mode), context)[0]
