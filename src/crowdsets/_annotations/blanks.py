"""What a blank means: "ticked nothing", "not asked" or "gave no answer".

The layouts count clues, which add up over files and partitions, and `settle_blanks` judges them.
"""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdsets._annotations.boxes import BLANK, NO, YES
from crowdsets._annotations.ids import COLLECTIONS, Coded, spelling
from crowdsets._annotations.options import Options, Refusal, listed
from crowdsets._engine.answers import Array

SETS, INFERRED_OFFERS = "cells that hold a set", "offers that rest on explicit zeros"
WIDE, QUESTIONS = "wide tables", "tables with a yes or no in each row"


class BlankRule(NamedTuple):
    skipped: bool  # a row whose labels are blank is no answer
    unasked: bool = True  # the offers that the layout inferred from blanks and zeros hold


def presumed_rule(options: Options, clues: Counter[str]) -> BlankRule:
    """The rule to read by until all the clues are in."""
    return BlankRule(options.blank == "skip" or (options.blank == "auto" and clues[WIDE] > 0))


def cell_clues(names: list[Any], cells: Coded) -> Counter[str]:
    """Clues from a long table, given the names of its items, annotators and labels."""
    blank = cells.take(np.flatnonzero(cells.blank()))
    nulls = int(pd.isna(blank.at(...)).sum())
    clues = Counter({SETS: sum(isinstance(cell, COLLECTIONS) for cell in cells.values[:100])})
    if list(map(spelling, names)) == ["task", "worker", "label"]:
        return clues + Counter(crowd_kit_nulls=nulls, crowd_kit_blanks=len(blank))
    return clues + Counter(nulls=nulls)


def box_clues(states: Array, annotator: Coded) -> Counter[str]:
    """Clues from columns x rows of tick boxes."""
    counts = ((states == state).sum(axis=0) for state in (YES, NO, BLANK))
    ones, zeros, blanks = (np.bincount(annotator.codes, n).astype(int) for n in counts)
    for_zeros = blanks[(ones >= 5) & (zeros == 0)].sum()
    return Counter(ones=ones.sum(), zeros=zeros.sum(), blanks=blanks.sum(), for_zeros=for_zeros)


def settle_blanks(options: Options, clues: Counter[str], n_labels: int) -> BlankRule:
    """The rule that the options and the clues call for."""
    rule, auto = presumed_rule(options, clues), options.blank == "auto"
    ones, zeros, blanks = clues["ones"], clues["zeros"], clues["blanks"]
    rare = zeros < min(ones / 4, blanks) or clues["for_zeros"] > blanks / 5
    if auto and rare and (zeros or clues[QUESTIONS]):
        raise Refusal(
            f"{blanks:,} boxes are blank, beside {ones:,} that say yes and {zeros:,} that say no. "
            "Pass blank='empty' if a blank means no, or blank='skip' if it was not asked about.",
            *({"blank": choice} for choice in ("empty", "skip")),
        )
    if clues[INFERRED_OFFERS] and not zeros:  # only ticks are written down
        return rule._replace(unasked=False)
    # Rows per tick are exploded lists, where an empty list leaves a null.
    if not auto or clues[SETS] or options.repeats == "union":
        return rule
    several = max(n_labels, len(listed(options.classes))) > 1
    if clues["crowd_kit_nulls"] or (clues["crowd_kit_blanks"] and several):
        return BlankRule(skipped=True)
    if clues["nulls"] and several:
        raise Refusal(
            f"Among single labels, {clues['nulls']:,} rows hold None or NaN. Pass blank='skip' if "
            "these annotators gave no answer, or blank='empty' if they ticked nothing.",
            *({"blank": choice} for choice in ("skip", "empty")),
        )
    return rule
