"""Makes the nearest safe command. Nothing here is trusted: its results are checked as any other."""
