"""Annotator models, truth models, and the two joined."""
