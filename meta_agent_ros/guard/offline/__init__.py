"""Judges commands from files and bags, with no robot and no ROS."""
