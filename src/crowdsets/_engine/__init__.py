"""Answers as arrays, blocks of items, sufficient statistics, priors and the one fitting loop."""
