"""How good the labels are, measured on random gold."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import objects
from crowdsets._engine.answers import Array
from crowdsets._engine.gold import Gold
from crowdsets._reports.intervals import exact
from crowdsets._table import Table

# Cross-fitted decisions rest on each other's gold, so their errors vary more than independent ones.
CROSS_FITTED_WORTH = 0.8
BY_CLASS = ("precision", "recall", "f1")
FIGURES = ("estimate", "low", "high", "difference", "difference_low", "difference_high")


class Trial(NamedTuple):
    """Random gold, and for each of its items what a fit that lacked its gold would say."""

    answers: Annotations  # all items
    gold: Gold
    folds: Array
    said: Array  # gold items x classes, boolean
    confidence: Array
    voted: Array  # like `said`
    worth: float  # of an item, in independent trials


class Ratio(NamedTuple):
    """The ratio of the sums of two items x columns counts."""

    hits: Array
    tries: Array
    is_f1: bool = False

    @classmethod
    def f1(cls, hits: Array, said: Array, true: Array) -> Ratio:
        return cls(2 * hits, said + true, True)

    @np.errstate(invalid="ignore", divide="ignore")
    def _parts(self) -> tuple[Array, Array]:
        """The estimate, and each item's influence on it."""
        estimate = self.hits.sum(axis=0) / (n := self.tries.sum(axis=0))
        return estimate, (self.hits - estimate * self.tries) / n

    @np.errstate(invalid="ignore", divide="ignore")
    def interval(self, level: float, worth: float = 1) -> Array:
        """(estimate, low, high) x columns. Tries that go together on an item count as fewer."""
        if self.is_f1:  # it rises with the hits' share of the said or true
            overlap = Ratio(self.hits // 2, self.tries - self.hits // 2).interval(level, worth)
            return 2 * overlap / (1 + overlap)
        (estimate, influence), n = self._parts(), self.tries.sum(axis=0)
        n = n * worth / np.fmax(n * np.square(influence).sum(axis=0) / (estimate - estimate**2), 1)
        share = np.nan_to_num(estimate)
        return np.vstack([estimate, exact(share * n, (1 - share) * n, level)])

    @np.errstate(divide="ignore")
    def minus(self, other: Ratio, level: float, worth: float) -> Array:
        """(difference, low, high) x columns, on the same items.

        After Bonett and Price, one more item goes each way: agreeing so far proves no equality.
        """
        (first, own), (second, others) = self._parts(), other._parts()
        n_items = np.count_nonzero(self.tries + other.tries, axis=0)
        variance = np.square(own - others).sum(axis=0) / worth + 2 / n_items**2
        gap, reach = first - second, ndtri(0.5 + level / 2) * np.sqrt(variance)
        return np.array([gap, np.fmax(gap - reach, -1), np.fmin(gap + reach, 1)])


def _ratios(said: Array, gold: Gold) -> list[Ratio]:
    """The overall measures, and then `BY_CLASS`."""
    said, true, whole = said & gold.mask, gold.labels & gold.mask, gold.complete[:, None]

    def of(hits: Array, said: Array, true: Array) -> list[Ratio]:
        return [Ratio(hits, said), Ratio(hits, true), Ratio.f1(hits, said, true)]

    counts = [cells.astype(np.int8) for cells in (said & true, said, true)]
    precision, recall, f1 = of(*(cells.sum(axis=1, keepdims=True) for cells in counts))
    accuracy = Ratio((said == true).all(axis=1)[:, None] & whole, whole)
    return [*[f1, precision, recall] * (not gold.exclusive), accuracy, *of(*counts)]


def two_level_index(rows: Iterable, names: list[str]) -> pd.MultiIndex:
    """In the order given, since values of several types cannot be sorted."""
    codes, levels = zip(*(pd.factorize(objects(row)) for row in rows), strict=True)
    return pd.MultiIndex(levels, codes, names=names)


def evaluation_table(trial: Trial, level: float) -> pd.DataFrame:
    """Overall and by class."""
    gold, classes, worth = trial.gold, trial.answers.classes, trial.worth
    overall = ["micro_f1", "micro_precision", "micro_recall"] * (not gold.exclusive) + ["accuracy"]
    figures = [
        np.vstack([own.interval(level, worth), vote.interval(level), own.minus(vote, level, worth)])
        for own, vote in zip(_ratios(trial.said, gold), _ratios(trial.voted, gold), strict=True)
    ]
    by_class = np.stack(figures[len(overall) :], axis=2)

    def by_row(of_classes: Array, of_all: object) -> Array:
        return np.concatenate([np.full(len(overall), of_all), np.repeat(of_classes, len(BY_CLASS))])

    names = (*FIGURES[:3], "vote", "vote_low", "vote_high", *FIGURES[3:])
    values = np.hstack([*figures[: len(overall)], by_class.reshape(len(names), -1)])
    columns = dict(zip(names, values, strict=True))
    for name, cells in (("n_true", gold.labels), ("n_predicted", trial.said)):
        counts = (cells & gold.mask).sum(axis=0)
        columns[name] = by_row(counts, counts.sum())
    best_recall = by_class[names.index("high"), :, BY_CLASS.index("recall")]
    columns["lost"] = by_row(best_recall < 0.5, False)
    rows = [by_row(objects(classes), "overall"), [*overall, *BY_CLASS * len(classes)]]
    return Table(columns, index=two_level_index(rows, ["class", "metric"]))
