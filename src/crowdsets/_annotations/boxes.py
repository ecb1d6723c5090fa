"""Columns of tick boxes: 0 and 1, yes and no, or a mark and a blank."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from crowdsets._annotations.ids import Coded, is_blank, objects, shown, spelling
from crowdsets._annotations.markers import GAP_MARKERS
from crowdsets._annotations.table import InputTable, combinations
from crowdsets._engine.answers import Array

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
    if (states == OTHER).any():
        which, row = np.argwhere(states == OTHER)[0]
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
