"""Runs workers and fits on a Ray cluster."""
