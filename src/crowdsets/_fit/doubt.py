"""One measure of how far a model is to be doubted, and what that does to its probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.protocols import Rates
from crowdsets._engine.rows import TINY, row_maxima
from crowdsets._engine.summary import Summary
from crowdsets._fit import moments
from crowdsets._fit.predictor import Calibration, Predictor
from crowdsets._fit.vote import Vote
from crowdsets._fit.weights import AnswerWeights
from crowdsets._models.constants import (
    FAINT,
    HALF_VOTE,
    LEAST_VARIANCE,
    LEAST_VOTE,
    TYPICAL_CORRELATION,
)


def voices(rates: Rates, prior: Array, workload: Array) -> Array:
    """How each annotator's ticks are read, from -1 to 1: an adversary's in reverse.

    Or adversaries would cancel the agreement of the others, and a sound fit would be doubted.
    """
    variance = prior * (1 - prior)
    lead = (rates.hit - rates.false_tick)[: len(workload)]
    skill = (lead * variance).sum(axis=1) / (variance.sum() + TINY)
    typical = np.sqrt(workload @ skill**2 / workload.sum()) + TINY
    return np.clip(2 * skill / typical, -1, 1)


def copies_once(sample: Block, weights: AnswerWeights) -> Block:
    """The errors that copies share are allowed for already, and raise no doubt."""
    return AnswerWeights(likeness=weights.likeness)(sample)


def doubt_moments(
    sample: Block, predictor: Predictor, rates: Rates, summary: Summary, own: Array
) -> Sums:
    """Of the errors given the truth, and of the ticks beyond the `own` and the crowd's rates."""
    proba = predictor.on_view(predictor.weights(sample))
    states = [(proba, rates.hit), *[(1 - proba, rates.false_tick)] * predictor.target.multilabel]
    once = copies_once(sample, predictor.weights)
    sums = {"errors": moments.of_errors(once, states, LEAST_VARIANCE)}
    read = voices(rates, predictor.prior, summary.by_annotator)
    everyone = summary.by_class / np.maximum(summary.shown_by_class, 1)
    crowd = np.broadcast_to(everyone, own.shape) if own.shape[1] > 1 else own
    for name, means in {"beyond_own": own, "beyond_crowd": crowd}.items():
        sums[name] = moments.of_ticks(sample, means, read)
    return sums


def doubt(sums: Sums) -> float:
    """0 where the model surely fits. It grows as errors may go together, or agreement is faint."""
    shared, error = moments.correlation(sums["errors"])
    agreement, noise = min(moments.correlation(sums[k]) for k in ("beyond_own", "beyond_crowd"))
    together = max(shared + 2 * error, 0) / TYPICAL_CORRELATION
    return float(together**2 + (FAINT * max(noise, error) / max(agreement, 1e-9)) ** 2)


@dataclass(frozen=True, eq=False)
class Doubt(Calibration):
    """The scores are softened, more so with more answers, and the result averaged with the vote."""

    softening: float
    vote_share: float
    smoothed: Vote

    @classmethod
    def of(cls, doubt: float, vote: Vote) -> Self:
        share = LEAST_VOTE + (1 - LEAST_VOTE) * doubt / (doubt + HALF_VOTE)
        return cls(doubt / (doubt + 1), share, vote)

    def temper(self, block: Block) -> Array:
        return 1 / (1 + self.softening * np.maximum(row_maxima(block.shown()), 0))[:, None]

    def vote(self, block: Block) -> Array:
        return self.smoothed(block)
