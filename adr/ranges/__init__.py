"""Automatic domain randomization: ranges that widen with success and recenter on the hardware."""
