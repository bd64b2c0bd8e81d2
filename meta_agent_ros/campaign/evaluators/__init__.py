"""What turns a point into measured outputs."""
