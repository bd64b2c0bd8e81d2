"""Stands for a task whose id was sent again: it waits for the one run, and gives its result."""

from collections.abc import Callable, Mapping
from typing import Any

from meta_agent_ros.agent.config import TaskConfig
from meta_agent_ros.agent.journal import Journal
from meta_agent_ros.agent.result import TaskResult
from meta_agent_ros.agent.state import TaskState
from meta_agent_ros.agent.task import Task, result_of
from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.llm.budget import Budget
from meta_agent_ros.tools.cancellation import Cancellation, start

_POLL = 0.2


class Repeat(Task):
    def __init__(
        self,
        task_id: str,
        journal: Journal,
        config: TaskConfig,
        resume: Callable[[Cancellation], Task],
        caller: Cancellation | None,
    ) -> None:
        """`resume` is for a run that died with its process, and so has no result."""
        self.id, self.session_id = task_id, journal.session_of(task_id)
        self._journal, self._config, self._resume = journal, config, resume
        self._cancellation = Cancellation()
        self._future = start(lambda: self._wait(caller or Cancellation()))

    @property
    def config(self) -> TaskConfig:
        return self._config

    def update_config(self, patch: Mapping[str, Any]) -> TaskConfig:
        raise InputError(f"task {self.id} was sent before: change it where it was first sent")

    def _wait(self, caller: Cancellation) -> TaskResult:
        journal, resumed = self._journal, None
        with caller.on_cancel(self._cancellation.cancel):
            while resumed is None:
                with journal.admitting():
                    busy = journal.is_busy(self.session_id)
                    state = TaskState.replay(journal.events(self.session_id, self.id))
                    if state.ending:
                        return self._stored(state)
                    resumed = None if busy else self._resume(self._cancellation)
                if resumed is None and self._cancellation.event.wait(_POLL):
                    raise MetaAgentError(f"task {self.id} goes on for whoever sent it first")
            return resumed.result()

    def _stored(self, state: TaskState) -> TaskResult:
        budget = Budget(self._config.max_turns)
        for call in *state.model_calls, *self._journal.calls_of_sub_agents(self.id):
            budget.spend(call.usage, call.cost, turns=1)
        return result_of(self.id, self.session_id, state, budget)
