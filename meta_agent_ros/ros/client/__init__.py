"""The side that calls the guard and the agent."""
