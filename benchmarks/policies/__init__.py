"""Learned policies behind the guard."""
