"""The `meta-agent` command."""
