"""Identifies sensors: noise and bias from a robot at rest, and a camera's response."""
