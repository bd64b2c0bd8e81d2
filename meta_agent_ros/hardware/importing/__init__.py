"""Reads a robot's own files: URDF, xacro and controller parameters."""
