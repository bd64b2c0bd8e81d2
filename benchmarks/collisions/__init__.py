"""The collision check."""
