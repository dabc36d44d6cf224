"""The built-in learner: PPO with an actor that sees history and a critic that sees the truth."""
