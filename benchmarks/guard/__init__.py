"""The guard and its stops."""
