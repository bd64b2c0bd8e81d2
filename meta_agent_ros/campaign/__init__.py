"""Campaigns: studies that run in stages, and survive a crash."""
