"""Reinforcement learning: rollouts, the training loop, and the evaluation of a policy."""
