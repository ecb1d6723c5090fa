"""From a column of label cells to the labels in each, and from those to the classes."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import sparse

from crowdsets._annotations.assemble import set_matrix
from crowdsets._annotations.cells import SEPARATORS, Splitter, check_separator
from crowdsets._annotations.ids import ERROR_CELLS, Coded, objects, positions, shown, spelling
from crowdsets._annotations.options import MAX_INFERRED_CLASSES, MAX_LABEL_LENGTH, Options, Refusal
from crowdsets._engine.answers import Array, pointers


class Tally(NamedTuple):
    """Distinct values in order of first appearance, and how often each occurs."""

    values: Array
    counts: Array

    @classmethod
    def join(cls, parts: Sequence[Tally]) -> Tally:
        values, counts = map(np.concatenate, zip(*parts, strict=True))
        found = Coded.of(values).distinct()
        return cls(found.values, np.bincount(found.codes, counts, len(found.values)))


class LabelSummary(NamedTuple):
    """All that `settle_classes` needs to know of the cells. It does not grow with the rows."""

    found: Tally  # the labels as they are spelled in the cells
    nones: set[Any]  # the spellings of those options for "none of these" that occur
    sep: str | None
    neighbours: dict[Any, None]  # as in `Splitter`

    @classmethod
    def join(cls, parts: Sequence[LabelSummary]) -> LabelSummary:
        found, nones, seps, pairs = zip(*parts, strict=True)
        return cls(Tally.join(found), set().union(*nones), seps[0], dict.fromkeys(chain(*pairs)))


def one_spelling(column: Coded, what: str, rule: str) -> tuple[Coded, int]:
    """Settle distinct values that differ only in case, spaces or type; count the rows changed."""
    values, text = column.values, column.words or ""
    stop = "" if what == "item id" else "."  # people type the others, and may end them so
    # A quick test spares most columns of ids the full comparison.
    if text and not ("." in text and (stop or ".0" in text)):
        one_case = text == text.lower() or text == text.upper()
        distinct = one_case or len(set(map(str.lower, values.tolist()))) == len(values)
    else:
        distinct = infer_dtype(values, skipna=False) in ("integer", "floating", "boolean")
    if distinct or rule == "keep":
        return column, 0
    keys = objects(str(spelling(value)).removesuffix(stop) for value in values)
    first = positions(keys, keys)
    changed = first != np.arange(len(values))
    for pair in zip(values[first[changed]], values[changed], strict=True):
        # Text is the same however its accents are stored.
        if rule == "error" and len({unicodedata.normalize("NFC", repr(v)) for v in pair}) > 1:
            raise Refusal(
                f"The {what}s {shown(pair[:1])} and {shown(pair[1:])} differ only in letter case, "
                "spaces, type or a full stop. Pass spellings='merge' or spellings='keep'.",
                {"spellings": "merge" if stop else "keep"},
            )
    return Coded(first[column.codes], values).used(), int(changed[column.codes].sum())


def match_classes(labels: Array, classes: Array, needed: Any = True) -> Array:
    """Each label's place among declared classes, in any spelling; -1 unless it is `needed`."""
    found = positions(labels, classes)
    if (unknown := found < 0).any():
        keys = pd.Index(objects(map(spelling, classes)))
        clear = np.where(keys.duplicated(keep=False), np.array(None), keys)
        found[unknown] = positions(map(spelling, labels[unknown]), clear)
    if len(outside := labels[(found < 0) & needed]):
        seps = [f" If it joins labels, pass sep={s!r}." for s in SEPARATORS if s in str(outside[0])]
        raise ValueError(
            f"In the answers but not among the declared classes ({shown(classes)}): "
            f"{shown(outside)}. Add to classes= or mend the data.{''.join(seps[:1])}"
        )
    return found


def _check_not_boxes(sizes: Array, found: Coded) -> None:
    """Refuse cells such as [0, 1, 0], which hold a tick box for each class and no labels."""
    states = set(map(spelling, found.values[:3]))
    if states in ({"0", "1"}, {"false", "true"}) and (sizes[sizes > 0] == sizes.max()).all():
        cells = found.codes.reshape(-1, size := sizes.max())
        if size > 2 or (size == 2 and (cells != cells[0]).any()):
            raise ValueError(
                f"Cells such as [{shown(found.values[cells[0]])}] look like a tick box for each "
                "class. Give each class its own column and use Annotations.from_indicators."
            )


def split_cells(
    columns: list[Coded], seps: Any, named: list[Any], options: Options, merged: Counter[str]
) -> tuple[sparse.csr_array, LabelSummary]:
    """Cells x labels for the columns' values end to end. The first column holds the ticks."""
    cells, n_ticked = np.concatenate([c.values for c in columns]), len(columns[0].values)
    split = Splitter(options, cells, seps)
    lists = list(map(split, cells))
    offsets = pointers(np.fromiter(map(len, lists), np.int64, len(lists)))
    found = Coded.of(objects(chain.from_iterable(lists))).distinct()
    _check_not_boxes(np.diff(offsets), found)
    named = [*found.values, *(named if options.classes is None else ())]
    named = [v.strip() if isinstance(v, str) and v not in split.known else v for v in named]
    # pandas reads single labels as numbers, and offers such as "1|2" beside them as text.
    kind = infer_dtype(found.values[: found.codes[: offsets[n_ticked]].max(initial=-1) + 1])
    if columns[1:] and options.classes is None and ("float" in kind or kind == "integer"):
        named = [int(v) if str(v).removeprefix("-").isdecimal() else v for v in named]
    labels = Coded.of(objects(named)).distinct()
    keys, nothing = list(map(spelling, labels.values)), set(map(spelling, options.none))
    is_none = np.array([key in nothing for key in keys], dtype=bool)
    real, codes = ~is_none & ~Coded.of(labels.values).blank(), labels.codes[found.codes]
    sets = set_matrix(offsets, np.where(real, np.cumsum(real) - 1, -1)[codes], int(real.sum()))

    uses = np.concatenate([np.bincount(c.codes, minlength=len(c.values)) for c in columns])
    with_none = (uses * (np.diff(pointers(is_none[codes])[offsets]) > 0))[:n_ticked]
    alone, name = np.diff(sets.indptr)[:n_ticked] == 0, shown(options.none)
    merged[f"answers of {name} read as empty"] += int(with_none[alone].sum())
    merged[f"ticks of {name} ignored beside others"] += int(with_none[~alone].sum())
    tally, nones = Tally(labels.values[real], uses @ sets), nothing.intersection(keys)
    pairs = split.neighbours if options.classes is None else {}
    return sets, LabelSummary(tally, nones, split.sep, pairs)


def settle_classes(summary: LabelSummary, options: Options, merged: Counter[str]) -> Coded:
    """The class of each label that was found, counting what is merged in `merged`."""
    (labels, counts), declared = summary.found, options.classes is not None
    # A none that is spelled unlike the option would leave that a class. With declared classes, or
    # another none that did occur, only a near miss is suspect.
    for none in (none for none in options.none if spelling(none) not in summary.nones):
        keys = {str(spelling(label)): label for label in labels}
        cutoff = 0.8 if declared or summary.nones else 0
        for nearest in get_close_matches(str(spelling(none)), keys, 1, cutoff):
            raise ValueError(
                f"none={shown([none])} matches no label; the nearest is {shown([keys[nearest]])}. "
                "Spell it so or, if nobody chose it, list the other options in classes=."
            )
    if declared:
        named = Coded(match_classes(labels, options.classes), options.classes)
    else:
        _check_are_classes(labels, counts)
        if summary.sep is not None:
            check_separator(summary.neighbours, summary.sep, labels, options)
        found = Coded(np.arange(len(labels)), labels)
        named = one_spelling(found, "label", options.spellings)[0].sorted()
    respelled = [str(a) != str(b) for a, b in zip(labels, named.at(...), strict=True)]
    merged["ticks spelled another way"] += int(counts[np.array(respelled, bool)].sum())
    # pandas makes floats of the whole numbers in just those columns that have a blank.
    if infer_dtype(classes := named.values) == "mixed-integer-float" and not declared:
        classes = objects(map(int if all(c % 1 == 0 for c in classes) else float, classes))
    return Coded(named.codes, classes)


def _check_are_classes(labels: Array, counts: Array) -> None:
    """Refuse undeclared labels that are free text, ids or a spreadsheet's errors."""
    texts, once = [label for label in labels if isinstance(label, str)], (counts == 1).sum()
    wordy = sum(len(text.split()) for text in texts) >= 4 * len(labels)
    longest = max(map(str, labels), key=len, default="")
    signs = {
        f"over {MAX_INFERRED_CLASSES:,} differ": len(labels) > MAX_INFERRED_CLASSES,
        f"one is over {MAX_LABEL_LENGTH:,} characters long": len(longest) > MAX_LABEL_LENGTH,
        f"{once:,} occur only once": once >= (20 if wordy else 2000) and once > 0.8 * counts.sum(),
    }
    for sign in filter(signs.get, signs):
        raise ValueError(
            f"The labels look like free text or ids, such as {shown([longest])}: {sign}. "
            "Name the column that holds the ticks, or pass classes= if these are the classes."
        )
    for lost in sorted(ERROR_CELLS.intersection(texts)):
        raise ValueError(f"The label {lost!r} is a spreadsheet's error. Mend it, or pass classes=.")
