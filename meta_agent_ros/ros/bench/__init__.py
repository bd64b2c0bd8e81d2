"""The bench: a physical arm behind the real controller_manager and controllers."""
