"""PPO and teacher-student distillation, in JAX."""
