"""Calls agent/tune_joints or agent/identify from another process."""

import threading
from collections.abc import Callable
from typing import Any

import meta_agent_ros.action as action
import meta_agent_ros.srv as srv
from meta_agent_ros.callbacks import never
from meta_agent_ros.events import EventSink, ignore_event
from meta_agent_ros.ros.client.session import call_action, call_service
from meta_agent_ros.ros.tuning_messages import event_of, goal_message, result_of
from meta_agent_ros.tuning.request import TuneRequest
from meta_agent_ros.tuning.result import TuneResult


def request_tuning(
    node: Any,
    request: TuneRequest,
    emit: EventSink = ignore_event,
    approve: Callable[[str], bool] | None = None,
    should_cancel: Callable[[], object] = never,
) -> TuneResult:
    """Blocks until the result. Without `approve`, questions are left for others to answer."""

    def hear(feedback: Any) -> None:
        if feedback.question_id and approve:
            answer_in_background(node, feedback, approve)
        else:
            emit(event_of(feedback))

    kind, name = action.TuneJoints, "agent/tune_joints"
    if request.identify_only:
        kind, name = action.Identify, "agent/identify"
    return result_of(
        call_action(node, kind, name, goal_message(request, kind), hear, should_cancel)
    )


def answer_in_background(node: Any, question: Any, decide: Callable[[str], bool]) -> None:
    """Waiting for a person must hold up neither the node nor a cancel."""

    def answer() -> None:
        reply = "yes" if decide(question.message) else "no"
        request = srv.Answer.Request(question_id=question.question_id, answer=reply)
        call_service(node, srv.Answer, "agent/answer", request)

    threading.Thread(target=answer, daemon=True).start()
