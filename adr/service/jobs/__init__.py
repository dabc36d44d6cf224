"""Work that a service does in the background: fits, forecasts and diagnoses."""
