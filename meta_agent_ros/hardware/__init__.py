"""What a robot is and may do: its profile, its commands and the protocol for using it."""
