"""`Annotations` pickled in format 1 name their arrays' class by this path."""

from crowdsets._engine.answers import Answers

__all__ = ["Answers"]
