"""Each module here defines a `TOOLSET`, and is found without being listed anywhere."""
