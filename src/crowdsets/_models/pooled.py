"""Beta priors that are learned from the crowd: the one estimate of an annotator's rates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammaln, softmax

from crowdsets._engine.answers import Array
from crowdsets._engine.rows import column_sums, row_sums
from crowdsets._models.constants import FEW, RARE, STRENGTHS

GRID = np.geomspace(*STRENGTHS, 9)
STRENGTH_CELLS = 2048  # so many cells settle a strength


def clip(rates: Array) -> Array:
    """No answer is impossible, and none is certain."""
    return np.clip(rates, 1e-5, 1 - 1e-4)


def shrink(hits: Array, trials: Array, centre: Array, strength: float) -> Array:
    """The posterior means of rates under a Beta prior of that strength around `centre`."""
    return clip((hits + strength * centre) / (trials + strength))


def likeliest_strength(log_evidence: Array) -> float:
    """The mean of `GRID` on the log scale, weighted by the marginal likelihood of each."""
    return float(np.exp(softmax(log_evidence) @ np.log(GRID)))


def fit_strength(hits: Array, trials: Array, centre: Array) -> float:
    """How tightly rates gather around `centre`. The arrays have a row per annotator."""
    centre = np.broadcast_to(centre, trials.shape)
    if trials.size > STRENGTH_CELLS:
        # Annotators evenly spaced in an order set by their counts, so that names play no part.
        own = np.einsum("ij->i", (np.sqrt(hits) + trials / np.e).reshape(len(hits), -1))
        order = np.argsort(own)[np.count_nonzero(own == 0) :]
        kept = min(max(len(hits) * STRENGTH_CELLS // trials.size, 8), len(order))
        rows = order[((np.arange(kept) + 0.5) * len(order) / max(kept, 1)).astype(int)]
        hits, trials, centre = hits[rows], trials[rows], centre[rows]
    seen, s = trials > 1e-9, GRID[:, None]
    n, prior = trials[seen], s * centre[seen]
    x = np.minimum(hits[seen], n)
    fit = gammaln(x + prior) + gammaln(n - x + s - prior) - gammaln(n + s)
    fit -= gammaln(prior) + gammaln(s - prior) - gammaln(s)
    return likeliest_strength(fit.sum(axis=1))


def _odds(rates: Array) -> Array:
    return rates / (1 - rates)


@dataclass(frozen=True, eq=False)
class Pooled:
    """A Beta prior for each annotator and class, learned from the whole crowd.

    Its odds are the annotator's overall odds, shrunk towards the crowd's, times the class's effect.
    Counts are (successes, failures) x annotators x (classes or 1).

    Parameters
    ----------
    guess : float
        The crowd's rate before any answer is seen.
    pooling : float, default=1
        A factor on the fitted strength of the prior of an annotator's rate on one class.
    belief : float, default=1
        The share of each class's effect that is kept in the result, on the scale of log-odds.
    """

    guess: float
    pooling: float = 1.0
    belief: float = 1.0
    annotator_strength: float = FEW
    cell_strength: float = FEW
    pooled = True

    def overall(self, counts: Array) -> tuple[Array, Array, Array]:
        """Each annotator's successes and trials over all classes, and the crowd's rate."""
        ticks = column_sums(counts[0])
        counted = ticks / (ticks + RARE * ticks @ ticks / (ticks.sum() + 1e-9) + 1e-9)
        hits, misses = counts @ counted if len(ticks) > 1 else row_sums(counts)
        trials = hits + misses
        return hits, trials, clip((hits.sum() + 2 * self.guess) / (trials.sum() + 2))

    def _centre(self, counts: Array) -> tuple[Array, Array]:
        """The prior's means, and each class's effect on the odds."""
        hits, trials, crowd = self.overall(counts)
        own = shrink(hits, trials, crowd, self.annotator_strength)[:, None]
        if counts.shape[2] == 1:
            return own, np.ones(1)
        ticks, blanks = map(column_sums, counts)
        effect = _odds(shrink(ticks, ticks + blanks, crowd, FEW)) / _odds(crowd)
        odds = _odds(own) * effect
        return clip(odds / (1 + odds)), effect

    def learn(self, counts: Array) -> Self:
        new = replace(self, annotator_strength=fit_strength(*self.overall(counts)))
        if counts.shape[2] == 1:
            return new
        strength = fit_strength(counts[0], counts[0] + counts[1], new._centre(counts)[0])
        return replace(new, cell_strength=self.pooling * strength)

    def mean(self, counts: Array) -> Array:
        centre, effect = self._centre(counts)
        if counts.shape[2] == 1:
            return centre
        rates = shrink(counts[0], counts[0] + counts[1], centre, self.cell_strength)
        if self.belief == 1:
            return rates
        return clip(rates / (rates + (1 - rates) * effect ** (1 - self.belief)))

    def estimate(self, counts: Array) -> tuple[Array, float]:
        """The prior moves with the counts, so it has no term in the objective."""
        rates = self.mean(counts)
        return np.log([rates, 1 - rates]), 0.0
