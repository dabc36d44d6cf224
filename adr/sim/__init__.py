"""Robots in PyBullet, many to a world, each with its own parameter values."""
