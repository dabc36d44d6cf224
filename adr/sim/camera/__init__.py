"""A simulated camera: its scene, its frames and its faults."""
