"""What a blank means: "ticked nothing", "not asked" or "gave no answer".

The layouts count clues, which add up over files and partitions, and `settle_blanks` judges them.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from crowdsets._annotations.ids import COLLECTIONS, Coded, is_blank, objects, shown, spelling
from crowdsets._annotations.options import Options
from crowdsets._annotations.table import InputTable
from crowdsets._engine.answers import Array

# What R, pandas, spreadsheets, databases and SAS write for a missing value.
_TOOLS_MARKERS = ("NA", "N/A", "n/a", "<NA>", "nan", "NaN", "NaT", "null", "NULL", "\\N", ".", "-")
GAP_MARKERS = frozenset([*map(spelling, _TOOLS_MARKERS), "n.a.", "--", "\u2013", "\u2014"])
# These often mark a gap too, but are as often a class.
_DOUBTFUL_MARKERS = re.compile(
    r"[-\u2013\u2014_./?]+|\(blank\)|\W*(n\W?a|nan|null|nil|missing|undefined|skip(ped)?)\W*"
)
_DOUBTFUL_CODES = re.compile(r"-1|-9|-?9{2,}|-?9+[78]|-?88+")

ONES, ZEROS, BLANK_BOXES, BLANKS_FOR_ZEROS = "ones", "zeros", "blank boxes", "blanks for zeros"
INFERRED_OFFERS = "offers that rest on explicit zeros"
NULLS, CROWD_KIT_NULLS, CROWD_KIT_BLANKS = "nulls", "crowd-kit's nulls", "crowd-kit's blanks"
SETS = "cells that hold a set"
WIDE, QUESTIONS = "wide tables", "tables with a yes or no in each row"


class BlankRule(NamedTuple):
    skipped: bool  # a row whose labels are blank is no answer
    unasked: bool = True  # the offers that the layout inferred from blanks and zeros hold


def presumed_rule(options: Options, clues: Counter[str]) -> BlankRule:
    """The rule to read by until all the clues are in."""
    return BlankRule(options.blank == "skip" or (options.blank == "auto" and clues[WIDE] > 0))


def cell_clues(table: InputTable, columns: list[int], cells: Coded) -> Counter[str]:
    """Clues from a long table, given its columns of items, annotators and labels."""
    blank = cells.take(np.flatnonzero(cells.blank())).used()
    is_null = np.array([not isinstance(cell, str) for cell in blank.values], dtype=bool)
    nulls = int(is_null[blank.codes].sum())
    clues = Counter({SETS: sum(isinstance(cell, COLLECTIONS) for cell in cells.values[:100])})
    if [spelling(table.names[at]) for at in columns] == ["task", "worker", "label"]:
        return clues + Counter({CROWD_KIT_NULLS: nulls, CROWD_KIT_BLANKS: len(blank)})
    return clues + Counter({NULLS: nulls})


def box_clues(counts: Iterable[Array], annotator: Coded) -> Counter[str]:
    """Clues from each row's numbers of ones, of zeros and of blank boxes."""
    ones, zeros, blanks = (np.bincount(annotator.codes, n) for n in counts)
    only_ticks = (ones >= 5) & (zeros == 0)
    totals = {ONES: ones, ZEROS: zeros, BLANK_BOXES: blanks, BLANKS_FOR_ZEROS: blanks[only_ticks]}
    return Counter({clue: int(count.sum()) for clue, count in totals.items()})


def _check_blank_boxes(clues: Counter[str]) -> None:
    """Refuse zeros so rare, overall or with some annotators, that blanks may stand for them."""
    stray = clues[ZEROS] < min(clues[ONES] / 4, clues[BLANK_BOXES])
    if stray or clues[BLANKS_FOR_ZEROS] > clues[BLANK_BOXES] / 5:
        raise ValueError(
            f"{clues[BLANK_BOXES]:,} boxes are blank, beside {clues[ONES]:,} that say yes and "
            f"{clues[ZEROS]:,} that say no, so for some annotators a blank may mean no. Pass "
            "blank='empty' if it does, or blank='skip' if the label was not asked about."
        )


def settle_blanks(options: Options, clues: Counter[str], n_labels: int) -> BlankRule:
    """The rule that the options and the clues call for."""
    rule = presumed_rule(options, clues)
    if options.blank == "auto" and (clues[ZEROS] or clues[QUESTIONS]):
        _check_blank_boxes(clues)
    if clues[INFERRED_OFFERS] and not clues[ZEROS]:  # only ticks are written down
        return rule._replace(unasked=False)
    # Rows per tick are exploded lists, where an empty list leaves a null.
    if options.blank != "auto" or clues[SETS] or options.repeats == "union":
        return rule
    several = max(n_labels, 0 if options.classes is None else len(options.classes)) > 1
    if clues[CROWD_KIT_NULLS] or (clues[CROWD_KIT_BLANKS] and several):
        return BlankRule(skipped=True)
    if clues[NULLS] and several:
        raise ValueError(
            f"The labels are missing (None or NaN) in {clues[NULLS]:,} rows, and every other row "
            "has one label. Pass blank='skip' if these annotators gave no answer, or "
            "blank='empty' if they saw the item and ticked nothing."
        )
    return rule


def without_markers(
    columns: list[Coded], options: Options, source: str, *, by_tool: bool
) -> tuple[list[Coded], Counter[str]]:
    """A wide table's columns with blanks for the cells that mark a gap, and a count of those.

    `by_tool` is False for a form, whose cells are all options that somebody chose.
    """
    cells = Coded.join(columns).used()
    labels = {spelling(v): v for v in cells.values if not isinstance(v, COLLECTIONS)}
    labels = {key: label for key, label in labels.items() if not is_blank(label)}
    declared = options.classes is not None
    known = set(map(spelling, [*options.none, *(options.classes if declared else ())]))
    others = {key: v for key, v in labels.items() if key not in GAP_MARKERS}
    in_every_gap = by_tool and not cells.blank().any()
    markers = set()
    for key, label in labels.items():
        if key in known or not (_may_mark_gaps(key, others) or (by_tool and label == "None")):
            continue
        sure = str(label).strip() in _TOOLS_MARKERS and not _looks_like(label, others.values())
        if not declared and not (sure and in_every_gap):
            raise ValueError(
                f"{shown([label])} in {source} may be a class, or mark a gap where there is no "
                "answer. If it is a class, list it with the others in classes=. If it marks a "
                "gap, list only the others in classes=, or make those cells blank."
            )
        markers.add(key)
    counts: Counter[str] = Counter()
    return [_blanked(column, markers, counts) for column in columns] if markers else columns, counts


def _may_mark_gaps(key: str, labels: Iterable[str]) -> bool:
    """Whether a label is a word for a gap, or a code that lies outside the other numbers."""
    if not _DOUBTFUL_CODES.fullmatch(str(key)):
        return key in GAP_MARKERS or bool(_DOUBTFUL_MARKERS.fullmatch(str(key)))
    code = int(key)
    rest = [int(k) for k in labels if k != key and re.fullmatch(r"-?\d+", str(k))]
    if code == -1:  # -1 and 1 are a usual pair of classes, and -2 to 2 a usual scale
        return rest != [1] and -2 not in rest
    rest = [number for number in rest if not _DOUBTFUL_CODES.fullmatch(str(number))]
    return all(2 * abs(number) < abs(code) for number in rest)


def _looks_like(marker: Any, labels: Iterable[Any]) -> bool:
    """As NA does among EU and AS, and - beside +."""

    def shape(label: Any) -> str:
        return re.sub(r"[^\w\s]", "-", re.sub(r"[A-Z]", "A", str(label)))

    return shape(marker) in map(shape, labels)


def _blanked(column: Coded, markers: set[str], counts: Counter[str]) -> Coded:
    values, uses = column.values.copy(), np.bincount(column.codes, minlength=len(column.values))
    for at, value in enumerate(values):
        if not isinstance(value, COLLECTIONS) and spelling(value) in markers:
            counts[f"cells of {shown([value])} read as blank"] += int(uses[at])
            values[at] = None
    return Coded(column.codes, objects(values))
