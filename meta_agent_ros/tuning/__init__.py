"""PID tuning: identify a loop, design for robustness, and keep what measures better."""
