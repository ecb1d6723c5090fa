"""Each answer's item as it would be without that answer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.statistics import Statistic, Tables


class LeaveOneOut(Block):
    """A row for each answer, which holds the other answers on its item. It serves to predict."""

    def __init__(self, answers: Answers, *unused: object) -> None:
        super().__init__(answers)
        self.shape = answers.n_answers, answers.n_classes
        self.whole, self.items = Block(answers), answers.items()
        self.left_out = Block(replace(answers, item_ptr=np.arange(answers.n_answers + 1)))

    def _others(self, add_up: Callable[[Block], Array]) -> Array:
        whole, own = (add_up(block.weighted(self.weights)) for block in (self.whole, self.left_out))
        return whole[self.items] - own

    @cached_property
    def n_answers(self) -> Array:
        return self.whole.n_answers[self.items] - 1

    def evidence(self, tables: Tables) -> Array:
        return self._others(lambda block: block.evidence(tables))

    def evidence_of(self, statistic: Statistic, table: Array) -> Array:
        return self._others(lambda block: block.evidence_of(statistic, table))

    def votes(self, weighting: str = "one") -> Array:
        return self._others(lambda block: block.votes(weighting))

    def shown(self) -> Array:
        return self._others(Block.shown)

    def ruled_out(self) -> Array | None:
        return None if (out := self.whole.ruled_out()) is None else out[self.items]

    def compact(self, merge: bool = True) -> Block:
        return self
