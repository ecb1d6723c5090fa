"""The one conversion of whatever an estimator is given as ``X``."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_non_negative, validate_data

from crowdsets._annotations import Annotations, Row, positions
from crowdsets._annotations.ids import shown
from crowdsets._core.answers import Answers, Array


def is_distributed(X: Any) -> bool:
    """Whether `X` is for `crowdsets.distributed`. Imports nothing of Dask."""
    return hasattr(X, "npartitions")


def _is_column(X: Any) -> bool:
    """Whether each element of a list or an object array holds one item's answers."""
    if isinstance(X, np.ndarray):
        if X.dtype != object or X.shape[1:] not in ((), (1,)):
            return False
        X = X.ravel()
    elif not isinstance(X, list | tuple):
        return False
    for cell in X:
        if isinstance(cell, Row):
            return True
        if isinstance(cell, list | np.ndarray) and np.ndim(cell) == 1 and len(cell):
            return isinstance(cell[0], dict)
    return False


def as_annotations(estimator: BaseEstimator, X: Any, classes: Any, *, reset: bool) -> Annotations:
    """`X` as `Annotations` over `classes`, if given.

    A matrix knows its annotators only by position, so its width is recorded when `reset` and
    checked otherwise.
    """
    frame = nw.dependencies.is_into_dataframe(X)
    if isinstance(X, Annotations):
        answers = X if classes is None else X.with_classes(classes)
    elif frame and X.shape[1] != 1:
        raise ValueError(
            f"X is a frame with the columns {shown(X.columns)}, but a row of X must be an item. "
            "Convert it first: Annotations.from_long(frame) for a row per answer, "
            "Annotations.from_wide(frame) for a column per annotator."
        )
    elif frame or nw.dependencies.is_into_series(X) or _is_column(X):
        answers = Annotations.from_column(X, classes)
    elif isinstance(X, str) or hasattr(X, "__fspath__"):
        raise ValueError(f"X is the path {str(X)!r}. Read it first: read_annotations(path).")
    else:
        return _from_matrix(estimator, X, classes, reset)
    if reset:
        vars(estimator).pop("n_features_in_", None)
    return answers


def _from_matrix(estimator: BaseEstimator, X: Any, classes: Any, reset: bool) -> Annotations:
    if sparse.issparse(X) and classes is None:
        raise ValueError(
            "A sparse matrix does not say which column is which class. Give the estimator "
            "classes=, or pass Annotations.from_sparse(matrix, classes)."
        )
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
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
    if (rows < 0).all() and (positions(map(str, ids), map(str, known)) >= 0).any():
        warnings.warn(
            f"All annotators are taken as new: their ids ({shown(ids, 3)}) have another type "
            f"than those of the fit ({shown(known, 3)}). Convert the ids if they are the same.",
            stacklevel=2,
        )
    return np.where(rows < 0, len(known), rows).astype(np.int32)


def aligned(answers: Annotations, known: Array) -> Answers:
    """The answers with annotators numbered by `annotator_rows`."""
    arrays = answers._answers
    if answers.annotator_ids is not known:
        rows = annotator_rows(answers.annotator_ids, known)
        arrays = replace(arrays, annotator=rows[arrays.annotator])
    return replace(arrays, n_annotators=len(known) + 1)
