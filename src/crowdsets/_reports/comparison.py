"""The model beside the vote, each annotator alone, and smaller panels."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from crowdsets._engine.answers import Array, owners
from crowdsets._reports.evaluation import CROSS_FITTED_WORTH, FIGURES, Ratio, Trial, two_level_index
from crowdsets._table import Table

MIN_GOLD = 10  # items, for an annotator to be listed
PANEL_SIZES = (1, 3, 5)
PANEL_FOLDS = 5  # each takes a fit of each size
PANEL_SHARE = 0.7  # in a panel, over this share of the pairs of item and annotator have an answer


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
    index = two_level_index(zip(*keys, strict=True), ["kind", "name"])
    return Table(rows, index, columns).astype({"annotators": object, "answers_saved": "Int64"})
