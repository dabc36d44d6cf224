"""A robot's side of the loop: its program, and simulated hardware to run that on."""
