"""Calls agent/run_campaign from another process."""

import json
from collections.abc import Callable
from typing import Any

import meta_agent_ros.action as action
from meta_agent_ros.callbacks import never
from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.events import Event, EventSink, ignore_event
from meta_agent_ros.ros.client.session import call_action
from meta_agent_ros.ros.client.tuning import answer_in_background

_PROGRESS = ("campaign_id", "stage", "done", "failed", "total", "seconds_left")


def request_campaign(
    node: Any,
    study: str = "",
    *,
    resume: str = "",
    workers: int = 0,
    cluster: str = "",
    emit: EventSink = ignore_event,
    approve: Callable[[str], bool] | None = None,
    should_cancel: Callable[[], object] = never,
) -> dict[str, Any]:
    """The campaign's summary. Without `approve`, checkpoints are left for others to answer."""

    def hear(feedback: Any) -> None:
        if feedback.question_id and approve:
            answer_in_background(node, feedback, approve)
        else:
            data = {name: getattr(feedback, name) for name in (*_PROGRESS, "question_id")}
            emit(Event("question" if feedback.question_id else "progress", feedback.message, data))

    goal = action.RunCampaign.Goal(study=study, resume=resume, workers=workers, cluster=cluster)
    result = call_action(node, action.RunCampaign, "agent/run_campaign", goal, hear, should_cancel)
    if not result.summary_json:
        raise MetaAgentError(result.message)
    return dict(json.loads(result.summary_json))
