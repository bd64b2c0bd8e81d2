"""Lets other agents, such as OpenCode, use and add to the same experience."""
