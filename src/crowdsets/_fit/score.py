"""Predicting each answer from its item's other answers, on one scale for every aggregator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.protocols import Rates
from crowdsets._engine.statistics import Statistic, Tables
from crowdsets._models.targets import Target

WORKING_COPIES = 4  # of answers x classes, by which pieces are kept small enough for the cache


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


@dataclass(frozen=True, eq=False)
class Scorer:
    """An aggregator gives its `belief` about the truth, and the rates at which boxes are ticked."""

    target: Target
    belief: Callable[[Block], Array]
    rates: Rates
    single: float  # see `Target.answer_log_proba`

    def __call__(self, block: Block) -> Array:
        """For each item, the summed log-probability of each of its answers given the others."""
        scores = []
        for others in LeaveOneOut(block.answers).pieces(WORKING_COPIES * block.shape[1]):
            belief = self.belief(others)
            each = self.target.answer_log_proba(others.left_out, self.rates, self.single, belief)
            scores.append(np.bincount(others.items, each, others.answers.n_items))
        return np.concatenate(scores)
