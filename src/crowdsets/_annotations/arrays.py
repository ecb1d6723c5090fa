"""Answers to and from SciPy and NumPy arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from crowdsets._annotations.build import NamedAnswers
from crowdsets._annotations.ids import as_ids, distinct_ids, shown
from crowdsets._annotations.options import MAX_INFERRED_CLASSES, declared_classes
from crowdsets._engine.answers import Answers, Array, Offers, owners, pointers


def _class_list(classes: Any) -> Array:
    """Declared classes, or 0 to n - 1 for a number n."""
    return declared_classes(range(classes) if isinstance(classes, int | np.integer) else classes)


def _named(answers: Answers, item_ids: Any, annotator_ids: Any, classes: Any) -> NamedAnswers:
    """`classes` are as the user gave them."""
    return NamedAnswers(
        answers,
        np.arange(answers.n_items) if item_ids is None else as_ids(item_ids),
        np.arange(answers.n_annotators)
        if annotator_ids is None
        else distinct_ids(annotator_ids, "annotator_ids"),
        np.arange(answers.n_classes) if classes is None else _class_list(classes),
        declared=classes is not None,
        numbered=item_ids is None,
    )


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
    layout = (
        "Each annotator has one column per class and then one that says 'answered', "
        "as in Annotations.to_sparse()."
    )
    if not sparse.issparse(matrix) or matrix.ndim != 2:
        raise ValueError(
            f"Expected a 2-D SciPy sparse matrix, not {type(matrix).__name__}. "
            "For a NumPy array use Annotations.from_array."
        )
    if classes is None:
        raise ValueError(f"A sparse matrix needs classes=, to tell its columns apart. {layout}")
    classes = _class_list(classes)
    width = len(classes) + 1
    if matrix.shape[1] % width:
        raise ValueError(
            f"The sparse matrix has {matrix.shape[1]} columns, which is no multiple of {width} "
            f"({len(classes)} classes + 1). {layout}"
        )
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if (matrix.data != 1).any():
        raise ValueError(
            f"The sparse matrix holds {shown(matrix.data[matrix.data != 1], 1)}; only 0 and 1 "
            f"are allowed. {layout}"
        )
    annotator, tick = np.divmod(matrix.indices, width)
    item, closes = owners(matrix.indptr), tick == width - 1
    continues = np.append((item[1:] == item[:-1]) & (annotator[1:] == annotator[:-1]), False)
    if (unclosed := ~closes & ~continues[: len(closes)]).any():
        raise ValueError(
            f"In row {item[unclosed][0]} of the sparse matrix, annotator {annotator[unclosed][0]} "
            f"has ticks but is not marked as having answered. {layout}"
        )
    ends = np.flatnonzero(closes)
    answers = Answers(
        pointers(closes)[matrix.indptr],
        annotator[ends].astype(np.int32),
        np.append(0, ends - np.arange(len(ends))),
        tick[~closes].astype(np.int32),
        matrix.shape[1] // width,
        len(classes),
    )
    return _named(answers, item_ids, annotator_ids, classes)


def from_array(array: Any, classes: Any, item_ids: Any, annotator_ids: Any) -> NamedAnswers:
    forms = (
        "Expected numbers: items x annotators of class codes, or items x annotators x classes of "
        "0 and 1, with NaN where the annotator did not see the item."
    )
    try:
        if isinstance(array, np.ma.MaskedArray):
            array = np.ma.filled(array.astype(float), np.nan)
        array = np.asarray(array)
        if array.dtype.kind not in "biufc":
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{forms} For labels use Annotations.from_wide. ({error})") from None
    if array.ndim not in (2, 3) or array.dtype.kind == "c":
        raise ValueError(f"{forms} Got shape {array.shape} and dtype {array.dtype}.")
    classes = None if classes is None else _class_list(classes)
    seen = ~np.isnan(array)
    item, annotator = np.nonzero(seen if array.ndim == 2 else seen.any(axis=2))
    read = _class_codes if array.ndim == 2 else _tick_boxes
    ticks = read(array[item, annotator], None if classes is None else len(classes))
    offers = None
    if array.ndim == 3 and not (asked := seen[item, annotator]).all():
        boxes = np.nonzero(asked)[1].astype(np.int32)
        offers = Offers(pointers(asked.sum(axis=1)), boxes, np.zeros(len(asked), dtype=bool))
    answers = Answers.from_codes(item, annotator, ticks, array.shape[:2], offers)
    return _named(answers, item_ids, annotator_ids, classes)


def _class_codes(codes: Array, n_classes: int | None) -> sparse.csr_array:
    limit = MAX_INFERRED_CLASSES if n_classes is None else n_classes
    codes = codes.astype(float)
    wrong = (codes < 0) | (codes >= limit) | (codes != np.floor(codes))
    if wrong.any():
        raise ValueError(
            f"The array holds {shown(np.unique(codes[wrong]), 3)}, but class codes are whole "
            f"numbers from 0 to {limit - 1}: positions in classes. Use NaN for an unseen item, "
            "and Annotations.from_wide for a table of labels."
        )
    shape = len(codes), int(codes.max(initial=-1)) + 1 if n_classes is None else n_classes
    entries = np.ones(len(codes), dtype=bool), codes.astype(np.int32), np.arange(len(codes) + 1)
    return sparse.csr_array(entries, shape=shape)


def _tick_boxes(boxes: Array, n_classes: int | None) -> sparse.csr_array:
    if n_classes not in (None, boxes.shape[1]):
        raise ValueError(
            f"The array's last axis has {boxes.shape[1]} classes but classes= lists {n_classes}."
        )
    wrong = (boxes != 0) & (boxes != 1) & ~np.isnan(boxes)
    if wrong.any():
        raise ValueError(
            f"An answer in the array holds {shown(np.unique(boxes[wrong]), 3)}. Use 1 for a "
            "tick, 0 for a box that was left empty, and NaN for one that was not shown."
        )
    return sparse.csr_array(boxes == 1)
