"""Simulated robots, many to a world, each with its own parameter values."""
