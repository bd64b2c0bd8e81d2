"""From a model to gains, feed-forward terms and filters."""
