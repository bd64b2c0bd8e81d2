"""Looks at a running ROS system. Nothing here publishes, sets a parameter or sends a goal."""
