"""The agent, its tools and its experience."""
