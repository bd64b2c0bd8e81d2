"""The agent/run_campaign action."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import meta_agent_ros.action as action
from meta_agent_ros.agent.ceiling import Ceiling, NotAllowedError
from meta_agent_ros.answers import is_yes
from meta_agent_ros.documents import load_document
from meta_agent_ros.errors import InputError
from meta_agent_ros.events import Event
from meta_agent_ros.robot.protocol import Robot

if TYPE_CHECKING:
    from meta_agent_ros.campaign.resources import Resources
    from meta_agent_ros.campaign.runner import Campaign
    from meta_agent_ros.ros.agent.node import AgentNode, RunningTask

_FEEDBACK_FIELDS = ("campaign_id", "stage", "done", "failed", "total", "question_id")
_RESULT_FIELDS = ("success", "message", "status", "report_path", "csv_path")


def attach(agent: "AgentNode") -> None:
    def work(goal: Any, task: "RunningTask") -> tuple[Any, bool]:
        from meta_agent_ros.campaign.resources import Resources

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
                task.robot.wait_until_ready(joints=joints)
                yield task.robot

        resources = Resources(
            agent.experience,
            agent.hooks,
            emit,
            task.cancelled,
            lambda question: is_yes(agent.ask(task, question, emit=emit)),
            connect,
            goal.workers,
            goal.cluster,
        )
        state = _admitted(goal, resources, agent.ceiling).run()
        result = action.RunCampaign.Result(
            campaign_id=state.id,
            summary_json=json.dumps(state.summary(), ensure_ascii=False),
            **{name: getattr(state, name) for name in _RESULT_FIELDS},
        )
        return result, state.success

    agent.serve_action(action.RunCampaign, "agent/run_campaign", work)


def _admitted(goal: Any, resources: "Resources", ceiling: Ceiling) -> "Campaign":
    """Its files lie in the settings' workspaces, and it runs code only for a trusted network."""
    from meta_agent_ros.campaign.paper.study import PaperStudy
    from meta_agent_ros.campaign.plugins import find_study, read_study, shipped_studies
    from meta_agent_ros.campaign.runner import Campaign

    trusted = ceiling.config.trust_network
    if goal.cluster and not trusted:
        raise NotAllowedError("cluster: a scheduler can run code here, so it needs `trust_network`")
    earlier = Campaign.load(resources, goal.resume) if goal.resume else None
    path = Path(earlier.state.source) if earlier else find_study(goal.study)
    if path not in shipped_studies().values():
        folder = earlier.state.folder if earlier else path.resolve().parent
        ceiling.check_folder(folder)
        study = earlier.study if earlier else read_study(load_document(ceiling.readable(path)))
        if isinstance(study, PaperStudy) and study.paper:
            ceiling.readable(folder / study.paper.expanduser())
        for stage in study.plan(folder):
            if stage.evaluator.runs_code and not trusted:
                raise NotAllowedError(
                    f"{path} runs code outside the sandbox: that needs `trust_network`"
                )
    return earlier or Campaign.from_file(resources, goal.study)


def _feedback(message: str, data: dict[str, Any]) -> Any:
    left = data.get("seconds_left")
    return action.RunCampaign.Feedback(
        message=message,
        seconds_left=math.nan if left is None else float(left),
        **{name: data[name] for name in _FEEDBACK_FIELDS},
    )
