"""The two kinds of truth, one class or several labels, and all that differs between them."""

from crowdsets._models.targets.one_class import OneClass
from crowdsets._models.targets.protocol import Target
from crowdsets._models.targets.several_labels import SeveralLabels

ONE_CLASS, SEVERAL_LABELS = OneClass(), SeveralLabels()

__all__ = ["ONE_CLASS", "SEVERAL_LABELS", "SeveralLabels", "Target"]
