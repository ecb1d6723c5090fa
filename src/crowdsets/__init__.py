"""True labels, honest probabilities and annotator quality from tick-box answers."""

from crowdsets._annotations import Annotations

__all__ = ["Annotations"]
