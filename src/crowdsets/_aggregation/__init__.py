"""The one fitted value of an aggregator, and how it is learned from blocks of answers."""
