"""Signals recorded earlier: CSV logs and rosbags. Nothing here needs ROS."""
