"""What a blank means: "ticked nothing", "not asked" or "gave no answer".

The layouts count clues, which add up over files and partitions, and `settle_blanks` judges them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from crowdsets._annotations.ids import COLLECTIONS, Coded, spelling
from crowdsets._annotations.options import Options, Refusal
from crowdsets._annotations.table import InputTable
from crowdsets._engine.answers import Array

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
        raise Refusal(
            f"{clues[BLANK_BOXES]:,} boxes are blank, beside {clues[ONES]:,} that say yes and "
            f"{clues[ZEROS]:,} that say no, so for some annotators a blank may mean no. Pass "
            "blank='empty' if it does, or blank='skip' if the label was not asked about.",
            {"blank": "empty"},
            {"blank": "skip"},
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
        raise Refusal(
            f"The labels are missing (None or NaN) in {clues[NULLS]:,} rows, and every other row "
            "has one label. Pass blank='skip' if these annotators gave no answer, or "
            "blank='empty' if they saw the item and ticked nothing.",
            {"blank": "skip"},
            {"blank": "empty"},
        )
    return rule
