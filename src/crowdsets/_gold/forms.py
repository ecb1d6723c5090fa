"""Known truth, as people give it, matched to items and classes."""

import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import (
    as_ids,
    factorize,
    is_blank,
    objects,
    shown,
    sort_order,
    spelling,
)
from crowdsets._annotations.options import MAX_INFERRED_CLASSES
from crowdsets._annotations.table import InputTable
from crowdsets._engine.answers import Array
from crowdsets._engine.gold import Gold
from crowdsets._gold.matching import ITEM, as_tuple, find, split_ids
from crowdsets.io._gold import DRAWN, RANDOM, gold_in, marked_rows

CHECKED = "checked"
_SETS = (list, set, frozenset, np.ndarray)


def as_gold(
    y: Any, item_ids: Array, classes: Array, multilabel: bool, *, named: bool = True
) -> Gold | None:
    """The gold in `y`, or None if it holds none.

    `y` maps item ids to truth (a dict, or a frame by its index or its "item" column) or has an
    entry per item. None and NaN are gaps, also within a 0/1 row, and so is -1 unless it is a class.
    Unless `named`, the items are only numbered, so an entry per item is taken in order whatever its
    index says. A frame with a column "drawn" is a review sheet.
    """
    if y is None or isinstance(y, Gold):
        return y
    if (sheet := as_sheet(y, classes)) is not None:
        if not (gold := as_gold(sheet["labels"].to_dict(), item_ids, classes, multilabel)):
            return None
        random = sheet.index[sheet[DRAWN] == RANDOM]
        drawn = np.isin(gold.rows, find(random, item_ids))
        return replace(gold, drawn=drawn, n_blank=int(len(random) - drawn.sum()))
    values, ids, maybe_positions = _entries(y, classes)
    if ids is not None and not (maybe_positions and len(values) == len(item_ids)):
        rows = _rows_by_id(ids, item_ids)
    elif len(values) != len(item_ids):
        raise ValueError(
            f"y has {len(values):,} entries for {len(item_ids):,} items. Give one per item, with "
            "None where the truth is unknown, or a dict from item id to truth."
        )
    elif named and ids is not None:
        rows = _rows_by_index(y.index, item_ids)
    else:
        rows = np.arange(len(item_ids))
    if values.ndim == 2:
        given, labels, known = _from_matrix(values, classes)
    else:
        given, labels = _from_cells(values, classes, multilabel)
        known = np.ones_like(labels)
    if not given.any():
        return None
    rows = rows[given]
    if not multilabel:
        labels, known = _one_class(labels, known, item_ids[rows])
    order = np.argsort(rows)
    return Gold(rows[order], labels[order], None if known.all() else known[order], not multilabel)


def as_sheet(y: Any, classes: Array) -> pd.DataFrame | None:
    """A frame with a column "drawn", as `read_gold` gives it; None for other gold."""
    if not hasattr(y, "columns") or not (table := InputTable.of(y)).matches(DRAWN):
        return None
    if not table.lookup("labels") and find([DRAWN], classes)[0] >= 0:
        return None
    table.source = "the sheet"
    return gold_in([(table, "")], ITEM, "labels", CHECKED, {})


def _one_class(labels: Array, known: Array, ids: Array) -> tuple[Array, Array]:
    """With all that follows from one class being true: a 1, or a single gap, settles a row."""
    possible = np.where(labels.any(axis=1, keepdims=True), labels, ~known)
    n_possible = possible.sum(axis=1, keepdims=True)
    if (wrong := (labels.sum(axis=1) > 1) | (n_possible[:, 0] == 0)).any():
        raise ValueError(
            f"y does not give exactly one class for {shown(ids[wrong])}. "
            "Use None where the truth is unknown, or BMMB if several labels can be true."
        )
    return possible & (n_possible == 1), known | (n_possible == 1)


def with_gold_classes(answers: Annotations, y: Any, multilabel: bool, coded: bool) -> Annotations:
    """Answers whose classes are merely those that were ticked, with any that only the gold holds.

    A fold of a cross-validation may have no tick of a rare class. `coded` classes are 0, 1, ...
    """
    classes = answers.classes
    if y is None or (values := _entries(y, classes)[0]).ndim != 1:
        return answers
    labels = _read_cells(values, classes, multilabel)[2]
    new = labels[find(labels, classes) < 0]
    if coded:
        top = pd.to_numeric(pd.Series(new), errors="coerce").max()
        extends = len(classes) <= top < MAX_INFERRED_CLASSES
        return answers.with_classes(range(int(top) + 1)) if extends else answers
    if not 0 < len(new) < len(labels) / 2:  # so many strangers are no gold, and an error follows
        return answers
    new = factorize(new)[1]
    warnings.warn(
        f"y holds {shown(new)}, which nobody ticked. Each is taken as a further class. Correct "
        "any that is a slip, and declare classes= so that every fold has the same ones.",
        stacklevel=2,
    )
    united = as_ids(np.concatenate([objects(classes), new]))
    return answers.with_classes(united[sort_order(united)])


def _entries(y: Any, classes: Array) -> tuple[Array, Array | None, bool]:
    """The truth, its ids if it has any, and whether those are an index and so may be no ids."""
    if (sheet := as_sheet(y, classes)) is not None:
        return objects(sheet["labels"]), objects(sheet.index), False
    if isinstance(y, Annotations):
        if len(y.annotator_ids) > 1:
            raise ValueError(
                f"y holds the answers of {len(y.annotator_ids):,} annotators, but it is for gold. "
                "Select the one whose answers are the truth, or pass the answers as X."
            )
        table = y.to_long()
        y = dict(zip(table["item"], map(frozenset, table["labels"]), strict=True))
    if isinstance(y, Mapping):
        return _as_array(list(y.values()), classes), objects(y), False
    has_column = ITEM in getattr(y, "columns", ()) and find([ITEM], classes)[0] < 0
    marked = _marked_cells(y, classes) if hasattr(y, "columns") else None
    y, ids = split_ids(y, ITEM if has_column else None)
    if marked is not None:
        cells, rows = marked
        if has_column or getattr(getattr(y, "index", None), "name", None) == ITEM:
            return cells[rows], ids[rows], False  # type: ignore[index]
        return np.where(rows, cells, None), ids, True  # type: ignore[call-overload]
    return _as_array(y, classes), ids, not has_column


def _marked_cells(frame: Any, classes: Array) -> tuple[Array, Array] | None:
    """The labels of a frame with a column "checked", and the rows that it marks.

    In a marked row a blank is "no label", as in `read_gold`.
    """
    table = InputTable.of(frame)
    named = table.lookup("labels")
    if not table.matches(CHECKED) or (not named and find([CHECKED], classes)[0] >= 0):
        return None
    if len(named) != 1:
        raise ValueError(f"y has a column {CHECKED!r}, so it needs one column 'labels' as well.")
    cells = objects(frame[table.names[named[0]]].to_list())
    rows = marked_rows(table, table.locate(CHECKED, CHECKED))
    unnamed = np.flatnonzero(rows)[~_are_sets(cells[rows])]
    unnamed = unnamed[find(cells[unnamed], classes) < 0]
    cells[unnamed] = objects(() if is_blank(cell) else as_tuple(cell) for cell in cells[unnamed])
    return cells, rows


def _as_array(y: Any, classes: Array) -> Array:
    """A cell per item, or a matrix with a column per class."""
    sequence = isinstance(y, Iterable) or hasattr(y, "__array__")
    if isinstance(y, str | set | frozenset | np.generic) or not sequence:
        raise ValueError(f"y must hold one entry per item or map item ids to truth, not {y!r}.")
    if sparse.issparse(y):
        return y.toarray()
    if hasattr(y, "columns"):
        return _from_frame(y, classes)
    if isinstance(y, np.ma.MaskedArray):
        y = np.where(np.ma.getmaskarray(y), None, y.data)  # type: ignore[call-overload]
    if hasattr(y, "to_list"):
        y = y.to_list()
    values = np.asarray(y) if hasattr(y, "__array__") else objects(y)
    if values.ndim not in (1, 2):
        raise ValueError(f"y has shape {values.shape}. Give one entry, or one 0/1 row, per item.")
    if values.shape[1:] == (1,) and len(classes) != 1:
        values = values[:, 0]
    return _stacked(values, classes) if values.ndim == 1 and values.dtype == object else values


def _from_frame(y: Any, classes: Array) -> Array:
    """A 0/1 column per class, by name where the columns are named so, or one column of cells."""
    names = list(y.columns)
    columns = find(classes, names)
    if (columns >= 0).all():
        return np.asarray(y)[:, columns]
    if len(names) == 1:
        return _as_array(y[names[0]], classes)
    if (columns >= 0).any() and names != list(range(len(classes))):
        raise ValueError(
            f"y has the columns {shown(names)}, and none for {shown(classes[columns < 0])}. "
            "Give a 0/1 column for each class."
        )
    return np.asarray(y)


def _stacked(cells: Array, classes: Array) -> Array:
    """The cells as a matrix if each is a gap or a row of 0 and 1, and otherwise unchanged."""
    given = ~pd.isna(cells)
    rows = cells[given]
    if not len(rows) or not all(
        isinstance(row, list | tuple | np.ndarray)
        and len(row) == len(classes)
        and all(is_blank(cell) or (np.isscalar(cell) and cell in (0, 1, -1)) for cell in row)
        for row in rows
    ):
        return cells
    matrix = np.full((len(cells), len(classes)), None)
    matrix[given] = [list(row) for row in rows]
    return matrix


def _rows_by_id(ids: Array, item_ids: Array) -> Array:
    rows = find(ids, item_ids)
    if (rows < 0).any():
        raise ValueError(
            f"y holds gold for {np.count_nonzero(rows < 0):,} items that X does not have: "
            f"{shown(ids[rows < 0])}. The ids of X look like {shown(item_ids, 3)}. "
            "Correct the ids or leave these items out of y. If y has no ids but follows the "
            "order of X, pass it as a list with an entry for every item."
        )
    if (repeated := np.bincount(rows, minlength=1) > 1).any():
        raise ValueError(f"y lists {shown(item_ids[np.flatnonzero(repeated)])} twice. Keep one.")
    return rows


def _rows_by_index(index: pd.Index, item_ids: Array) -> Array:
    """The item of each entry of a full-length index.

    Whole numbers without a name are row numbers, unless they are exactly the ids.
    """
    ids, in_order = objects(index), np.arange(len(index))
    if np.array_equal(rows := find(ids, item_ids), find(item_ids, item_ids)):
        return in_order
    if index.name is None and pd.api.types.is_integer_dtype(index):
        if not np.array_equal(np.sort(rows), in_order):
            return in_order
        if np.array_equal(index, in_order):
            raise ValueError(
                "The index of y could be item ids or row numbers, and the two disagree. "
                "Pass y.to_dict() to match by id, or y.to_numpy() to match by position."
            )
    return _rows_by_id(ids, item_ids)


def _from_matrix(values: Array, classes: Array) -> tuple[Array, Array, Array]:
    """Which rows hold gold and, for those, the true cells and the checked ones."""
    if values.shape[1] != len(classes):
        raise ValueError(
            f"y has {values.shape[1]} columns for {len(classes)} classes. Give a 0/1 column per "
            f"class, in the order {shown(classes)}, or a column '{ITEM}' of ids and one of labels."
        )
    gaps = pd.isna(values)
    values = np.where(gaps, -1, values.astype(np.int8) if values.dtype == bool else values)
    gaps |= values == -1
    if (wrong := ~(gaps | (values == 0) | (values == 1)).all(axis=1)).any():
        raise ValueError(
            f"Rows {shown(np.flatnonzero(wrong))} of y hold other values than 0 and 1. Gold is "
            "known truth, not a probability: use NaN for a label that was not checked."
        )
    given = ~gaps.all(axis=1)
    return given, values[given] == 1, ~gaps[given]


def _are_sets(cells: Array) -> Array:
    return np.fromiter((isinstance(cell, _SETS) for cell in cells), bool, len(cells))


def _read_cells(values: Array, classes: Array, multilabel: bool) -> tuple[Array, Array, Array]:
    """Which cells hold gold, and for each label in them its cell and its value."""
    values = objects(values)
    known = ~pd.isna(values)
    nested = _are_sets(values)
    single = known & ~nested
    single[single] = find(values[single], classes) >= 0
    rows, labels = np.flatnonzero(single).tolist(), values[single].tolist()
    names = set(map(spelling, objects(classes)))
    # One true class may hold the sign at which `read_gold` has split it.
    texts = (name for name in classes if isinstance(name, str) and "|" in name and not multilabel)
    piped = {frozenset(map(str.strip, name.split("|"))): [name] for name in texts}
    for row in np.flatnonzero(known & ~single).tolist():
        cell = values[row]
        if isinstance(cell, str) and multilabel:
            cell = [label.strip() for label in cell.split("|") if label.strip()]
        elif not nested[row] and (is_blank(cell) or (isinstance(cell, Real) and cell == -1)):
            known[row] = False
            continue
        cell = list(cell) if isinstance(cell, (*_SETS, tuple)) else [cell]
        cell = piped.get(frozenset(map(str, cell)), cell) if piped else cell
        cell = [part for label in cell for part in _as_typed(label, names)]
        rows += [row] * len(cell)
        labels += cell
    return known, np.array(rows, dtype=int), objects(labels)


def _as_typed(label: Any, names: set[Any]) -> list[Any]:
    """The label, or its parts if it is no class but classes joined by commas or semicolons."""
    parts = re.split("[,;\n]", label) if isinstance(label, str) else [label]
    joined = parts[1:] and spelling(label) not in names and names.issuperset(map(spelling, parts))
    return parts if joined else [label]


def _from_cells(values: Array, classes: Array, multilabel: bool) -> tuple[Array, Array]:
    known, rows, labels = _read_cells(values, classes, multilabel)
    found = find(labels, classes)
    if (found < 0).any():
        raise ValueError(
            f"y holds {shown(factorize(labels[found < 0])[1])}, which the classes "
            f"({shown(classes)}) do not. Correct the values or declare classes=. A Pipeline hands "
            "its y to the aggregator as gold: for another target, fit the aggregator first and "
            "wrap it in sklearn.frozen.FrozenEstimator. cross_val_predict turns y into 0, 1, ... "
            "when asked for probabilities: leave y out there."
        )
    matrix = np.zeros((known.sum(), len(classes)), dtype=bool)
    matrix[np.cumsum(known)[rows] - 1, found] = True
    return known, matrix
