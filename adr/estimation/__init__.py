"""From measurements to one estimate of the hardware: the gate, fleets and the forecast."""
