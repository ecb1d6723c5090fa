"""Only the path that pickled `Annotations` of format 1 name."""
