"""How the ranges follow the policy's competence and the estimate of the hardware."""
