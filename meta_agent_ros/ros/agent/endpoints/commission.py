"""The action agent/commission."""

from typing import TYPE_CHECKING, Any

import meta_agent_ros.action as action
from meta_agent_ros.errors import InputError
from meta_agent_ros.robot.protocol import Recording, arm_joints
from meta_agent_ros.ros.tuning_messages import estimate_message
from meta_agent_ros.tuning.result import Estimate

if TYPE_CHECKING:
    from meta_agent_ros.ros.agent.node import AgentNode, RunningTask

_MEASUREMENTS = "payload", "limits", "record", "check"


def attach(agent: "AgentNode") -> None:
    def work(goal: Any, task: "RunningTask") -> tuple[Any, bool]:
        if goal.measurement not in _MEASUREMENTS:
            expected = ", ".join(_MEASUREMENTS)
            raise InputError(f"measurement is {goal.measurement!r}; expected one of {expected}")
        joints = arm_joints(task.robot.profile)
        with agent.claims.claim(task.robot.profile, joints, task.id):
            task.robot.wait_until_ready(joints=joints)
            task.feedback(action.Commission.Feedback(message=f"{goal.measurement}: moving"))
            figures, changed, to_paste = _measure(agent, goal, task)
        said = "; ".join(f.describe() for f in figures if f.name in changed or not changed)
        result = action.Commission.Result(
            success=not changed,
            message=f"changed since the baseline: {said}" if changed else said,
            task_id=task.id,
            figures=list(map(estimate_message, figures)),
            changed=changed,
            to_paste=to_paste,
        )
        return result, not changed

    agent.serve_action(action.Commission, "agent/commission", work)


def _measure(
    agent: "AgentNode", goal: Any, task: "RunningTask"
) -> tuple[list[Estimate], list[str], str]:
    """The figures, the names of those that changed, and lines to paste."""
    from meta_agent_ros.commissioning import baseline, limits, payload

    def watch(_: Recording) -> str | None:
        return "cancelled" if task.cancelled.is_set() else None

    def of(joint: str, figure: Estimate) -> Estimate:
        return figure._replace(name=f"{joint}/{figure.name}")

    robot, joints = task.robot, tuple(goal.joints)
    if goal.measurement == "payload":
        weighed = payload.measure_payload(robot, goal.link, watch)
        return list(weighed.figures), [], weighed.lines_to_paste()
    if goal.measurement == "limits":
        found = limits.measure_limits(robot, joints, watch)
        figures = [of(f.joint, Estimate("max_acceleration", f.limit, unit=f.unit)) for f in found]
        return figures, [], limits.lines_to_paste(found)
    if goal.measurement == "record":
        kept = baseline.record_baseline(robot, agent.experience, joints, watch)
        return [of(joint, figure) for joint, own in kept.items() for figure in own], [], ""
    compared = baseline.check_baseline(robot, agent.experience, joints, watch)
    changed = [of(each.joint, each.now).name for each in compared if each.has_changed]
    return [of(each.joint, each.now) for each in compared], changed, ""
