"""What the recorder saved round each stop, and its explanation."""
