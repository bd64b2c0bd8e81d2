"""Judges commands from files and bags, with no robot and no ROS."""

from meta_agent_ros.guard.offline.recorded import Handler, Judged, check_bag, check_file

__all__ = ["Handler", "Judged", "check_bag", "check_file"]
