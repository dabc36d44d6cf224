"""Writes a first config for a robot, and tries a config out before anything trains on it."""
