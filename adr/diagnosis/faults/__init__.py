"""Searches for the fewest faults that explain the replay error."""
