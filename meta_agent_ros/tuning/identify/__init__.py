"""From measured signals to a model, and how far that model can be trusted."""

from meta_agent_ros.moved import names_of

__getattr__ = names_of("tuning.identify.spectral")
