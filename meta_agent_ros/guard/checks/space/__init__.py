"""Proves over continuous time that things in space stay apart."""
