"""Fits parameters to logged motion, and gives them confidence intervals."""
