"""The strategies that widen and narrow the ranges, by the policy's success."""
