"""The container: answers with the user's own ids."""

from __future__ import annotations

from crowdsets._core.answers import Answers, Array


class Annotations:
    """Tick-box answers with their ids. A row is an item."""

    def __init__(
        self, answers: Answers, item_ids: Array, annotator_ids: Array, classes: Array
    ) -> None:
        self._answers = answers
        self.item_ids = item_ids
        self.annotator_ids = annotator_ids
        self.classes = classes

    def __len__(self) -> int:
        return self._answers.n_items
