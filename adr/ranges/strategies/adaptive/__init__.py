"""The `adaptive` strategy, in which one joint model of success gives the edges and the draws."""
