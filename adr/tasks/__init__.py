"""What the built-in learner trains for: one module per task."""
