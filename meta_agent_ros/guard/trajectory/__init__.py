"""Starting a trajectory on its controller, and following it there."""
