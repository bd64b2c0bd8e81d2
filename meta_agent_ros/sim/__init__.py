"""A simulated robot: MuJoCo physics behind controllers that act as ros2_control's do."""
