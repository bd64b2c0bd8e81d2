"""What the tools that move the robot share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from meta_agent_ros.errors import RobotError
from meta_agent_ros.robot.protocol import Motion, Robot
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.permissions import RejectedError


@contextmanager
def moving(context: ToolContext, names: Iterable[str]) -> Iterator[Robot]:
    """The task keeps the joints until it ends, so that no other moves them between its steps."""
    robot = context.connected_robot
    if context.cancellation.cancelled():
        raise RobotError(context.cancellation.reason)
    context.until_task_ends.enter_context(
        context.claims.claim(robot.profile, names, context.task_id)
    )
    with context.cancellation.on_cancel(robot.halt):
        yield robot


def require_completed(motion: Motion) -> None:
    if not motion.verdict.accepted:
        raise RejectedError(motion.verdict.message)
    if not motion.completed:
        raise RobotError(f"the motion was cut short: {motion.reason}")
