"""How good the labels are, measured on random gold."""

from __future__ import annotations

import numpy as np
import pandas as pd

from crowdsets._annotations.ids import objects
from crowdsets._engine.answers import Array
from crowdsets._engine.gold import Gold
from crowdsets._reports.intervals import exact
from crowdsets._table import Table

# Cross-fitted decisions rest on each other's gold, so their errors vary more than independent ones.
CROSS_FITTED_WORTH = 0.8
BY_CLASS = ("precision", "recall", "f1")


def _share(hits: Array, tries: Array, level: float, worth: float) -> Array:
    """(estimate, low, high) x columns: the ratio of the sums of two items x columns counts.

    Several tries on one item go together, so they count as fewer, by the ratio of the variances.
    """
    n = tries.sum(axis=0).astype(float)
    with np.errstate(invalid="ignore", divide="ignore"):
        estimate = hits.sum(axis=0) / n
        clustered = np.square(hits - estimate * tries).sum(axis=0)
        n *= worth / np.fmax(clustered / (n * estimate * (1 - estimate)), 1)
    share = np.nan_to_num(estimate)
    return np.vstack([estimate, exact(share * n, (1 - share) * n, level)])


def _figures(said: Array, gold: Gold, multilabel: bool, level: float, worth: float) -> Array:
    """(estimate, low, high) x the table's rows."""
    said, true, whole = said & gold.mask, gold.labels & gold.mask, gold.complete[:, None]

    def of(hits: Array, said: Array, true: Array) -> Array:
        """`BY_CLASS` for each column. F1 rises with the hits' share of the said or true."""
        precision, recall, overlap = (
            _share(hits, tries, level, worth) for tries in (said, true, said + true - hits)
        )
        return np.stack([precision, recall, 2 * overlap / (1 + overlap)], axis=2).reshape(3, -1)

    counts = [cells.astype(np.int8) for cells in (said & true, said, true)]
    overall = _share((said == true).all(axis=1)[:, None] & whole, whole, level, worth)
    if multilabel:
        micro = of(*(cells.sum(axis=1, keepdims=True) for cells in counts))
        overall = np.hstack([micro[:, [2, 0, 1]], overall])
    return np.hstack([overall, of(*counts)])


def evaluation_table(
    said: Array,
    voted: Array,
    gold: Gold,
    classes: Array,
    *,
    multilabel: bool,
    cross_fitted: bool,
    level: float,
) -> pd.DataFrame:
    """Overall and by class. `said` and `voted` are boolean, with a row for each gold item."""
    overall = ["micro_f1", "micro_precision", "micro_recall"] * multilabel + ["accuracy"]
    own = _figures(said, gold, multilabel, level, CROSS_FITTED_WORTH if cross_fitted else 1)
    vote = _figures(voted, gold, multilabel, level, 1)

    def by_row(of_classes: Array, of_all: object) -> Array:
        return np.concatenate([np.full(len(overall), of_all), np.repeat(of_classes, len(BY_CLASS))])

    names = ("estimate", "low", "high", "vote", "vote_low", "vote_high")
    columns = dict(zip(names, np.vstack([own, vote]), strict=True))
    for name, cells in (("n_true", gold.labels), ("n_predicted", said)):
        counts = (cells & gold.mask).sum(axis=0)
        columns[name] = by_row(counts, counts.sum())
    most_recall = own[2, len(overall) + BY_CLASS.index("recall") :: len(BY_CLASS)]
    columns["lost"] = by_row(most_recall < 0.5, False)
    rows = [by_row(objects(classes), "overall"), [*overall, *BY_CLASS * len(classes)]]
    codes, levels = zip(*(pd.factorize(objects(row)) for row in rows), strict=True)
    return Table(columns, index=pd.MultiIndex(levels, codes, names=["class", "metric"]))
