"""The `crowdsets` command. Only `label` loads the library, so that help comes at once."""
