"""Experiments on a robot, through the guard."""
