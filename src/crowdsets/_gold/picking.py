"""How the gold was picked, judged by setting its items beside all items."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import logsumexp

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums
from crowdsets._engine.rows import TIE, column_sums, row_maxima
from crowdsets._models.constants import MISTAKES_ODDS
from crowdsets._models.targets import Target

N_BINS = 127  # odd, so that a probability of one half is no edge
# An item of rank r, from 0 to 1, is picked in proportion to exp(tilt * r). Gold from another day or
# site than the other items is often a little off, which does no harm.
SLIGHT, TILTS = np.array([-1.0, 0, 1]), np.outer([-1, 1], 2.0 ** np.arange(1, 7)).ravel()


def likeliest(options: Array) -> tuple[Array, Array]:
    """The options that tie for the top of each decision, and the chance that all are right."""
    best = row_maxima(options.reshape(-1, options.shape[2])).reshape(*options.shape[:2], 1)
    return options >= best - TIE, best.prod(axis=(1, 2))


def _histograms(scores: Array, counted: Array | None = None) -> Array:
    """Columns x bins. The bins are narrow near one half, and still tell 1e-6 from 1e-9."""
    scores = np.clip(scores, TIE, 1 - TIE)
    stretched = np.arcsinh(np.log(scores / (1 - scores))) / np.arcsinh(-np.log(TIE / 2))
    width = scores.shape[1]
    bins = ((stretched + 1) * (N_BINS / 2)).astype(np.intp) + N_BINS * np.arange(width)
    chosen = bins.ravel() if counted is None else bins[counted]
    return np.bincount(chosen, minlength=width * N_BINS).reshape(width, N_BINS)


@dataclass(frozen=True, eq=False)
class Picking:
    """Counts that add over blocks and batches, all from probabilities that have not seen gold.

    An item's scores are its probability of each class and, last, its confidence.
    """

    everything: Array  # scores x bins
    gold: Array  # the same for the checked cells alone
    proba: Array  # of each class, summed over all items
    n_true: Array  # of each class, in the gold
    n_right: int  # gold items on which the decision is right
    log_doubt: float  # summed over the gold items: log(1 - confidence), or its mirror image

    @classmethod
    def of(cls, data: Data, uncorrected: Callable[[Block], Array], target: Target) -> Picking:
        return data.sum(cls._of_block, uncorrected, target)["picking"]

    @classmethod
    def _of_block(cls, block: Block, uncorrected: Callable[[Block], Array], target: Target) -> Sums:
        proba = uncorrected(block)
        top, confidence = likeliest(target.options(proba))
        scores = np.column_stack([proba, confidence])
        everything, total = _histograms(scores), column_sums(proba)
        if not (gold := block.gold):
            return {"picking": cls(everything, 0 * everything, total, 0 * total, 0, 0.0)}
        scores, allowed = scores[gold.rows], target.options(np.where(gold.mask, gold.labels, 0.5))
        right = (top[gold.rows] & (allowed > 0)).any(axis=2).all(axis=1)
        checked = np.column_stack([gold.mask, np.ones(len(scores), dtype=bool)])
        log_doubt = np.log(np.minimum(scores[:, -1], 1 - scores[:, -1]).clip(TIE)).sum()
        counts = gold.labels.sum(axis=0), int(right.sum()), float(log_doubt)
        return {"picking": cls(everything, _histograms(scores, checked), total, *counts)}

    def __add__(self, other: Picking) -> Picking:
        return Picking(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def n_gold(self) -> int:
        return int(self.gold[-1].sum())

    @property
    def n_checked(self) -> Array:
        """For each class, the gold items on which it was checked."""
        return self.gold[:-1].sum(axis=1)

    @property
    def always_true(self) -> Array:
        """The classes that are true of every gold item."""
        return self.n_true == self.n_gold

    def log_evidence_of_examples(self) -> Array:
        """For each class that is always true, minus the log chance of that in a random draw.

        The chance is generous: half of the items that the answers put outside it may be inside.
        """
        others = (1 - self.proba / self.everything[-1].sum()) / 2
        return np.where(self.always_true, -self.n_gold * np.log1p(-others), -np.inf)

    def log_evidence_of_quotas(self) -> float:
        """The log Bayes factor of taking so many items of each class, which equal counts show."""
        counts = self.n_true[self.n_true > 0]
        equal = len(counts) > 1 and counts.min() == counts.max()
        return float((len(counts) - 1) * np.log(counts[0])) if equal else -np.inf

    def log_evidence(self, tilts: Array = TILTS) -> Array:
        """For each score, the log Bayes factor of picking by its rank against all but random draws.

        Under random draws, with or without replacement, each factor has a mean of at most 1. So
        it exceeds a bound `b` in at most one of `b` draws, whatever the scores are.
        """
        shares = self.everything / self.everything[-1].sum()
        ranks = shares.cumsum(axis=1) - shares / 2
        total, n = (self.gold * ranks).sum(axis=1), self.gold.sum(axis=1)

        def log_factor(tilt: float) -> Array:
            return tilt * total - n * np.log((shares * np.exp(tilt * ranks)).sum(axis=1))

        picked = logsumexp([log_factor(tilt) for tilt in tilts], axis=0) - np.log(len(tilts))
        return picked - np.max([log_factor(tilt) for tilt in SLIGHT], axis=0)

    def log_odds_of_mistakes(self) -> float:
        """That only mistakes were reported, against a crowd that has it all the wrong way round.

        Mistakes lie among the doubtful items. And such a crowd would still be right now and then,
        about as often as it doubts.
        """
        if self.n_right:
            return -np.inf
        n, doubt = self.n_gold, np.exp(self.log_doubt / self.n_gold)
        doubtful = self.log_evidence(TILTS[TILTS < 0])[-1]
        return float(np.log(MISTAKES_ODDS) + doubtful - n * np.log1p(-doubt))

    @property
    def span(self) -> float:
        """From 0 to 1: how far the gold spans the items, from the least to the most confident.

        It is the chance that two items do not both lie in one gap between gold items. That is
        about n / (n + 2) for n random items, and about 2f for the least confident share f.
        """
        has_gold, counts = self.gold[-1] > 0, self.everything[-1]
        gaps = np.bincount(has_gold.cumsum(), counts * ~has_gold) / counts.sum()
        return float(1 - gaps @ gaps)
