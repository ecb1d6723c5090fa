"""What a cell means that names no label: a yes, a no, a marker such as NA, or a blank.

For blanks the layouts count clues, which add up over files and partitions for `settle_blanks`.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdsets._annotations.ids import COLLECTIONS, Coded, is_blank, objects, shown, spelling
from crowdsets._annotations.options import Options, Refusal, listed
from crowdsets._annotations.table import InputTable, combinations
from crowdsets._engine.answers import Array

# What R, pandas, spreadsheets, databases and SAS write for a missing value.
_TOOLS_MARKERS = ("NA", "N/A", "n/a", "<NA>", "nan", "NaN", "NaT", "null", "NULL", "\\N", ".", "-")
GAP_MARKERS = frozenset([*map(spelling, _TOOLS_MARKERS), "n.a.", "--", "\u2013", "\u2014"])
# These often mark a gap too, but are as often a class.
_DOUBTFUL_MARKERS = re.compile(
    r"[-\u2013\u2014_./?]+|\(blank\)|\W*(n\W?a|nan|null|nil|missing|undefined|skip(ped)?)\W*"
)
_DOUBTFUL_CODES = re.compile(r"-1|-9|-?9{2,}|-?9+[78]|-?88+")
# Spreadsheets save true and false in their user's language.
TRUE_FALSE = {
    **{"true": "false", "wahr": "falsch", "vrai": "faux", "verdadero": "falso", "vero": "falso"},
    **{"verdadeiro": "falso", "waar": "onwaar", "sant": "falskt", "prawda": "fałsz"},
    **{"sann": "usann", "sand": "falsk", "tosi": "epätosi", "pravda": "nepravda", "igaz": "hamis"},
    **{"doğru": "yanliş", "истина": "ложь"},
}
_YES = ("1", "t", "yes", "y", "x", "on", "checked", "accept", "agree", "✓", "✔", "☑")
_NO = ("0", "f", "no", "n", "off", "unchecked", "reject", "disagree", "☐")
# A number as 1.00 and 1E+00, or with its meaning, as in "0 Not present" and "1 = yes".
_FORMATTED = re.compile(r"([01])(?:[.,]0+)?(?:e\+?0+)?|([01])(?: | ?[-=:.] ?| \()[^\W\d]\D*")
YES, NO, BLANK, OTHER = 1, 0, -1, -2
_STATES = {
    **dict.fromkeys([*_YES, *TRUE_FALSE, "ja", "oui", "sí", "sì", "si", "sim", "да"], YES),
    **dict.fromkeys([*_NO, *TRUE_FALSE.values(), "nein", "nee", "nej", "non", "não", "нет"], NO),
    **dict.fromkeys([*GAP_MARKERS, "n.a"], BLANK),
}
SETS, INFERRED_OFFERS = "cells that hold a set", "offers that rest on explicit zeros"
WIDE, QUESTIONS = "wide tables", "tables with a yes or no in each row"


def without_markers(
    columns: list[Coded], options: Options, source: str = "", *, by_tool: bool = True
) -> tuple[list[Coded], Counter[str]]:
    """Columns with blanks for the cells that mark a gap, and a count of those.

    `by_tool` is False for a form, whose cells are all options that somebody chose.
    """
    cells = Coded.join(columns).used()
    words = (v for v in cells.values if not (isinstance(v, COLLECTIONS) or is_blank(v)))
    labels = {spelling(label): label for label in words}
    known = set(map(spelling, [*options.none, *listed(options.classes)]))
    doubtful = [key for key in labels if _may_mark_gaps(key, labels)]
    doubtful += ["none"] * (by_tool and labels.get("none") == "None")
    markers, counts = [key for key in doubtful if key not in known], Counter[str]()
    # NA has the shape of EU, and - that of +.
    shape = {k: re.sub(r"[^\w\s]", "-", re.sub("[A-Z]", "A", str(v))) for k, v in labels.items()}
    for key in markers if options.classes is None else ():
        alike = any(shape[other] == shape[key] for other in labels.keys() - GAP_MARKERS)
        sure = str(label := labels[key]).strip() in _TOOLS_MARKERS and not alike
        if not (sure and by_tool) or cells.blank().any():  # a tool marks every gap
            parts = (p for v in labels.values() for p in (v.split("|") if type(v) is str else [v]))
            found = sorted({spelling(part): part for part in parts}.values(), key=str)
            raise Refusal(
                f"{shown([label])} in {source} may be a class, or mark a gap. If it is a class, "
                "list it in classes=. If it marks a gap, list only the others there.",
                {"classes": [part for part in found if spelling(part) not in markers]},
                {"classes": found},
            )
    if not markers:
        return columns, counts
    gaps = np.array([spelling(cell) in markers for cell in cells.values])
    for label, uses in zip(cells.values[gaps], np.bincount(cells.codes)[gaps], strict=True):
        counts[f"cells of {shown([label])} read as blank"] += int(uses)
    values = np.where(gaps, np.array(None), cells.values)
    return [Coded(codes, values) for codes in np.split(cells.codes, len(columns))], counts


def _may_mark_gaps(key: str, labels: Iterable[str]) -> bool:
    """Whether a label is a word for a gap, or a code that lies outside the other numbers."""
    if not _DOUBTFUL_CODES.fullmatch(key):
        return key in GAP_MARKERS or bool(_DOUBTFUL_MARKERS.fullmatch(key))
    rest = [int(k) for k in labels if k != key and re.fullmatch(r"-?\d+", k)]
    if key == "-1":  # -1 and 1 are a usual pair of classes, and -2 to 2 a usual scale
        return rest != [1] and -2 not in rest
    return all(2 * abs(n) < abs(int(key)) or _DOUBTFUL_CODES.fullmatch(str(n)) for n in rest)


def _state(cell: Any) -> int:
    if is_blank(cell):
        return BLANK
    number = _FORMATTED.fullmatch(text := str(spelling(cell)))
    return _STATES.get(number[1] or number[2] if number else text.rstrip(".!") or text, OTHER)


def box_states(column: Coded) -> Array:
    """For each row YES, NO, BLANK, or OTHER if the cell is no tick box."""
    column = column.used()
    return np.fromiter(map(_state, column.values), np.int8, len(column.values))[column.codes]


def is_box(column: Coded) -> bool:
    return bool((box_states(column) != OTHER).all())


def is_mostly_box(column: Coded) -> bool:
    """Whether a column is meant as a tick box, even if some cells are amiss."""
    states = box_states(column)
    return bool((states >= 0).sum() >= (states == OTHER).sum())


def box_word(column: Coded) -> Any:
    """The word in a column that holds its class where the box is ticked, and else nothing."""
    word, *others = {str(cell) for cell in column.used().values if not is_blank(cell)} or {""}
    return word if not others and _state(word) == OTHER and word[0].isalpha() else None


def checked_states(table: InputTable, columns: list[int], advice: str = "") -> Array:
    """Columns x rows of YES, NO and BLANK."""
    states = np.array([box_states(table.column(at)) for at in columns])
    for which, row in np.argwhere(states == OTHER):
        raise ValueError(
            f"Column {shown([table.names[columns[which]]])} holds "
            f"{shown([table.column(columns[which]).at(row)])} in {table.place(row)}, which is not "
            f"0/1, yes/no or true/false. Mend it{advice}."
        )
    return states


def name_cells(chosen: Array, names: list[Any], filled: Array) -> Coded:
    """For each row, the names of the columns where `chosen` is true; None unless it is `filled`."""
    codes, first = combinations([filled, *chosen])
    classes = objects(names)
    cells = (classes[chosen[:, row]].tolist() if filled[row] else None for row in first)
    return Coded(codes, objects(cells))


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
