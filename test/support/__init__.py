"""Robots, rigs, oracles and stand-in servers that the tests and benchmarks share."""
