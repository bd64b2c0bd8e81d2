"""The model's tools, and the one gateway that every call passes."""
