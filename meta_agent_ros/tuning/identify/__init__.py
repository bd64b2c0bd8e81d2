"""From measured signals to a model, and how far that model can be trusted."""
