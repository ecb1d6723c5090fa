"""What gold corrects: a regression on the gold items, mixed into a model's probabilities."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logsumexp, softmax

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums, View
from crowdsets._engine.rows import column_sums
from crowdsets._engine.sampling import Sampler
from crowdsets._engine.statistics import padded
from crowdsets._engine.summary import Summary
from crowdsets._gold.picking import Picking
from crowdsets._gold.regression import Design, Linear, Weights
from crowdsets._models.constants import FEW, GOLD_ITEMS, MAX_CONFUSED, PICKING_VARIANCE
from crowdsets._models.targets import Target

Predictor = Callable[[Block], Array]

MAX_CELLS = 2**19  # a limit on time: items x classes of the gold that one regression is fitted on
UNTAUGHT: tuple[Weights, ...] = (Weights.untaught(),) * 3
FREE = 100.0  # a variance of log-odds that constrains nothing
THRESHOLDS = np.linspace(0.5, 0.1, 9)


@dataclass(frozen=True, eq=False)
class GoldMap:
    """What gold does to a prediction. It reads no chosen constant."""

    linear: Linear
    share: Array  # of the regression in each class's probability
    threshold: float = 0.5  # above which one of several labels is given

    def __call__(self, block: Block, proba: Array, target: Target) -> Array:
        design = Design(block, proba, target, len(self.linear.confusions) > 0)
        return proba + self.share * (design.predict(self.linear) - proba)


def _gold_items(block: Block) -> Block:
    return block.take(block.gold.rows if block.gold else np.arange(0))


def _f1_counts(proba: Array) -> Array:
    """F1's expected numerator and denominator at each of the `THRESHOLDS`."""
    decisions = (proba > threshold for threshold in THRESHOLDS)
    return np.array([[2 * np.vdot(proba, said), said.sum() + proba.sum()] for said in decisions]).T


def _picking_variance(picking: Picking) -> Array:
    """How freely the gold may favour each class, and wrong decisions, without meaning anything.

    Picking by the truth shifts the gold's log-odds by a constant and leaves all else, as in a
    case-control study. Each shift is as free as there is evidence of such picking.
    """
    evidence = picking.log_evidence()
    of_classes = np.where(picking.always_true, np.inf, evidence[:-1])
    of_any = logsumexp(of_classes) - np.log(len(of_classes))
    of_any = np.logaddexp(of_any, picking.log_evidence_of_quotas())
    of_mistakes = np.logaddexp(evidence[-1], picking.log_odds_of_mistakes())
    evidence = np.append(np.logaddexp(of_classes, of_any), of_mistakes)
    return FREE * expit(2 * evidence + np.log(PICKING_VARIANCE / FREE)).clip(1e-12)


@dataclass(frozen=True, eq=False)
class Correction:
    """All that gold has taught. It holds no item and no answer.

    Throughout, `proba` is from `uncorrected`, which has not seen the gold.
    """

    target: Target
    fits: tuple[Weights, ...]  # under each of `Design.priors`
    picking: Picking
    confused: bool  # whether it has weights for pairs of classes
    n_used: int  # gold items in the regression
    class_sums: Array  # of the regression's probabilities, and last the number of items
    f1_sums: Array  # of `_f1_counts`; zeros with one true class

    @classmethod
    def fit(
        cls, data: Data, uncorrected: Predictor, target: Target, before: Correction | None = None
    ) -> Correction:
        """Learn from the gold in `data`, on top of `before`."""
        picking, checked = Picking.of(data, uncorrected, target), View(data, _gold_items)
        summary, c = Summary.of(checked), data.n_classes
        share = min(GOLD_ITEMS, MAX_CELLS // c + 1) / summary.n_items
        sample = Sampler(checked, summary).draw(share)
        if before:
            start = replace(before, picking=before.picking + picking)
        else:
            nothing = np.zeros(c + 1), np.zeros((2, len(THRESHOLDS)))
            start = cls(target, UNTAUGHT, picking, c <= MAX_CONFUSED, 0, *nothing)
        new = start._taught(sample, uncorrected(sample))
        sums = data.sum(new._sums, uncorrected)
        weight = new.picking.n_gold  # later batches know more
        sums = {name: getattr(new, name) + weight * total for name, total in sums.items()}
        return replace(new, n_used=new.n_used + sample.shape[0], **sums)

    def _taught(self, checked: Block, proba: Array) -> Correction:
        if not checked.gold:
            return self
        design = Design(checked, proba, self.target, self.confused)
        each = zip(self.fits, design.priors(_picking_variance(self.picking)), strict=True)
        return replace(self, fits=tuple(fit.learn(design, checked.gold, v) for fit, v in each))

    def _sums(self, block: Block, uncorrected: Predictor) -> Sums:
        corrected = self._map(1.0)(block, uncorrected(block), self.target)
        return {
            "class_sums": np.append(column_sums(corrected), len(corrected)),
            "f1_sums": _f1_counts(corrected) if self.target.multilabel else 0,
        }

    def _map(self, share: float) -> GoldMap:
        """A label that was seldom checked gets only a part of what the others have taught."""
        size, c = len(self.fits[-1].best), len(self.picking.n_true)
        chances = softmax([fit.log_evidence for fit in self.fits])
        weights = chances @ np.array([padded(fit.best, size) for fit in self.fits])
        checked = self.picking.n_checked / (self.picking.n_checked + FEW)
        shares = checked / checked.max() if self.target.multilabel else np.ones(c)
        return GoldMap(Linear.of(weights, c, c * self.confused), share * bool(size) * shares)

    def gold_map(self) -> GoldMap:
        """Where few labels are ever likelier than not, a threshold of one half loses most of them.

        So it moves towards the one with the best expected F1, as far as the correction applies.
        """
        share, f1 = self.need * self.relevance, self.f1_sums[0] / np.maximum(self.f1_sums[1], 1)
        return replace(self._map(share), threshold=0.5 - share * (0.5 - THRESHOLDS[f1.argmax()]))

    def _final(self, block: Block, proba: Array) -> Array:
        return self.gold_map()(block, proba, self.target)

    @property
    def need(self) -> float:
        """The probability that the model needs correcting at all."""
        evidence = [fit.log_evidence for fit in self.fits]
        return float(expit(logsumexp(evidence, b=1 / len(evidence))))

    @property
    def relevance(self) -> float:
        """How far the gold speaks for the other items, from 0 to 1.

        The most doubtful items hardly do, and nor do examples of one class.
        """
        examples = self.picking.log_evidence_of_examples().max() + np.log(PICKING_VARIANCE)
        return self.picking.span**2 * float(expit(-examples))

    def predict(self, block: Block, uncorrected: Predictor) -> Array:
        """The corrected probabilities. They do not depend on the block's own gold."""
        return self._final(block, uncorrected(block))

    def judge(self, block: Block, uncorrected: Predictor) -> Array:
        """The same as if the gold spoke for all items."""
        return self._map(self.need)(block, uncorrected(block), self.target)

    def prior(self, uncorrected: Array) -> Array:
        """The corrected share of each class."""
        shares = self.class_sums[:-1] / self.class_sums[-1]
        return uncorrected + self.need * self.relevance * (shares - uncorrected)

    def cross_fit(self, checked: Block, proba: Array, in_fit: Array, folds: Array) -> Array:
        """Each gold item's probabilities, had the fit lacked the gold of its fold.

        `checked` holds gold items only, and `in_fit` marks those whose gold the fit had. What other
        gold has taught stays.
        """
        result, rows = self._final(checked, proba), np.flatnonzero(in_fit)
        if not (seen := checked.take(rows)).gold:
            return result
        share, other_fits = min(self.n_used / self.picking.n_gold, 1), UNTAUGHT
        if len(rows) < self.picking.n_gold:
            design = Design(seen, proba[rows], self.target, self.confused)
            other_fits = tuple(fit.unlearn(design, seen.gold, share) for fit in self.fits)
        start = replace(self, fits=other_fits)
        used = rows[np.linspace(0, len(rows) - 1, int(np.ceil(share * len(rows)))).astype(int)]
        for fold in np.unique(folds[rows]):
            train, test = used[folds[used] != fold], rows[folds[rows] == fold]
            new = start._taught(checked.take(train), proba[train])
            result[test] = new._final(checked.take(test), proba[test])
        return result
