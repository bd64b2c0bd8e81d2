"""Tuning, live and from logs."""
