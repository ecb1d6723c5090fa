"""The container of answers, and conversion to and from it."""

from crowdsets._annotations.container import Annotations

__all__ = ["Annotations"]
