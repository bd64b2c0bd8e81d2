"""Our model of GuardedController. Each file follows the one of its name in controller/core."""
