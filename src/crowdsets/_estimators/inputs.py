"""The one conversion of whatever an estimator is given as ``X``."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_non_negative, validate_data

from crowdsets._annotations import Annotations, Row, positions
from crowdsets._annotations.ids import as_ids, objects, shown
from crowdsets._engine.answers import Answers, Array
from crowdsets._estimators.cluster import is_distributed
from crowdsets._gold.matching import find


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


def annotator_rows(ids: Array, known: Array) -> Array:
    """The row of each annotator in a fitted model's tables, where the last serves newcomers."""
    if ids is known:
        return np.arange(len(known), dtype=np.int32)
    rows = positions(ids, known)
    if (rows < 0).all() and (ids.dtype == object) != (known.dtype == object):
        rows = find(ids, known)  # numbers in one source, and their text in the other
        rows[positions(rows, rows) != np.arange(len(rows))] = -1
    return np.where(rows < 0, len(known), rows).astype(np.int32)


def aligned(answers: Annotations, known: Array) -> Answers:
    """The answers with annotators numbered by `annotator_rows`."""
    arrays = answers._answers
    if answers.annotator_ids is not known:
        rows = annotator_rows(answers.annotator_ids, known)
        arrays = replace(arrays, annotator=rows[arrays.annotator])
    return replace(arrays, n_annotators=len(known) + 1)


def enrol(answers: Annotations, known: Array) -> tuple[Answers, Array, Array]:
    """A batch over just those who answered, their rows among all annotators, and all ids."""
    rows = annotator_rows(answers.annotator_ids, known)
    new = rows == len(known)
    rows[new] = len(known) + np.arange(new.sum())
    if new.any():
        known = as_ids(np.concatenate([objects(known), objects(answers.annotator_ids[new])]))
    active, codes = np.unique(answers._answers.annotator, return_inverse=True)
    arrays = replace(answers._answers, annotator=codes.astype(np.int32), n_annotators=len(active))
    return arrays, rows[active], known


def item_weights(sample_weight: Any, n_items: int) -> Array:
    """A weight for each item: even, unless `sample_weight` is given."""
    weights = np.ones(n_items) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_items,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}. Give one weight for each of the "
            f"{n_items:,} items."
        )
    return weights
