"""The shapes of a robot's links. Each approximation only grows a shape."""
