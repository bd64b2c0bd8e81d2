"""What hears the robot and stops it. All of its work is bounded."""
