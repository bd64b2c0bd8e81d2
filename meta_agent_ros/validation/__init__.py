"""Verification and validation: findings, verdicts and the one hook chain."""
