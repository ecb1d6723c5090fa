"""Parameters, validation and names around the core."""
