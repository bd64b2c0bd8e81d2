"""What a command calls before it imports anything that needs ROS."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from meta_agent_ros.robot.protocol import Robot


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
def connected_robot(namespace: str) -> Iterator["Robot"]:
    """The robot behind the guard in this namespace, once its joints are heard."""
    require_ros()
    from meta_agent_ros.ros.client import ros_session
    from meta_agent_ros.ros.guard_link import GuardLink
    from meta_agent_ros.ros.robot import RosRobot

    with (
        ros_session(namespace) as node,
        closing(RosRobot(GuardLink(node, follow_clock=True))) as robot,
    ):
        robot.wait_until_ready()
        yield robot
