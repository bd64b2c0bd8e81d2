"""Runs a task on the agent node, from Python."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import meta_agent_ros.action as action
import meta_agent_ros.srv as srv
from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.agent.result import TaskResult
from meta_agent_ros.callbacks import never
from meta_agent_ros.errors import RobotError
from meta_agent_ros.events import Event, EventSink, ignore_event
from meta_agent_ros.hardware.motion.messages import seconds_of
from meta_agent_ros.ros.client.session import Actions, call_service
from meta_agent_ros.tools.cancellation import start
from meta_agent_ros.tools.context import Ask


class TaskClient:
    """`node` must be spinning on another thread."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._actions = Actions(node, action.RunTask, "agent/run_task")
        self._submissions = Actions(node, action.SubmitTask, "agent/submit_task")

    def run(
        self,
        request: TaskRequest,
        *,
        workspace: Path | None = None,
        emit: EventSink = ignore_event,
        person: Ask | None = None,
        should_cancel: Callable[[], object] = never,
    ) -> TaskResult:
        """Ctrl-C cancels the task, and returns its result."""

        def hear(feedback: Any) -> None:
            heard = feedback.event
            data, time = json.loads(heard.data_json), seconds_of(heard.stamp)
            event = Event(heard.kind, heard.message, data, heard.task_id, time)
            emit(event)
            if person and event.kind == "question":
                start(lambda: self._relay(event, person))

        kind, actions, more = action.RunTask, self._actions, {}
        if request.task_id or request.context or request.metadata or request.experience:
            kind, actions = action.SubmitTask, self._submissions
            more = {
                "task_id": request.task_id,
                "context": request.context_text,
                "metadata": json.dumps(dict(request.metadata)),
                "experience": json.dumps([record.model_dump() for record in request.records()]),
            }
        goal = kind.Goal(
            **more,
            prompt=request.prompt,
            acceptance_criteria=list(request.acceptance_criteria),
            constraints=list(request.constraints),
            mode=request.mode,
            workspace=str(workspace.resolve()) if workspace else "",
            session_id=request.session_id,
            resume=request.resume,
            config=json.dumps(dict(request.config)),
        )
        result = actions.call(goal, hear, should_cancel)
        if not result.result_json:
            raise RobotError("the agent node failed to run the task: see its log")
        return TaskResult.model_validate_json(result.result_json)

    def _relay(self, question: Event, person: Ask) -> None:
        if (answer := person(question.message, question.data["timeout"])) is not None:
            request = srv.Answer.Request(question_id=question.data["question_id"], answer=answer)
            call_service(self._node, srv.Answer, "agent/answer", request)
