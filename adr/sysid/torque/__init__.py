"""Inverse dynamics: the torques that a log holds, against those that its motion takes."""
