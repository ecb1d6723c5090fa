"""Scorers and folds for scikit-learn's searches, where the truth of only some items is known."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.model_selection import BaseCrossValidator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import MetadataRequest

from crowdsets._aggregation.item_keys import text_keys
from crowdsets._annotations import Annotations, positions
from crowdsets._annotations.ids import objects, shown
from crowdsets._engine.answers import Array
from crowdsets._engine.gold import Gold
from crowdsets._estimators.inputs import item_weights
from crowdsets._gold.forms import as_gold
from crowdsets._gold.matching import carries_ids, split_ids

FLOOR = 1e-6  # the least probability that log-loss counts, since a vote's shares can be 0


def _neg_log_loss(gold: Gold, proba: Array, weights: Array) -> float:
    """The mean over the items' classes, or over their checked labels."""
    counted = gold.labels if gold.exclusive else gold.mask
    of_truth = np.log(np.maximum(np.where(gold.labels, proba, 1 - proba), FLOOR))
    return float(np.average(of_truth, weights=counted * weights[:, None]))


_METRICS: dict[str, Callable[..., Any]] = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
} | {
    f"f1_{average}": partial(metrics.f1_score, average=average, zero_division=np.nan)
    for average in ("micro", "macro", "weighted")
}


def _item_ids(X: Any, estimator: Any) -> Array | None:
    if carries_ids(X) and not hasattr(X, "iloc"):
        return (X if isinstance(X, Annotations) else Annotations.from_column(X)).item_ids
    return split_ids(X, getattr(estimator, "item", None))[1]


def _warn_of_seen_gold(estimator: Any, ids: Array) -> None:
    fitted = getattr(getattr(estimator, "aggregator_", estimator), "fitted_", None)
    if fitted and (seen := fitted.trained_on.holds(text_keys(ids))).any():
        warnings.warn(
            f"The fit was given the gold of {seen.sum():,} of the {len(ids):,} items that are "
            f"scored ({shown(ids[seen], 3)}), so the score is too high. Score other items.",
            stacklevel=3,
        )


@dataclass(frozen=True)
class _GoldScorer:
    metric: str | Callable[..., Any]

    def __call__(self, estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        said = np.asarray(estimator.predict(X))
        last = getattr(estimator, "best_estimator_", estimator)
        while isinstance(last, Pipeline):
            last = last[-1]
        classes, several, ids = estimator.classes_, said.ndim == 2, _item_ids(X, last)
        items = np.arange(len(said)) if ids is None else ids
        gold = as_gold(y, items, classes, several, named=ids is not None)
        gold = gold and (gold.only(gold.complete) if callable(self.metric) else gold.scorable())
        if gold is None:
            raise ValueError(
                "None of the scored items has gold. Pass it as y, and use cv=GoldKFold() of "
                "crowdsets.metrics, which gives each fold some; or leave scoring unset, which "
                "needs no gold."
            )
        if ids is not None:
            _warn_of_seen_gold(last, ids[gold.rows])
        truth = gold.labels.astype(int) if several else gold.labels.argmax(axis=1)
        weights, said = item_weights(sample_weight, len(said))[gold.rows], said[gold.rows]
        if callable(self.metric):
            options = {} if sample_weight is None else {"sample_weight": weights}
            return float(self.metric(truth if several else classes[truth], said, **options))
        if self.metric == "neg_log_loss":
            proba = np.asarray(estimator.predict_proba(X))[gold.rows]
            return _neg_log_loss(gold, proba, weights)
        said = said * gold.mask if several else positions(said, classes)
        return float(_METRICS[self.metric](truth, said, sample_weight=weights))

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=self)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def __repr__(self) -> str:
        return f"gold_scorer({self.metric!r})"


def gold_scorer(metric: str | Callable[..., Any] = "accuracy") -> Callable[..., float]:
    """A `scoring` for cross-validation that leaves out the items whose truth is unknown.

    It warns if the estimator was fitted with the gold of an item that it scores. Use it with
    `GoldKFold`, so that every fold has gold. Labels that were not checked do not count, and a
    function gets only the items that were checked in full.

    Parameters
    ----------
    metric : str or callable, default="accuracy"
        "accuracy" (of the whole set, with several labels), "balanced_accuracy" (one class only),
        "f1_micro", "f1_macro", "f1_weighted", "neg_log_loss" (per label, with several), or a
        function ``metric(y_true, y_pred)`` that is higher when better.

    Returns
    -------
    callable
        ``scorer(estimator, X, y, sample_weight=None)``, where `y` is gold in any form that `fit`
        takes. For splitters it must have an entry per item.

    Examples
    --------
    >>> from crowdsets import Annotations, CandidateVoting
    >>> answers = Annotations.from_long(
    ...     {"item": [1, 2, 3], "annotator": ["A", "A", "A"], "labels": ["cat", "cat", "dog"]}
    ... )
    >>> gold_scorer()(CandidateVoting().fit(answers), answers, ["cat", "dog", None])
    0.5
    """
    names = [*_METRICS, "neg_log_loss"]
    if not callable(metric) and not (isinstance(metric, str) and metric in names):
        raise ValueError(f"metric must be a function or one of {shown(names)}; got {metric!r}.")
    return _GoldScorer(metric)


def _has_gold(y: Any) -> Array:
    def holds(cell: Any) -> bool:
        if isinstance(cell, list | tuple | np.ndarray) and len(cell):
            return any(map(holds, cell))
        return pd.isna(cell) is not True and not (np.isscalar(cell) and cell in (-1, ""))

    cells = np.asarray(y, dtype=object) if hasattr(y, "columns") else y
    return np.fromiter(map(holds, objects(cells)), dtype=bool)


class GoldKFold(BaseCrossValidator):
    """K folds of items that share the gold evenly, however it lies among the items.

    Plain folds may lack gold, and `gold_scorer` then has nothing to score.

    Parameters
    ----------
    n_splits : int, default=5
    random_state : int or RandomState, default=0
        Draws the folds.

    Examples
    --------
    >>> gold = ["cat", "dog", None, None, None, None]
    >>> [sum(gold[row] is not None for row in test) for _, test in GoldKFold(2).split(gold, gold)]
    [1, 1]
    """

    def __init__(self, n_splits: int = 5, *, random_state: Any = 0) -> None:
        self.n_splits, self.random_state = n_splits, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def _iter_test_indices(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Array]:
        has_gold = _has_gold([] if y is None else y)
        if has_gold.sum() < self.n_splits:
            raise ValueError(
                f"{self.n_splits} folds need as many gold items, but y holds {has_gold.sum()}. "
                "Give y an entry per item, with None where the truth is unknown."
            )
        order = check_random_state(self.random_state).permutation(len(has_gold))
        order = order[np.argsort(~has_gold[order], kind="stable")]
        for fold in range(self.n_splits):
            yield order[fold :: self.n_splits]
