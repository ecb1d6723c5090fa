"""From models to a fit: which are tried, how they start, and how their results are calibrated."""
