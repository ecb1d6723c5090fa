"""What the first stage of a pooled fit measures beside the rates, for each kind of truth."""
