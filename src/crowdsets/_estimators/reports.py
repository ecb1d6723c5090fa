"""Tables for people, as methods of the aggregators."""


class ItemReports:
    """Reports that need only probabilities, so every aggregator has them."""


class ModelReports:
    """Reports that need an annotator model."""
