"""Items' features beside their answers: which row belongs to which item."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.utils import assert_all_finite, column_or_1d, indexable
from sklearn.utils.multiclass import check_classification_targets

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import is_blank, objects, shown
from crowdsets._engine.answers import Array
from crowdsets._estimators.inputs import holds_cells, is_distributed
from crowdsets._gold.matching import carries_ids, find, split_ids


class Labelled(Annotations):
    """Plain labels as answers. Their items have only positions, no ids."""


def as_features(X: Any, item: Any) -> tuple[Any, Array | None, int]:
    """The features in a form whose rows can be taken, their ids if any, and their number."""
    if isinstance(X, Annotations):
        raise ValueError("X holds answers. Give the features first: fit(features, answers).")
    X, ids = split_ids(X, item)
    if not hasattr(X, "shape") and not isinstance(X, list | tuple):
        X = np.asarray(X)
    if getattr(X, "shape", None) == ():
        raise ValueError(f"X must hold a row of features for each item, not {X!r}.")
    (X,) = indexable(X)
    return X, ids, X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: Array) -> Any:
    """Some rows of a list, an array, a sparse matrix or any library's frame."""
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    taken = nw.from_native(X, allow_series=True, pass_through=True)[rows]
    return nw.to_native(taken, pass_through=True)


def are_answers(y: Any) -> bool:
    """Whether `y` is `Annotations` or a column of them, as opposed to labels or a matrix."""
    return isinstance(y, Annotations) or holds_cells(y)


def is_answer_matrix(y: Any, n_classes: int, fitted_width: int | None) -> bool:
    """Whether `y` is a matrix of answers: as wide as the fit's, or unlike true labels."""
    shape: Any = () if hasattr(y, "columns") else getattr(y, "shape", ())
    if len(shape) != 2:
        return len(shape) == 3
    return shape[1] == fitted_width or shape[1] not in (1, n_classes)


def as_answers(y: Any) -> Any:
    """`y` in a form that aggregators take. Plain labels are the answers of a single annotator."""
    if y is None:
        raise ValueError(
            "CrowdClassifier requires y to be passed, but the target y is None. Give the answers."
        )
    if is_distributed(y):
        raise ValueError("CrowdClassifier works in memory. Pass the answers as Annotations.")
    if are_answers(y) or isinstance(y, str | dict) or hasattr(y, "__fspath__"):
        return y
    if not hasattr(y, "shape"):
        y = np.asarray(y)
    if tuple(y.shape[1:]) not in ((), (1,)):
        return y
    labels = column_or_1d(y, warn=True)
    if any(map(is_blank, pd.unique(labels))):
        raise ValueError("y holds NaN or a blank label. Leave the item out, or pass Annotations.")
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    return Labelled.from_array(codes[:, None], classes)


def feature_rows(ids: Array | None, n_rows: int, item_ids: Array, y: Any) -> Array | None:
    """The row of features for each item of the answers `y`, or None if they are in order."""
    if ids is None or not carries_ids(y) or isinstance(y, Labelled):
        if n_rows != len(item_ids):
            raise ValueError(
                f"There are {n_rows:,} rows of features for {len(item_ids):,} items with answers. "
                "Give one row per item in the order of answers.item_ids, or a frame indexed by id."
            )
        return None
    in_items = find(ids, item_ids)
    if np.array_equal(in_items, find(item_ids, item_ids)):
        return None
    counts = np.bincount(in_items[in_items >= 0], minlength=len(item_ids))
    faults = {
        "Features without answers": ids[in_items < 0],
        "Answers without features": objects(item_ids)[counts == 0],
        "Features given twice": objects(item_ids)[counts > 1],
    }
    if found := [f"{k} ({len(v):,}): {shown(v, 5)}." for k, v in faults.items() if len(v)]:
        raise ValueError(
            f"The features and the answers are not of the same items. {' '.join(found)} Index the "
            "frame by item id and take features.loc[answers.item_ids], which splitters need too, "
            "or pass an array whose rows are in that order."
        )
    return np.argsort(in_items)
