"""What a running ros2_control controller says of itself."""
