"""Known truth: the forms in which people give it, and what is learned from it."""
