"""With one true class: which wrong boxes get ticked, beyond what each box's own rate foretells.

The rate of a false tick is the annotator's on that box, times their factor for the true class (the
candidate paper's beta), times the crowd's factor for the pair of classes.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.rows import row_sums
from crowdsets._engine.statistics import Statistic, Tables, box_statistics
from crowdsets._models.annotators.boxes import log_likelihood
from crowdsets._models.constants import FEW
from crowdsets._models.pooled import clip, fit_strength, shrink

PAIR, SHOWN_PAIR, CROWD_PAIR = Statistic("pair"), Statistic("shown_pair"), Statistic("crowd_pair")
ANSWER, SIZE = Statistic("answer"), Statistic("answer", "size")
HITS = Statistic("tick", "any")  # counted anew, since earlier batches may have had no confusions


def _factor(found: Array, expected: Array) -> Array:
    return (np.maximum(found, 0) + 2) / (expected + 2)


@dataclass(frozen=True, eq=False)
class OwnConfusions:
    """Each annotator's own rate for a pair is shrunk towards that product.

    On single labels this is Dawid and Skene's model. Arrays are annotators x box x true class.
    """

    freedom: float
    strength: float = FEW
    statistics = PAIR, SHOWN_PAIR

    def _counts(self, counts: Tables, false: Array) -> tuple[Array, Array, Array]:
        """False ticks, false boxes, and the rates that the product gives them."""
        wrong = 1 - np.eye(false.shape[1])
        ticks, shown = np.maximum(counts[PAIR], 0) * wrong, counts[SHOWN_PAIR] * wrong
        by_truth = _factor(np.einsum("akt->at", ticks), np.einsum("akt,ak->at", shown, false))
        centre = false[:, :, None] * by_truth[:, None, :]
        centre *= _factor(ticks.sum(axis=0), np.einsum("akt,akt->kt", shown, centre))
        return ticks, shown, clip(centre)

    def learn(self, counts: Tables, false: Array) -> Self:
        return replace(self, strength=fit_strength(*self._counts(counts, false)))

    def rates(self, counts: Tables, false: Array) -> Array:
        """The diagonal has the rates `false`, which the hit rates replace."""
        rates, own = shrink(*self._counts(counts, false), self.strength), np.arange(false.shape[1])
        rates[:, own, own] = false
        return rates

    def tables(self, counts: Tables, false: Array) -> Tables:
        tick, shown = log_likelihood(self.rates(counts, false), self.freedom)
        usual = log_likelihood(false[:, :, None], self.freedom)
        return {PAIR: tick - usual[0], SHOWN_PAIR: shown - usual[1]}


@dataclass(frozen=True)
class CrowdConfusions:
    """Just the product, for too many annotators to have a matrix each. Ticks are Poisson counts."""

    statistics = CROWD_PAIR, ANSWER, SIZE, HITS

    def learn(self, counts: Tables, false: Array) -> Self:
        return self

    def tables(self, counts: Tables, false: Array) -> Tables:
        shown = box_statistics(True)[3]
        answers, wrong = counts[ANSWER], 1 - np.eye(false.shape[1])
        # An answer's false ticks on each box, which some answers were not shown.
        habit = false * np.minimum((counts[shown] + 1) / (row_sums(answers)[:, None] + 1), 1)
        by_truth = _factor(counts[SIZE] - counts[HITS], answers * (usual := habit @ wrong))
        by_pair = _factor(counts[CROWD_PAIR][0], habit.T @ (answers * by_truth))
        return {
            CROWD_PAIR: (np.log(by_pair) * wrong)[None],
            SIZE: (log_factor := np.log(by_truth)),
            HITS: -log_factor,
            ANSWER: usual - by_truth * (habit @ (by_pair * wrong)),
        }
