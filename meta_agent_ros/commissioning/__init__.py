"""Measures what a robot's files do not state, and whether it has changed since."""
