"""Language models, through their vendors' SDKs."""
