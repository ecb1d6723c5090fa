"""From a column of label cells to the labels in each, and from those to the classes."""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from pandas.api.types import infer_dtype
from scipy import sparse

from crowdsets._annotations.assemble import set_matrix
from crowdsets._annotations.cells import Splitter, not_labels
from crowdsets._annotations.ids import (
    COLLECTIONS,
    ERROR_CELLS,
    Coded,
    blanks,
    factorize,
    is_blank,
    objects,
    positions,
    shown,
    spelling,
)
from crowdsets._annotations.options import MAX_INFERRED_CLASSES, MAX_LABEL_LENGTH, Options, Refusal
from crowdsets._annotations.records import Records
from crowdsets._annotations.separators import check_separator, separator_hint, telling_cells
from crowdsets._engine.answers import Array, pointers

_BOX_STATES = ({"0", "1"}, {"false", "true"})


class Tally(NamedTuple):
    """Distinct values in order of first appearance, and how often each occurs."""

    values: Array
    counts: Array

    @classmethod
    def join(cls, parts: Sequence[Tally]) -> Tally:
        codes, values = factorize(np.concatenate([part.values for part in parts]))
        counts = np.concatenate([part.counts for part in parts])
        return cls(values, np.bincount(codes, counts, len(values)))


class Coding(NamedTuple):
    """The final `values`, and the place among them of each value `found`."""

    found: Array
    codes: Array
    values: Array


@dataclass(frozen=True, eq=False)
class LabelSummary:
    """All that `settle_classes` needs to know of the cells. It does not grow with the rows."""

    found: Tally  # the labels as they are spelled in the cells
    nones: list[Any]  # those of the user's options for "none of these" that occur
    sep: str | None
    examples: list[list[str]]  # split cells of text, by which the separator is judged

    @classmethod
    def join(cls, parts: Sequence[LabelSummary]) -> LabelSummary:
        return cls(
            Tally.join([part.found for part in parts]),
            list(dict.fromkeys(none for part in parts for none in part.nones)),
            parts[0].sep,
            telling_cells(cell for part in parts for cell in part.examples),
        )


def one_spelling(column: Coded, what: str, rule: str) -> tuple[Coded, int]:
    """Settle distinct values that differ only in case, spaces or type; count the rows changed."""
    values = column.values
    typed = what != "item id"  # people type these, and may end them with a full stop
    if rule == "keep" or (
        _one_spelling_each(column) and not (typed and "." in (column.words or ""))
    ):
        return column, 0
    keys = map(spelling, values)
    group, _ = factorize(objects(map(_without_stop, keys) if typed else keys))
    first = np.unique(group, return_index=True)[1][group]
    changed = first != np.arange(len(values))
    for other in np.flatnonzero(changed) if rule == "error" else ():
        if _composed(values[other]) == _composed(values[first[other]]):
            continue
        raise Refusal(
            f"The {what}s {shown([values[first[other]]])} and {shown([values[other]])} differ only "
            "in letter case, spaces, type or a full stop. Mend the data, or pass "
            "spellings='merge' if they are the same and spellings='keep' if they are not.",
            {"spellings": "keep" if what == "item id" else "merge"},
        )
    return Coded(first[column.codes], values).used(), int(changed[column.codes].sum())


def _without_stop(key: Any) -> Any:
    return key.removesuffix(".") if isinstance(key, str) else key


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


def class_positions(labels: Array, classes: Array) -> Array:
    """The position of each label among declared classes, allowing for its spelling, or -1."""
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
    return found


def match_classes(labels: Array, classes: Array) -> Array:
    """`class_positions` for labels that must all be there."""
    found = class_positions(labels, classes)
    if len(outside := labels[found < 0]):
        hint = separator_hint(outside[0], set(map(spelling, classes)))
        raise ValueError(
            f"In the answers but not among the declared classes ({shown(classes)}): "
            f"{shown(outside)}. Add to classes= or mend the data.{hint}"
        )
    return found


def _flatten(cells: Array, split: Splitter, options: Options) -> tuple[Array, Coded]:
    """The offsets of the cells, and the labels of all cells end to end."""
    tuples = {c for c in options.classes if isinstance(c, tuple)} if split.declared else ()

    def labels_of(cell: Any) -> Any:
        if isinstance(cell, str):
            return split(cell)
        if isinstance(cell, COLLECTIONS) and not (isinstance(cell, tuple) and cell in tuples):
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


def _check_no_error_cells(labels: Array) -> None:
    if lost := sorted(ERROR_CELLS.intersection(labels)):
        raise ValueError(
            f"The label {lost[0]!r} is a spreadsheet's error. Mend the formula, or make the cell "
            "blank if there is no answer. If it is a class, list it in classes=."
        )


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


def _typed_as_ticks(found: Coded, n_ticks: int) -> Coded:
    """pandas reads single labels as numbers, and offers such as "1|2" beside them as text."""
    ticked = found.values[np.unique(found.codes[:n_ticks])]
    if infer_dtype(ticked) not in ("integer", "floating", "mixed-integer-float"):
        return found
    whole = (isinstance(v, str) and v.removeprefix("-").isdecimal() for v in found.values)
    values = (int(v) if is_whole else v for v, is_whole in zip(found.values, whole, strict=True))
    return Coded(found.codes, objects(values))


def split_cells(
    columns: list[Coded], records: Records, options: Options, merged: Counter[str]
) -> tuple[sparse.csr_array, LabelSummary]:
    """Cells x labels for the columns' values end to end. The first column holds the ticks."""
    cells = np.concatenate([column.values for column in columns])
    split = Splitter(options, cells, records.separators)
    offsets, found = _flatten(cells, split, options)
    if columns[1:] and not split.declared:
        found = _typed_as_ticks(found, offsets[len(columns[0].values)])
    named = objects([] if split.declared else records.named_classes)
    labels = Coded(*factorize(objects(map(split.trimmed, np.append(found.values, named)))))
    nothing = {spelling(none): none for none in options.none}
    keys = [spelling(label) if nothing else None for label in labels.values]
    is_none = np.array([key in nothing for key in keys], dtype=bool)
    real = ~is_none & ~blanks(labels.values)
    codes = labels.codes[found.codes]
    sets = set_matrix(offsets, np.where(real, np.cumsum(real) - 1, -1)[codes], int(real.sum()))

    uses = np.concatenate([np.bincount(c.codes, minlength=len(c.values)) for c in columns])
    counts = np.bincount(sets.indices, np.repeat(uses, np.diff(sets.indptr)), sets.shape[1])
    if is_none.any():
        uses[len(columns[0].values) :] = 0
        has_none = np.diff(pointers(is_none[codes])[offsets]) > 0
        alone, name = np.diff(sets.indptr) == 0, shown(options.none)
        merged[f"answers of {name} read as empty"] += int(uses[has_none & alone].sum())
        merged[f"ticks of {name} ignored beside others"] += int(uses[has_none & ~alone].sum())
    nones = [nothing[key] for key in keys if key in nothing]
    examples = [] if split.declared else telling_cells(split.joined)
    return sets, LabelSummary(Tally(labels.values[real], counts), nones, split.sep, examples)


def settle_classes(summary: LabelSummary, options: Options, merged: Counter[str]) -> Coding:
    """The classes and each label's place among them, counting what is merged in `merged`."""
    labels, counts = summary.found
    _check_none_occurs(summary, options)
    if options.classes is not None:
        codes, classes = match_classes(labels, options.classes), options.classes
    else:
        _check_not_free_text(labels, counts)
        _check_no_error_cells(labels)
        check_separator(summary.examples, summary.sep, labels, options)
        found = Coded(np.arange(len(labels)), labels)
        named = one_spelling(found, "label", options.spellings)[0].sorted()
        codes, classes = named.codes, named.values
    respelled = [str(a) != str(b) for a, b in zip(labels, classes[codes], strict=True)]
    merged["ticks spelled another way"] += int(counts[np.array(respelled, bool)].sum())

    # pandas makes floats of the whole numbers in just those columns that have a blank.
    if options.classes is None and infer_dtype(classes) == "mixed-integer-float":
        whole = all(float(label).is_integer() for label in classes)
        classes = objects(map(int if whole else float, classes))
    return Coding(labels, codes, classes)


def _check_none_occurs(summary: LabelSummary, options: Options) -> None:
    """Refuse a `none` that is spelled unlike the option, which would then stay a class."""
    labels = {str(spelling(label)): label for label in summary.found.values}
    declared = options.classes is not None
    for none in (none for none in options.none if none not in summary.nones):
        # With declared classes, or another none that did occur, only a near miss is suspect.
        cutoff = 0.8 if declared or summary.nones else 0
        for nearest in get_close_matches(str(spelling(none)), labels, 1, cutoff):
            raise ValueError(
                f"none={shown([none])} matches no label; the nearest is "
                f"{shown([labels[nearest]])}. Spell it as the answers do. If nobody chose it, "
                "leave none= out or list the other options in classes=."
            )
