"""`agent/run_task`, `agent/submit_task` and `agent/update_config`."""

import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import meta_agent_ros.action as action
import meta_agent_ros.srv as srv
from meta_agent_ros.agent.ceiling import NotAllowedError
from meta_agent_ros.agent.config import parse_patch
from meta_agent_ros.agent.repeat import Repeat
from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.agent.result import TaskResult
from meta_agent_ros.agent.runtime import Agent
from meta_agent_ros.agent.task import Task
from meta_agent_ros.documents import parse_document
from meta_agent_ros.errors import InputError, MetaAgentError, RobotError
from meta_agent_ros.events import Event
from meta_agent_ros.llm.settings import NoModelError
from meta_agent_ros.ros.agent.node import AgentNode, RunningTask, event_message
from meta_agent_ros.ros.client.session import wait_until
from meta_agent_ros.ros.introspection.graph_view import GraphView
from meta_agent_ros.tools.cancellation import Cancellation, start
from meta_agent_ros.tools.search_paths import stop_importing_from

_GUARD_WAIT = 5.0  # after which a task goes ahead without a robot


def attach(agent: AgentNode) -> None:
    endpoint = _Endpoint(agent)
    for kind, name in (action.RunTask, "run_task"), (action.SubmitTask, "submit_task"):
        agent.serve_action(kind, f"agent/{name}", partial(endpoint.run_task, kind))
    agent.node.create_service(srv.UpdateConfig, "agent/update_config", endpoint.update_config)


class _Endpoint:
    def __init__(self, node: AgentNode) -> None:
        self._node = node
        self._model = cache(node.config.model_client)  # the node also runs without one
        self._graph = GraphView(node.node)
        self._tasks: dict[str, Task] = {}

    def run_task(self, kind: Any, goal: Any, running: RunningTask) -> tuple[Any, bool]:
        cancellation = Cancellation()
        start(running.cancelled.wait).add_done_callback(lambda _: cancellation.cancel("cancelled"))
        try:
            request = TaskRequest(
                prompt=goal.prompt,
                acceptance_criteria=goal.acceptance_criteria,
                constraints=goal.constraints,
                mode=goal.mode,
                session_id=goal.session_id,
                resume=goal.resume,
                config=parse_patch(goal.config),
                **(_callers_part(goal) if kind is action.SubmitTask else {}),
            )
            task = self._agent(kind, goal, running).start(request, cancellation=cancellation)
            if not isinstance(task, Repeat):
                self._tasks[running.id] = task
            result = task.result()
        except MetaAgentError as error:
            result = _not_run(goal, getattr(goal, "task_id", "") or running.id, error)
        finally:
            self._tasks.pop(running.id, None)
            running.cancelled.set()  # ends the wait above, and any question left open
        fields = ("success", "status", "exit_reason", "answer", "task_id", "session_id")
        brief = {name: getattr(result, name) for name in fields}
        return kind.Result(**brief, result_json=result.to_json()), result.success

    def update_config(self, request: Any, response: Any) -> Any:
        tasks = dict(self._tasks)
        found = [task for key, task in tasks.items() if request.task_id in ("", key, task.id)]
        try:
            if len(found) != 1:
                running = ", ".join(task.id for task in tasks.values()) or "none"
                raise InputError(f"task_id must name one running task; running: {running}")
            found[0].update_config(parse_patch(request.patch))
            response.accepted = True
        except MetaAgentError as error:
            response.message = str(error)
        response.config_json = found[0].config.model_dump_json() if len(found) == 1 else ""
        return response

    def _agent(self, kind: Any, goal: Any, running: RunningTask) -> Agent:
        node, model = self._node, self._model()
        workspace = (node.ceiling.default_workspace / Path(goal.workspace).expanduser()).resolve()
        node.ceiling.check_folder(workspace)
        stop_importing_from(workspace)

        def emit(event: Event) -> None:
            running.feedback(kind.Feedback(event=event_message(event)))
            # Word by word, these would push the rest out of the queue.
            if event.kind not in ("text", "reasoning"):
                node.emit(event)

        wait_until(lambda: node.link.connected or running.cancelled.is_set(), _GUARD_WAIT)
        if connected := node.link.connected:
            with suppress(RobotError):  # the guard says what is missing when it rejects a command
                running.robot.wait_until_ready(_GUARD_WAIT)
        return Agent(
            config=node.config,
            ceiling=node.ceiling,
            model=model,
            robot=running.robot if connected else None,
            graph=self._graph,
            workspace=workspace,
            store=node.experience,
            hooks=node.hooks,
            claims=node.claims,
            person=lambda text, timeout: node.ask(
                running, text, min(timeout, node.answer_timeout), emit
            ),
            sinks=[emit],
            new_id=_first(running.id),
        )


def _callers_part(goal: Any) -> dict[str, Any]:
    texts = {name: getattr(goal, name) for name in ("metadata", "experience")}
    parsed = {name: parse_document(text, name).data for name, text in texts.items() if text.strip()}
    return {"task_id": goal.task_id, "context": goal.context, **parsed}


def _first(identity: str) -> Callable[[], str]:
    """The task has its goal's id; those that it starts get ids that follow from it."""
    numbers = itertools.count()
    return lambda: f"{identity}-{number}" if (number := next(numbers)) else identity


def _not_run(goal: Any, task_id: str, error: MetaAgentError) -> TaskResult:
    reasons = (
        (NoModelError, "no_model"),
        (NotAllowedError, "not_allowed"),
        (InputError, "bad_request"),
    )
    now = time.time()
    return TaskResult(
        task_id=task_id,
        prompt=goal.prompt[:1000],
        status="failed",
        exit_reason=next(
            (name for kind, name in reasons if isinstance(error, kind)), "internal_error"
        ),
        answer=str(error),
        errors=(str(error),),
        started=now,
        finished=now,
    )
