"""The channel of a trajectory controller."""
