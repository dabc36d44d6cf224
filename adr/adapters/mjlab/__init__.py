"""Adaptive ranges for mjlab, as terms of its managers."""
