"""The container of answers, and conversion to and from it."""

from crowdsets._annotations.column import Row
from crowdsets._annotations.container import Annotations
from crowdsets._annotations.ids import positions

__all__ = ["Annotations", "Row", "positions"]
