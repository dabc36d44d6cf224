"""Learns an actuator network for the torque that no parameter describes."""
