"""Annotator models: from answers to evidence for each item and state."""
