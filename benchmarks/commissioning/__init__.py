"""Calibration and wear."""
