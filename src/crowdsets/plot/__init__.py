"""Pictures of a fitted aggregator. Each function draws on `ax`, or a new figure, and returns it.

They need matplotlib, which is imported on first use: ``pip install "crowdsets[plot]"``.
"""

from crowdsets.plot._annotators import annotator_classes, annotators
from crowdsets.plot._gold import calibration, comparison
from crowdsets.plot._model import components, confusion, convergence

__all__ = [
    "annotator_classes",
    "annotators",
    "calibration",
    "comparison",
    "components",
    "confusion",
    "convergence",
]
