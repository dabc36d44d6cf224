"""Plain data, errors, and the few mechanisms that every package shares. Needs NumPy alone."""
