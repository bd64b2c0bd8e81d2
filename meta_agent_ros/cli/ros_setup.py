"""What a command calls before it imports anything that needs ROS."""

import sys


def require_ros() -> None:
    from meta_agent_ros.ros.interfaces import require_interfaces

    require_interfaces(lambda message: print(message, file=sys.stderr, flush=True))
