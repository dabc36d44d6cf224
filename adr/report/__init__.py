"""HTML reports and plots of runs, fits and diagnoses."""
