"""Turns experience into a packet for the next task, and measures how well that works."""
