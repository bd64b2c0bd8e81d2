"""What a motion is held to. `interface.py` says what a check is."""
