"""GuardedController, and our models of the real controllers."""
