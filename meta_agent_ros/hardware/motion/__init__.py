"""Trajectories, joint states and the messages that carry them."""
