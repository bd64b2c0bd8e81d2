"""The agent/run_campaign action."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import meta_agent_ros.action as action
from meta_agent_ros.answers import is_yes
from meta_agent_ros.errors import InputError
from meta_agent_ros.events import Event
from meta_agent_ros.robot.protocol import Robot

if TYPE_CHECKING:
    from meta_agent_ros.ros.agent_node import AgentNode, RunningTask

_FEEDBACK_FIELDS = ("campaign_id", "stage", "done", "failed", "total", "question_id")
_RESULT_FIELDS = ("success", "message", "status", "report_path", "csv_path")


def attach(agent: "AgentNode") -> None:
    def work(goal: Any, task: "RunningTask") -> tuple[Any, bool]:
        from meta_agent_ros.campaign.runner import Campaign
        from meta_agent_ros.campaign.surroundings import Surroundings

        if bool(goal.study) == bool(goal.resume):
            raise InputError("give either study or resume")
        latest: dict[str, Any] = {}

        def emit(event: Event) -> None:
            agent.emit(event)
            latest.update({"question_id": "", **event.data})
            task.feedback(_feedback(event.message, latest))

        @contextmanager
        def connect(joints: Sequence[str]) -> Iterator[Robot]:
            with agent.claims.claim(task.robot.profile, joints, task.id):
                task.robot.wait_until_ready()
                yield task.robot

        surroundings = Surroundings(
            agent.experience,
            agent.hooks,
            emit,
            task.cancelled,
            lambda question: is_yes(agent.ask(task, question, emit=emit)),
            connect,
            goal.workers,
            goal.cluster,
        )
        start = Campaign.load if goal.resume else Campaign.from_file
        state = start(surroundings, goal.resume or goal.study).run()
        result = action.RunCampaign.Result(
            campaign_id=state.id,
            summary_json=json.dumps(state.summary(), ensure_ascii=False),
            **{name: getattr(state, name) for name in _RESULT_FIELDS},
        )
        return result, state.success

    agent.serve_action(action.RunCampaign, "agent/run_campaign", work)


def _feedback(message: str, data: dict[str, Any]) -> Any:
    left = data.get("seconds_left")
    return action.RunCampaign.Feedback(
        message=message,
        seconds_left=math.nan if left is None else float(left),
        **{name: data[name] for name in _FEEDBACK_FIELDS},
    )
