"""Runs a trained policy, and reads and writes its file. Needs NumPy alone."""
