"""Tuning and identification from recorded data, with no robot."""
