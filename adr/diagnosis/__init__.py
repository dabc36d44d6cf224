"""Finds which assumption of the simulation a robot's logs contradict."""
