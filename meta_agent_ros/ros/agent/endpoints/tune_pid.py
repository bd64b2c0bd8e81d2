"""The actions agent/tune_pid, agent/tune_joints and agent/identify."""

from functools import partial
from typing import TYPE_CHECKING, Any

import meta_agent_ros.action as action
from meta_agent_ros.answers import is_yes
from meta_agent_ros.events import Event
from meta_agent_ros.ros.tuning_messages import feedback_message, request_of, result_message

if TYPE_CHECKING:
    from meta_agent_ros.ros.agent.node import AgentNode, RunningTask


def attach(agent: "AgentNode") -> None:
    def work(kind: Any, goal: Any, task: "RunningTask") -> tuple[Any, bool]:
        from meta_agent_ros.tuning.run import tune

        def emit(event: Event) -> None:
            agent.emit(event)
            task.feedback(feedback_message(event, kind))

        request, profile = request_of(goal), task.robot.profile
        request.check(profile)
        posed = (joint for pose in request.poses for joint in pose)
        joints = [*(request.joints or profile.joints), *posed]
        with agent.claims.claim(profile, joints, task.id):
            task.robot.wait_until_ready(joints=joints)
            result = tune(
                task.robot,
                request,
                experience=agent.experience,
                hooks=agent.hooks,
                emit=emit,
                cancelled=task.cancelled,
                approve=lambda question: is_yes(agent.ask(task, question, emit=emit)),
                task_id=task.id,
            )
        return result_message(result, kind), result.success

    kinds = {
        "tune_pid": action.TunePid,
        "tune_joints": action.TuneJoints,
        "identify": action.Identify,
    }
    for name, kind in kinds.items():
        agent.serve_action(kind, f"agent/{name}", partial(work, kind))
