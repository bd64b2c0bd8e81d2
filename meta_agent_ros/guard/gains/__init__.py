"""Trial gains, and how they are taken back."""
