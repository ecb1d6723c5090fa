"""The one conversion of whatever an estimator is given as ``X``."""

import warnings
from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from crowdsets._aggregation.item_keys import Given
from crowdsets._annotations import Annotations, Row
from crowdsets._annotations.ids import shown
from crowdsets._engine.answers import Array
from crowdsets._gold.forms import as_gold, with_gold_classes
from crowdsets._gold.matching import carries_ids, find


def is_distributed(X: Any) -> bool:
    return hasattr(X, "npartitions")


def holds_cells(X: Any) -> bool:
    """Whether each element of a list, an array or a single column holds one item's answers."""
    shape = getattr(X, "shape", None)
    if shape is not None:
        if sparse.issparse(X) or len(shape) == 0 or tuple(shape[1:]) not in ((), (1,)):
            return False
        X = np.asarray(X).ravel()
    if not isinstance(X, list | tuple) and getattr(X, "dtype", None) != np.dtype(object):
        return False
    for cell in X:
        if isinstance(cell, Row):
            return True
        if isinstance(cell, list | np.ndarray) and np.ndim(cell) == 1 and len(cell):
            return isinstance(cell[0], dict)
    return False


def is_column(X: Any) -> bool:
    """Whether `X` is a series, a frame, or another sequence with a cell of answers per item."""
    if nw.dependencies.is_into_dataframe(X) or nw.dependencies.is_into_series(X):
        return True
    return not isinstance(X, Annotations) and holds_cells(X)


def as_annotations(estimator: BaseEstimator, X: Any, classes: Any, *, reset: bool) -> Annotations:
    """`X` as `Annotations` over `classes`, if given.

    A matrix knows its annotators only by position, so its width is recorded when `reset` and
    checked otherwise.
    """
    if isinstance(X, Annotations):
        answers = X if classes is None else X.with_classes(classes)
    elif is_distributed(X):
        raise ValueError(
            "On a cluster, aggregators fit, predict and score. This call takes answers in memory, "
            "such as Annotations.from_long(frame.compute())."
        )
    elif nw.dependencies.is_into_dataframe(X) and X.shape[1] != 1:
        raise ValueError(
            f"The answers are a frame with the columns {shown(X.columns)}, but a row must be an "
            "item. Convert it first: Annotations.from_long(frame) for a row per answer, "
            "Annotations.from_wide(frame) for a column per annotator."
        )
    elif is_column(X):
        answers = Annotations.from_column(X, classes)
    elif isinstance(X, Mapping) and not sparse.issparse(X):
        raise ValueError("X is a dict. Convert it first: Annotations.from_long(columns).")
    elif isinstance(X, str) or hasattr(X, "__fspath__"):
        raise ValueError(f"X is the path {str(X)!r}. Read it first: read_annotations(path).")
    else:
        return _from_matrix(estimator, X, classes, reset)
    if reset:
        vars(estimator).pop("n_features_in_", None)
    return answers


def within(answers: Annotations, classes: Array) -> Annotations:
    """The answers over `classes`. Ticks of any other class are left out, with a warning."""
    ticked = answers.classes[np.unique(answers._answers.tick)]
    if len(new := ticked[find(ticked, classes) < 0]) == len(ticked) or not len(new):
        return answers.with_classes(classes)  # if no class is known, this says so
    warnings.warn(
        f"Ticks of {shown(new)} are left out, since the fit saw no such class. Give the "
        "aggregator classes= so that it has all of them, whichever items it is fitted on.",
        stacklevel=2,
    )
    return answers.rename_classes(dict.fromkeys(new)).with_classes(classes)


def _as_array(X: Any) -> Array:
    """`X` as an array with an axis of annotators, where None will become NaN."""
    if isinstance(X, list | tuple) and any(isinstance(part, Annotations) for part in X):
        raise ValueError("X is a list of Annotations. Join them first: Annotations.concat(X).")
    array = np.asarray(X)
    if X is None or (array.ndim == 1 and not len(array)):
        raise ValueError(f"X holds no answers: it is {X!r}. Check its source.")
    if array.ndim < 2 or array.dtype.kind in "SU":
        found = f"holds {shown(array.ravel(), 3)}" if array.ndim else f"has type {type(X).__name__}"
        raise ValueError(
            f"X {found}. Pass Annotations, from read_annotations(path), Annotations.from_long or "
            "Annotations.from_wide. Reshape your data to items x annotators if it is class codes."
        )
    return array


def _from_matrix(estimator: BaseEstimator, X: Any, classes: Any, reset: bool) -> Annotations:
    if sparse.issparse(X) and classes is None:
        raise ValueError(
            "A sparse matrix does not say which column is which class. Give the estimator "
            "classes=, or pass Annotations.from_sparse(matrix, classes)."
        )
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    elif not sparse.issparse(X):
        X = _as_array(X)
    X = validate_data(
        estimator, X, reset=reset, accept_sparse=True, allow_nd=True, ensure_all_finite="allow-nan"
    )
    if sparse.issparse(X):
        answers = Annotations.from_sparse(X, classes)
    else:
        check_non_negative(np.nan_to_num(X), f"{type(estimator).__name__} (NaN marks unseen items)")
        answers = Annotations.from_array(X, classes)
    known = None if reset else getattr(estimator, "annotator_ids_", None)
    if known is None:
        return answers
    if len(known) != len(answers.annotator_ids):
        raise ValueError(
            f"The matrix has columns for {len(answers.annotator_ids):,} annotators, but the fit "
            f"had {len(known):,}. Pass Annotations, whose annotators are matched by id."
        )
    return Annotations(answers._answers, answers.item_ids, known, answers.classes)


def training_input(estimator: Any, X: Any, y: Any, classes: Any) -> Given:
    """The answers and gold of a first fit."""
    answers = as_annotations(estimator, X, classes, reset=True)
    if classes is None and not isinstance(X, Annotations):
        coded = hasattr(estimator, "n_features_in_")
        answers = with_gold_classes(answers, y, estimator.multilabel, coded)
    if answers.n_answers == 0:
        raise ValueError("X holds no answers, so there is nothing to fit. Check its source.")
    if len(answers.classes) == 0:
        raise ValueError("Nobody ticked anything, so the classes are unknown. Give classes=.")
    return with_gold(answers, X, y, estimator.multilabel)


def with_gold(answers: Annotations, X: Any, y: Any, multilabel: bool) -> Given:
    """The answers that `X` held, and the gold of `y` among them."""
    named = carries_ids(X)
    gold = as_gold(y, answers.item_ids, answers.classes, multilabel, named=named)
    return Given(answers, gold, named)


def fitted_input(estimator: Any, X: Any, y: Any = None) -> Given:
    """Answers in memory and their gold, over the classes of a fitted aggregator."""
    check_is_fitted(estimator)
    if is_distributed(X):
        raise ValueError(
            "This report is made in memory. Pass the items of interest as Annotations, such "
            "as Annotations.from_long(frame.compute()), or a part of them at a time."
        )
    if estimator.classes is None and is_column(X):
        # A column has no list of classes, so the fit may have lacked a rare one.
        answers = within(as_annotations(estimator, X, None, reset=False), estimator.classes_)
    else:
        answers = as_annotations(estimator, X, estimator.classes_, reset=False)
    return with_gold(answers, X, y, estimator.multilabel)


def item_weights(sample_weight: Any, n_items: int) -> Array:
    """A weight for each item: even, unless `sample_weight` is given."""
    weights = np.ones(n_items) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_items,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}. Give one weight for each of the "
            f"{n_items:,} items."
        )
    return weights
