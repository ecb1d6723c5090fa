"""Truth models: from evidence to a posterior over each item's class or labels."""
