"""What a command calls before it imports anything that needs ROS."""

import sys
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

from meta_agent_ros.errors import RobotError

if TYPE_CHECKING:
    from meta_agent_ros.robot.protocol import Robot

_OTHERS_TIMEOUT = 3.0


def require_ros() -> None:
    from meta_agent_ros.ros.interfaces import require_interfaces

    require_interfaces(_announce)


def require_bench() -> None:
    from meta_agent_ros.ros.bench.plugin import require_plugin

    require_ros()
    require_plugin(_announce)


def _announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def connected_robot(namespace: str, joints: Collection[str] = ()) -> Iterator["Robot"]:
    """The robot behind the guard in this namespace, once these joints' controllers are ready."""
    require_ros()
    from meta_agent_ros.ros.client.guard_link import GuardLink
    from meta_agent_ros.ros.client.robot import RosRobot
    from meta_agent_ros.ros.client.session import ros_session

    with (
        ros_session(namespace) as node,
        closing(RosRobot(GuardLink(node, follow_clock=True))) as robot,
    ):
        robot.wait_until_ready(joints=joints)
        if not joints:
            with suppress(RobotError):  # the guard says what is missing when it rejects a command
                robot.wait_until_ready(_OTHERS_TIMEOUT)
        yield robot
