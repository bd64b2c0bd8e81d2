"""One module per command or group. Each has `register(app)`, and imports its work lazily."""
