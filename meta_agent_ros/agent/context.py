"""What the tools of this package may use beyond other tools: the running task and its agent."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.agent.run import Run
from meta_agent_ros.agent.task import Task
from meta_agent_ros.events import EventSink
from meta_agent_ros.llm.budget import Budget
from meta_agent_ros.tools.cancellation import Cancellation
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.tool import Tool


class RunsTasks(Protocol):
    """The part of Agent that sub-agents need."""

    def start(
        self,
        request: TaskRequest | str,
        *,
        cancellation: Cancellation | None = None,
        budget: Budget | None = None,
    ) -> Task: ...

    def sub_agent(
        self,
        parent: ToolContext,
        name: str,
        workspace: Path,
        admits: Callable[[Tool], bool],
        sink: EventSink,
    ) -> "RunsTasks": ...


@dataclass(frozen=True, kw_only=True)
class TaskContext(ToolContext):
    agent: RunsTasks
    run: Run
