"""From measurements to an estimate of the hardware: outlier gating, pooling, and the forecast."""
