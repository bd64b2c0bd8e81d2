"""When and how the robot is stopped. All of this work is bounded, and none of it waits."""
