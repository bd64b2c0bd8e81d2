"""The `doe` plugin: designs of experiments, and what they show."""
