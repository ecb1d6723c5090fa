"""The `crowdsets` command. It loads the library only to run, so that help comes at once."""
