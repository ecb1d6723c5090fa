"""The tables that random gold gives: of `evaluate`, `compare` and `prevalence`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from crowdsets._annotations import Annotations
from crowdsets._annotations.column import id_index
from crowdsets._annotations.ids import objects
from crowdsets._engine.answers import Array, owners
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums
from crowdsets._engine.gold import Gold
from crowdsets._engine.rows import column_sums
from crowdsets._gold.correction import Predictor
from crowdsets._reports.intervals import exact
from crowdsets._table import Table

# Cross-fitted decisions rest on each other's gold, so their errors vary more than independent ones.
CROSS_FITTED_WORTH = 0.8
BY_CLASS = ("precision", "recall", "f1")
FIGURES = ("estimate", "low", "high", "difference", "difference_low", "difference_high")
MIN_GOLD = 10  # items, for an annotator to be listed
PANEL_SIZES = (1, 3, 5)
PANEL_FOLDS = 5  # each takes a fit of each size
PANEL_SHARE = 0.7  # in a panel, over this share of the pairs of item and annotator have an answer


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
        gap, margin = first - second, ndtri(0.5 + level / 2) * np.sqrt(variance)
        return np.array([gap, np.fmax(gap - margin, -1), np.fmin(gap + margin, 1)])


def _ratios(said: Array, gold: Gold) -> list[Ratio]:
    """The overall measures, and then `BY_CLASS`."""
    said, true, whole = said & gold.mask, gold.labels & gold.mask, gold.complete[:, None]

    def of(hits: Array, said: Array, true: Array) -> list[Ratio]:
        return [Ratio(hits, said), Ratio(hits, true), Ratio.f1(hits, said, true)]

    counts = [cells.astype(np.int8) for cells in (said & true, said, true)]
    precision, recall, f1 = of(*(cells.sum(axis=1, keepdims=True) for cells in counts))
    accuracy = Ratio((said == true).all(axis=1)[:, None] & whole, whole)
    return [*[f1, precision, recall] * (not gold.exclusive), accuracy, *of(*counts)]


def _two_level_index(rows: Iterable, names: list[str]) -> pd.MultiIndex:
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
    return Table(columns, index=_two_level_index(rows, ["class", "metric"]))


def _measure(trial: Trial, items: Array, hits: Array, said: Array) -> Ratio:
    """Accuracy or micro-F1, from the true and all ticks that each of the gold `items` got."""
    hits, said = hits[:, None], said[:, None]
    if trial.gold.exclusive:
        return Ratio(hits / np.maximum(said, 1), np.ones_like(said))
    return Ratio.f1(hits, said, (trial.gold.labels & trial.gold.mask).sum(axis=1)[items, None])


def _of_labels(trial: Trial, said: Array) -> Ratio:
    said = said & trial.gold.mask
    return _measure(trial, np.arange(len(said)), (said & trial.gold.labels).sum(1), said.sum(1))


def _rows(ratio: Ratio, rows: Array) -> Ratio:
    return Ratio(ratio.hits[rows], ratio.tries[rows], ratio.is_f1)


def comparison_table(
    trial: Trial, name: str, refit: Callable[[Array, Array], Array], level: float
) -> pd.DataFrame:
    """`refit` gives `said` for a fold, from some annotators alone and the other folds' gold."""
    gold, ids = trial.gold, trial.answers.annotator_ids
    checked = trial.answers._answers.take(gold.rows)
    item, who, answer = checked.items(), checked.annotator, owners(checked.tick_ptr)
    hits, said = (
        np.bincount(answer[kept[item[answer], checked.tick]], minlength=len(who))
        for kept in (gold.labels & gold.mask, gold.mask)
    )
    each, model = _measure(trial, item, hits, said), _of_labels(trial, trial.said)
    n_gold, everyone = np.bincount(who, minlength=len(ids)), np.arange(len(gold.rows))
    listed = np.flatnonzero(n_gold >= MIN_GOLD)

    def ranked(used: Array) -> Array:
        """The listed annotators, the best on the answers `used` first."""
        hits, tries = (np.bincount(who[used], part[used, 0], len(ids))[listed] for part in each[:2])
        return listed[np.lexsort((-tries, -hits / np.maximum(tries, 1)))]

    def row(ratio: Ratio, items: Array, worth: float) -> dict[str, object]:
        difference = ratio.minus(_rows(model, items), level, min(worth, trial.worth))
        figures = np.append(
            ratio.interval(level, worth), [0.0] * 3 if ratio is model else difference
        )
        return dict(zip(FIGURES, figures, strict=True), n_items=len(items))

    keys: list[tuple[str, object]] = [("model", name), ("vote", "vote")]
    rows = [row(model, everyone, trial.worth), row(_of_labels(trial, trial.voted), everyone, 1)]
    best, own = ranked(np.arange(len(who))), pd.Series(who).groupby(who).indices
    keys += [("annotator", id) for id in ids[best].tolist()]
    rows += [row(_rows(each, own[j]), item[own[j]], 1) for j in best]

    work = np.bincount(trial.answers._answers.annotator, minlength=len(ids))
    is_panel = work.sum() > PANEL_SHARE * len(trial.answers) * np.count_nonzero(work)
    folds = trial.folds % PANEL_FOLDS
    for size in PANEL_SIZES:
        if is_panel and size < np.count_nonzero(work) and size <= len(listed):
            labels = np.zeros_like(trial.said)
            for test in (folds == fold for fold in np.unique(folds)):
                labels[test] = refit(ids[ranked(~test[item])[:size]], test)
            keys.append(("best", size))
            rows.append(row(_of_labels(trial, labels), everyone, CROSS_FITTED_WORTH))
            rows[-1]["annotators"] = tuple(ids[best[:size]].tolist())
            rows[-1]["answers_saved"] = work.sum() - work[best[:size]].sum()
    columns = [*FIGURES, "n_items", "annotators", "answers_saved"]
    index = _two_level_index(zip(*keys, strict=True), ["kind", "name"])
    return Table(rows, index, columns).astype({"annotators": object, "answers_saved": "Int64"})


def _unchecked_sums(block: Block, predictor: Predictor) -> Sums:
    proba = predictor(block)
    if gold := block.gold:
        proba[gold.rows] *= ~gold.mask
    return {"n": len(proba), "proba": column_sums(proba), "doubt": column_sums(proba * (1 - proba))}


def prevalence_table(
    data: Data, predictor: Predictor, gold: Gold, held_out: Array, classes: Array, level: float
) -> pd.DataFrame:
    """Each class's share of the items in `data`, by prediction-powered inference.

    `held_out` has the gold items' probabilities from fits that lacked their own gold. Only the
    unchecked items are estimated. A hundred items often hold none of a class's few errors, so the
    errors' variance is raised halfway to what the probabilities claim, and to half an item's.
    """
    sums, n = data.sum(_unchecked_sums, predictor), gold.mask.sum(axis=0)
    n_gold, n_rest = np.maximum(n, 1), np.maximum(sums["n"] - n, 1)
    errors = (gold.labels - held_out) * gold.mask
    bias = column_sums(errors) / n_gold
    seen = column_sums(np.square(errors - bias) * gold.mask) / np.maximum(n - 1, 1)
    variance = np.maximum.reduce([seen, (seen + sums["doubt"] / n_rest) / 2, 0.25 / n_gold])
    quantile = stdtrit(np.maximum(n - 1, 1), 0.5 + level / 2)
    margin = quantile * np.sqrt(variance * (1 / n_gold + 1 / n_rest))
    rest = np.clip(sums["proba"] / n_rest + bias, 0, 1)
    shares = np.clip([rest, rest - margin, rest + margin], 0, 1)
    counts = shares * (sums["n"] - n) + (gold.labels & gold.mask).sum(axis=0)
    columns = dict(zip(FIGURES[:3], counts / sums["n"], strict=True))
    return Table(columns, index=id_index(classes, "class"))
