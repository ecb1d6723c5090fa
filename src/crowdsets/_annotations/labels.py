"""From a column of label cells to the classes and a matrix of ticks."""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from pandas.api.types import infer_dtype
from scipy import sparse

from crowdsets._annotations.cells import Splitter, not_labels, separator_hint
from crowdsets._annotations.ids import (
    Coded,
    blanks,
    factorize,
    is_blank,
    objects,
    positions,
    shown,
    spelling,
)
from crowdsets._annotations.options import MAX_INFERRED_CLASSES, MAX_LABEL_LENGTH, Options
from crowdsets._engine.answers import Array, pointers

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_BOX_STATES = ({"0", "1"}, {"false", "true"})


class Ticks(NamedTuple):
    """What each row ticked: row `r` has the set `sets[cell[r]]`."""

    sets: sparse.csr_array  # cells x classes
    cell: Array
    classes: Array


def one_spelling(column: Coded, what: str, rule: str) -> tuple[Coded, int]:
    """Settle distinct values that differ only in case, spaces or type; count the rows changed."""
    values = column.values
    if rule == "keep" or _one_spelling_each(column):
        return column, 0
    group, _ = factorize(objects(map(spelling, values)))
    first = np.unique(group, return_index=True)[1][group]
    changed = first != np.arange(len(values))
    for other in np.flatnonzero(changed) if rule == "error" else ():
        if _composed(values[other]) == _composed(values[first[other]]):
            continue
        declare = "list the right spellings in classes=, " if what == "label" else ""
        raise ValueError(
            f"The {what}s {shown([values[first[other]]])} and {shown([values[other]])} differ only "
            f"in letter case, spaces or type. Mend the data, {declare}or pass spellings='merge' "
            "if they are the same and spellings='keep' if they are not."
        )
    return Coded(first[column.codes], values).used(), int(changed[column.codes].sum())


def _composed(value: Any) -> str:
    """Text that is the same however its accents are stored."""
    return unicodedata.normalize("NFC", repr(value))


def _one_spelling_each(column: Coded) -> bool:
    """A quick test that spares most columns of ids the full comparison."""
    values, text = column.values, column.words
    if text is None:
        return infer_dtype(values, skipna=False) in ("integer", "floating", "boolean")
    if "." in text and ".0" in text:  # one character is found far sooner than two
        return False
    if text == text.lower() or text == text.upper():
        return True
    return len(set(map(str.lower, values.tolist()))) == len(values)


def match_classes(labels: Array, classes: Array) -> Array:
    """The position of each label among declared classes, allowing for its spelling."""
    found = positions(labels, classes)
    if (found >= 0).all():
        return found
    known = defaultdict(list)
    for code, name in enumerate(classes.tolist()):
        known[spelling(name)].append(code)
    for at in np.flatnonzero(found < 0):
        codes = known.get(spelling(labels[at]), [])
        if len(codes) > 1:
            raise ValueError(
                f"The label {shown([labels[at]])} could be any of the classes "
                f"{shown(classes[codes])}. Spell it as one of them."
            )
        found[at] = codes[0] if codes else -1
    if (found < 0).any():
        outside = labels[found < 0]
        raise ValueError(
            f"Ticked but not among the declared classes ({shown(classes)}): {shown(outside)}. "
            f"Add to classes= or mend the data.{separator_hint(outside[0], known)}"
        )
    return found


def tick_matrix(offsets: Array, codes: Array, n_classes: int) -> sparse.csr_array:
    """Rows x classes from runs of class codes in any order. Negative codes are no ticks."""
    if not (real := codes >= 0).all():
        codes, offsets = codes[real], pointers(real)[offsets]
    index = np.int32 if max(len(codes), n_classes) < 2**31 else np.int64
    ticks = sparse.csr_array(
        (np.ones(len(codes), dtype=bool), codes.astype(index), offsets.astype(index)),
        shape=(len(offsets) - 1, n_classes),
    )
    ticks.sum_duplicates()
    return ticks


def flatten(cells: Array, split: Splitter, options: Options) -> tuple[Array, Coded]:
    """The labels of all cells end to end, and the offsets of the cells."""
    tuples = {c for c in options.classes if isinstance(c, tuple)} if split.declared else ()

    def labels_of(cell: Any) -> Any:
        if isinstance(cell, str):
            return split(cell)
        if isinstance(cell, _COLLECTIONS) and not (isinstance(cell, tuple) and cell in tuples):
            return cell
        return () if is_blank(cell) else (cell,)

    lists = [cell if type(cell) is list else labels_of(cell) for cell in cells]
    offsets = pointers(np.fromiter(map(len, lists), np.int64, len(lists)))
    found = Coded(*factorize(objects(chain.from_iterable(lists))))
    _check_not_boxes(offsets, found)
    return offsets, found


def _check_not_free_text(labels: Array, counts: Array) -> None:
    if len(labels) > MAX_INFERRED_CLASSES:
        raise not_labels(f"over {MAX_INFERRED_CLASSES:,} differ, such as {shown(labels, 3)}")
    texts = [label for label in labels if isinstance(label, str)]
    if len(longest := max(texts, key=len, default="")) > MAX_LABEL_LENGTH:
        raise not_labels(f"{shown([longest])} is over {MAX_LABEL_LENGTH:,} characters long")
    once = (counts == 1).sum()
    words = sum(len(text.split()) for text in texts)
    if (once >= 20 and once > 0.8 * counts.sum() and words >= 4 * len(labels)) or (
        once >= 2000 and once > 0.8 * counts.sum()
    ):
        raise not_labels(f"{once:,} occur only once, such as {shown(labels[counts == 1], 3)}")


def _check_not_boxes(offsets: Array, found: Coded) -> None:
    """Refuse cells such as [0, 1, 0], which hold a tick box for each class and no labels."""
    if len(found.values) != 2 or set(map(spelling, found.values)) not in _BOX_STATES:
        return
    sizes = np.diff(offsets)
    if (size := sizes.max()) > 1 and (sizes[sizes > 0] == size).all():
        cells = found.codes.reshape(-1, size)
        if size > 2 or (cells != cells[0]).any():
            raise ValueError(
                f"Cells such as [{shown(found.values[cells[0]])}] look like a tick box for each "
                "class, but a cell must name the labels that were ticked. Give each class its own "
                "column and use Annotations.from_indicators."
            )


def read_ticks(cells: Coded, options: Options, offered: list[Any], merged: Counter[str]) -> Ticks:
    """Split the cells and settle the classes, counting what is merged in `merged`.

    `offered` lists options that the source names, ticked or not.
    """
    split = Splitter(options)
    offsets, found = flatten(cells.values, split, options)
    rows = np.bincount(cells.codes, minlength=len(cells.values))
    counts = np.bincount(found.codes, np.repeat(rows, np.diff(offsets)), len(found.values))
    labels = np.concatenate([found.values, objects([] if split.declared else offered)])
    labels = objects(
        v.strip() if isinstance(v, str) and v not in split.exact else v for v in labels
    )
    counts = np.pad(counts, (0, len(labels) - len(counts)))
    nothing = set(map(spelling, options.none))
    is_none = np.array([bool(nothing) and spelling(v) in nothing for v in labels], dtype=bool)
    real = ~is_none & ~blanks(labels)

    code = np.full(len(labels), -1)
    if split.declared:
        classes = options.classes
        code[real] = match_classes(labels[real], classes)
    else:
        _check_not_free_text(labels[real], counts[real])
        split.check()
        named, _ = one_spelling(Coded(*factorize(labels[real])), "label", options.spellings)
        named = named.sorted()
        code[real], classes = named.codes, named.values
    respelled = [str(a) != str(b) for a, b in zip(labels[real], classes[code[real]], strict=True)]
    merged["ticks spelled another way"] += int(counts[real][np.array(respelled, bool)].sum())

    # pandas makes floats of the whole numbers in just those columns that have a blank.
    if not split.declared and infer_dtype(classes) == "mixed-integer-float":
        whole = all(float(label).is_integer() for label in classes)
        classes = objects(map(int if whole else float, classes))

    ticks = tick_matrix(offsets, code[found.codes], len(classes))
    if is_none.any():
        has_none = np.diff(pointers(is_none[found.codes])[offsets]) > 0
        alone = np.diff(ticks.indptr) == 0
        name = shown(options.none)
        merged[f"answers of {name} read as empty"] += int(rows[has_none & alone].sum())
        merged[f"ticks of {name} ignored beside others"] += int(rows[has_none & ~alone].sum())
    return Ticks(ticks, cells.codes, classes)
