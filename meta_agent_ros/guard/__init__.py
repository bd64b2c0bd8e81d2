"""The guard: checks commands, watches the robot and stops it. No ROS, no model, no disk."""
