"""Nodes and clients. This package translates messages; the work is done below it."""
