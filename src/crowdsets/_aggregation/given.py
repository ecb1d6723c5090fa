"""What a call is given, once it is converted."""

from __future__ import annotations

from typing import NamedTuple

from crowdsets._aggregation.item_keys import text_keys
from crowdsets._annotations import Annotations
from crowdsets._engine.answers import Array
from crowdsets._engine.gold import Gold
from crowdsets._engine.hashing import content_keys


class Given(NamedTuple):
    answers: Annotations
    gold: Gold | None
    named: bool  # whether the items have ids, and not just places

    def keys(self, gold: Gold) -> Array:
        """By which a fit knows the items of some of the gold again."""
        if self.named:
            return text_keys(self.answers.item_ids[gold.rows])
        return content_keys(self.answers._answers.take(gold.rows))
