"""Known truth, as people give it, matched to items and classes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crowdsets._annotations import Annotations, positions
from crowdsets._annotations.ids import is_blank, objects, shown
from crowdsets._annotations.options import MAX_INFERRED_CLASSES
from crowdsets._core.answers import Array
from crowdsets._core.blocks import Gold


def as_gold(y: Any, item_ids: Array, classes: Array, multilabel: bool) -> Gold | None:
    """The gold in `y`, or None if it holds none.

    `y` maps item ids to truth (a dict, or a pandas object by its index) or has an entry per item.
    None and NaN are gaps, and so is -1 unless it is a class.
    """
    if y is None:
        return None
    if isinstance(y, Mapping):
        rows, values = _rows_by_id(list(y), item_ids), objects(list(y.values()))
    else:
        values = _as_array(y, classes)
        rows = _rows_of(y, len(values), item_ids)
    if values.ndim == 2:
        known, labels = _from_matrix(values, classes)
    else:
        known, labels = _from_cells(values, classes, multilabel)
    if not multilabel and (wrong := labels.sum(axis=1) != 1).any():
        raise ValueError(
            f"y does not give exactly one class for {shown(item_ids[rows[known][wrong]])}. "
            "Use None where the truth is unknown, or BMMB if several labels can be true."
        )
    order = np.argsort(rows[known])
    return Gold(rows[known][order], labels[order]) if known.any() else None


def with_gold_codes(answers: Annotations, y: Any) -> Annotations:
    """Answers from an array of class codes, with any higher codes that only the gold holds."""
    if not isinstance(y, np.ndarray) or y.ndim != 1:
        return answers
    top = pd.to_numeric(pd.Series(y), errors="coerce").max()
    if len(answers.classes) <= top < MAX_INFERRED_CLASSES:
        return answers.with_classes(range(int(top) + 1))
    return answers


def _as_array(y: Any, classes: Array) -> Array:
    """A cell per item, or a matrix with a column per class."""
    if isinstance(y, str) or not (isinstance(y, Iterable) or hasattr(y, "__array__")):
        raise ValueError(f"y must hold one entry per item or map item ids to truth, not {y!r}.")
    if sparse.issparse(y):
        return y.toarray()
    if isinstance(y, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(y), None, y.data)  # type: ignore[call-overload]
    if hasattr(y, "columns") and (columns := positions(classes, list(y.columns))).min() >= 0:
        return np.asarray(y)[:, columns]
    if hasattr(y, "to_list"):
        return objects(y.to_list())
    if isinstance(y, list | tuple) and not _is_indicator_rows(y, classes):
        return objects(y)
    values = np.asarray(y)
    return values[:, 0] if values.shape[1:] == (1,) and len(classes) != 1 else values


def _is_indicator_rows(y: list | tuple, classes: Array) -> bool:
    """Whether nested lists are a 0/1 matrix. Lists of the classes 0 and 1 would look the same."""
    if not all(isinstance(row, list | np.ndarray) and len(row) == len(classes) for row in y):
        return False
    return all(
        is_blank(cell) or (np.isscalar(cell) and cell in (0, 1)) for row in y for cell in row
    )


def _rows_by_id(ids: Any, item_ids: Array) -> Array:
    rows = positions(ids, item_ids)
    if (rows < 0).any():
        raise ValueError(
            f"y holds gold for {np.count_nonzero(rows < 0):,} items that X does not have: "
            f"{shown(objects(ids)[rows < 0])}. The ids of X look like {shown(item_ids, 3)}. "
            "Correct the ids or their type, or leave these items out of y."
        )
    if (repeated := np.bincount(rows, minlength=1) > 1).any():
        raise ValueError(f"y lists {shown(item_ids[np.flatnonzero(repeated)])} twice. Keep one.")
    return rows


def _rows_of(y: Any, length: int, item_ids: Array) -> Array:
    """The item of each entry of `y`. A pandas index holds ids unless it holds row numbers."""
    in_order = np.arange(len(item_ids))
    if isinstance(y, pd.Series | pd.DataFrame):
        if length != len(item_ids) or not pd.api.types.is_integer_dtype(y.index):
            return _rows_by_id(y.index.to_list(), item_ids)
        rows = positions(y.index.to_list(), item_ids)
        if np.array_equal(np.sort(rows), in_order) and not np.array_equal(rows, in_order):
            if y.index.name is None and np.array_equal(y.index, in_order):
                raise ValueError(
                    "The index of y could be item ids or row numbers, and the two disagree. "
                    "Pass y.to_dict() to match by id, or y.to_numpy() to match by position."
                )
            return rows
    if length != len(item_ids):
        raise ValueError(
            f"y has {length:,} entries for {len(item_ids):,} items. Give one per item, with None "
            "where the truth is unknown, or a dict from item id to truth."
        )
    return in_order


def _from_matrix(values: Array, classes: Array) -> tuple[Array, Array]:
    if values.shape[1] != len(classes):
        raise ValueError(
            f"y has {values.shape[1]} columns for {len(classes)} classes. Give a 0/1 column per "
            f"class, in the order {shown(classes)}."
        )
    gaps = pd.isna(values)
    values = np.where(gaps, -1, values)
    gaps |= values == -1
    known = ~gaps.all(axis=1)
    if (wrong := known & ~((values == 0) | (values == 1)).all(axis=1)).any():
        raise ValueError(
            f"Rows {shown(np.flatnonzero(wrong))} of y are neither all 0 and 1 nor all NaN. "
            "An item's gold is its whole set of labels: make the row NaN if any is unknown."
        )
    return known, values[known] == 1


def _from_cells(values: Array, classes: Array, multilabel: bool) -> tuple[Array, Array]:
    values = objects(values)
    nested = np.array([isinstance(v, list | set | frozenset | np.ndarray) for v in values], bool)
    codes = np.full(len(values), -1)
    codes[~nested] = positions(values[~nested], classes)
    known = np.ones(len(values), dtype=bool)
    rows, labels = [], []
    for row in np.flatnonzero(codes < 0):
        cell = values[row]
        if isinstance(cell, str) and multilabel:
            cell = [label.strip() for label in cell.split("|") if label.strip()]
        elif is_blank(cell) or (isinstance(cell, Real) and cell == -1):
            known[row] = False
            continue
        cell = list(cell) if nested[row] or isinstance(cell, list | tuple) else [cell]
        rows += [row] * len(cell)
        labels += cell
    found = positions(labels, classes)
    if (found < 0).any():
        raise ValueError(
            f"y holds {shown(dict.fromkeys(objects(labels)[found < 0]))}, which the classes "
            f"({shown(classes)}) do not. Correct the values or their type, or declare classes=."
        )
    matrix = codes[:, None] == np.arange(len(classes))
    matrix[np.array(rows, dtype=int), found] = True
    return known, matrix[known]
