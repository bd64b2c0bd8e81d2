"""A port is the guard's side of one controller: it sends, knows the reference, and stops."""
