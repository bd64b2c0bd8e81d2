"""Cancels a goal on another node's server if this process dies, which ROS 2 does not do itself."""

import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from meta_agent_ros.errors import RobotError

_TIMEOUT = 30.0  # for discovery, and for the answer


@contextmanager
def cancelled_if_we_die(action: str) -> Iterator[uuid.UUID]:
    """Gives the id to send the goal under. `action` is its full name."""
    goal_id = uuid.uuid4()
    with subprocess.Popen(
        [sys.executable, "-m", __name__, action, goal_id.hex],
        cwd="/",  # -m imports from here, and the workspace may hold anything
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # a signal to our group must not end it too
    ) as watchdog:
        try:
            if not (watchdog.stdout and watchdog.stdout.readline()):
                raise RobotError(f"no goal was sent to {action}: its watchdog did not start")
            yield goal_id
        finally:
            watchdog.kill()


def _watch(action: str, goal_id: str) -> None:
    from action_msgs.srv import CancelGoal

    from meta_agent_ros.ros.client.session import call_service, ros_session

    with suppress(BrokenPipeError):
        print("watching", flush=True)
    sys.stdin.read()  # returns when the agent's end of the pipe closes
    request = CancelGoal.Request()
    request.goal_info.goal_id.uuid = list(bytes.fromhex(goal_id))
    with ros_session("") as node:
        service = f"{action}/_action/cancel_goal"
        call_service(node, CancelGoal, service, request, _TIMEOUT, repeatable=True)


if __name__ == "__main__":
    _watch(*sys.argv[1:])
