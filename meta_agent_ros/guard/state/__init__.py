"""What the guard knows of the robot, and whether it can be believed."""
