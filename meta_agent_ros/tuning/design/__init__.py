"""From a model to gains, feed-forward terms and filters."""

from meta_agent_ros.moved import names_of

__getattr__ = names_of("tuning.design.search")
