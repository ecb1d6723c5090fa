"""Columns of tick boxes: 0 and 1, yes and no, or a mark and a blank."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from crowdsets._annotations.blanks import GAP_MARKERS
from crowdsets._annotations.ids import Coded, is_blank, objects, shown, spelling
from crowdsets._annotations.table import InputTable, combinations
from crowdsets._engine.answers import Array

# Spreadsheets save true and false in their user's language.
TRUE_FALSE = [("true", "false"), ("wahr", "falsch"), ("vrai", "faux"), ("verdadero", "falso")]
_FORMATTED = re.compile(r"([01])(?:[.,]0+)?(?:e\+?0+)?")  # as 1.00 and 1E+00
YES, NO, BLANK, OTHER = 1, 0, -1, -2
_STATES = {
    **dict.fromkeys(["1", "t", "yes", "y", "x", "on", "checked", "accept", "✓", "✔"], YES),
    **dict.fromkeys(["0", "f", "no", "n", "off", "unchecked", "reject"], NO),
    **{word: state for pair in TRUE_FALSE for word, state in zip(pair, (YES, NO), strict=True)},
    **dict.fromkeys(GAP_MARKERS, BLANK),
}


def _state(cell: Any) -> int:
    if is_blank(cell):
        return BLANK
    number = _FORMATTED.fullmatch(text := str(spelling(cell)))
    return _STATES.get(number[1] if number else text, OTHER)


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


def box_cells(table: InputTable, columns: list[int], names: list[Any]) -> Coded:
    """The names of the ticked columns in each row; None where all are blank."""
    states = checked_states(table, columns)
    return name_cells(states == YES, names, (states != BLANK).any(axis=0))
