"""Only a path that estimators pickled by release 0.2.0 name, so that they get a clear error."""
