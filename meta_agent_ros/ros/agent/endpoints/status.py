"""`agent/get_status` and `agent/answer`."""

from typing import TYPE_CHECKING, Any

import meta_agent_ros.msg as msg
import meta_agent_ros.srv as srv

if TYPE_CHECKING:
    from meta_agent_ros.ros.agent.node import AgentNode


def attach(agent: "AgentNode") -> None:
    def get_status(request: Any, response: Any) -> Any:
        link, tasks = agent.link, list(agent.tasks.values())
        response.guard_connected, response.guard = link.connected, link.status or msg.GuardStatus()
        response.data_dir = str(agent.database.data_dir)
        response.task_ids = [task.id for task in tasks]
        response.task_kinds = [task.kind for task in tasks]
        response.questions = [
            msg.Question(id=question.id, task_id=question.task_id, text=question.text)
            for question in list(agent.questions.waiting.values())
        ]
        return response

    def answer(request: Any, response: Any) -> Any:
        response.accepted = agent.questions.answer(request.question_id, request.answer)
        if not response.accepted:
            response.message = f"no question {request.question_id!r} is waiting"
        return response

    agent.node.create_service(srv.GetStatus, "agent/get_status", get_status)
    agent.node.create_service(srv.Answer, "agent/answer", answer)
