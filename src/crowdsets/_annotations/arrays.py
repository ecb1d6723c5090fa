"""Answers to and from SciPy and NumPy arrays."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from crowdsets._annotations.assemble import as_rows, set_matrix
from crowdsets._annotations.build import NamedAnswers
from crowdsets._annotations.ids import as_ids, distinct_ids, shown
from crowdsets._annotations.options import MAX_INFERRED_CLASSES, declared_classes, listed
from crowdsets._engine.answers import Answers, Array, owners, pointers

_SPARSE = "Each annotator has one column per class and then one that says 'answered'."


def _class_list(classes: Any) -> Array:
    """Declared classes, or 0 to n - 1 for a number n."""
    return declared_classes(range(classes) if isinstance(classes, int | np.integer) else classes)


def _named(answers: Answers, item_ids: Any, annotator_ids: Any, classes: Any) -> NamedAnswers:
    items = np.arange(answers.n_items) if item_ids is None else as_ids(item_ids)
    people = range(answers.n_annotators) if annotator_ids is None else annotator_ids
    labels = np.arange(answers.n_classes) if classes is None else classes
    ids = items, distinct_ids(people, "annotator_ids"), labels
    return NamedAnswers(answers, *ids, declared=classes is not None, numbered=item_ids is None)


def to_sparse(answers: Answers) -> sparse.csr_array:
    extras = {"offers": answers.offers, "confidence": answers.confidence}
    if held := [name for name, values in extras.items() if values is not None]:
        raise ValueError(
            f"The sparse layout has no place for the {' and '.join(held)} of these answers. Use "
            "to_long() or to_column(), which keep them, or give them up first with "
            f"{'.'.join(f'drop_{name}()' for name in held)}."
        )
    width = answers.n_classes + 1
    n_entries = len(answers.tick) + answers.n_answers
    shape = answers.n_items, answers.n_annotators * width
    dtype = np.int32 if max(n_entries, *shape) < 2**31 else np.int64
    offsets = answers.tick_ptr + np.arange(answers.n_answers + 1)
    columns = np.insert(answers.tick.astype(dtype), answers.tick_ptr[1:], answers.n_classes)
    columns += np.repeat(answers.annotator.astype(dtype) * width, np.diff(offsets))
    indptr = offsets[answers.item_ptr].astype(dtype)
    return sparse.csr_array((np.ones(n_entries), columns, indptr), shape=shape)


def from_sparse(matrix: Any, classes: Any, item_ids: Any, annotator_ids: Any) -> NamedAnswers:
    if not sparse.issparse(matrix) or matrix.ndim != 2:
        raise ValueError(
            f"Expected a 2-D SciPy sparse matrix, not {type(matrix).__name__}. "
            "For a NumPy array use Annotations.from_array."
        )
    if classes is None:
        raise ValueError(f"A sparse matrix needs classes=, to tell its columns apart. {_SPARSE}")
    width = len(classes := _class_list(classes)) + 1
    n_annotators, surplus = divmod(matrix.shape[1], width)
    if surplus:
        raise ValueError(f"{matrix.shape[1]} columns are no multiple of {width}. {_SPARSE}")
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if len(wrong := matrix.data[matrix.data != 1]):
        raise ValueError(f"The sparse matrix holds {shown(wrong, 1)}; only 0 and 1 are allowed.")
    annotator, tick = np.divmod(matrix.indices, width)
    item, closes = owners(matrix.indptr), tick == width - 1
    continues = (np.diff(item, append=-1) == 0) & (np.diff(annotator, append=-1) == 0)
    for at in np.flatnonzero(~closes & ~continues):
        raise ValueError(
            f"In row {item[at]} of the sparse matrix, annotator {annotator[at]} has ticks but is "
            f"not marked as having answered. {_SPARSE}"
        )
    ends = np.flatnonzero(closes)
    people = pointers(closes)[matrix.indptr], annotator[ends].astype(np.int32)
    ticks = np.append(0, ends - np.arange(len(ends))), tick[~closes].astype(np.int32)
    answers = Answers(*people, *ticks, n_annotators, len(classes))
    return _named(answers, item_ids, annotator_ids, classes)


def from_array(array: Any, classes: Any, item_ids: Any, annotator_ids: Any) -> NamedAnswers:
    try:
        array = np.ma.asarray(array)
        if array.dtype.kind not in "biuf" or np.ma.is_masked(array):
            array = array.astype(float, casting="safe" if array.dtype.kind == "c" else "unsafe")
            array = array.filled(np.nan)
        if (array := np.asarray(array)).ndim not in (2, 3):
            raise ValueError(f"Got shape {array.shape}")
    except (TypeError, ValueError) as error:
        raise ValueError(
            "Expected numbers: items x annotators of class codes, or items x annotators x classes "
            f"of 0 and 1. For labels use Annotations.from_wide. ({error})"
        ) from None
    classes = None if classes is None else _class_list(classes)
    seen = ~np.isnan(np.atleast_3d(array)).all(axis=2)
    cells, offers = array[seen], None
    limit = 2 if array.ndim == 3 else MAX_INFERRED_CLASSES if classes is None else len(classes)
    if len(wrong := cells[~np.isin(cells, range(limit)) & ~np.isnan(cells)]):
        raise ValueError(
            f"The array holds {shown(np.unique(wrong), 3)}, but takes whole numbers from 0 to "
            f"{limit - 1}, and NaN for what was not shown. For labels use Annotations.from_wide."
        )
    if array.ndim == 2:
        width = int(cells.max()) + 1 if classes is None and len(cells) else len(listed(classes))
        ticks = set_matrix(np.arange(len(cells) + 1), cells, width)
    elif classes is not None and len(classes) != cells.shape[1]:
        raise ValueError(f"The array's last axis has {cells.shape[1]} classes, not {len(classes)}.")
    else:
        ticks, asked = sparse.csr_array(cells == 1), ~np.isnan(cells)
        offers = None if asked.all() else sparse.csr_array(asked)
    rows = as_rows(ticks, offers, np.zeros(len(cells), dtype=bool))
    item_ptr, people = pointers(seen.sum(axis=1)), np.nonzero(seen)[1].astype(np.int32)
    answers = replace(rows, item_ptr=item_ptr, annotator=people, n_annotators=seen.shape[1])
    return _named(answers, item_ids, annotator_ids, classes)
