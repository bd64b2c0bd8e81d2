"""Tuning and identification from recorded data, with no robot."""

from meta_agent_ros.moved import names_of

__getattr__ = names_of("tuning.logs.experiments")
