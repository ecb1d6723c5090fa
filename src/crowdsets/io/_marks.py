"""Telling an expert's entries from the model's guesses, in a table of results that came back."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from crowdsets._annotations.boxes import NO, OTHER, YES, box_states
from crowdsets._annotations.ids import Coded, is_blank, objects, shown, spelling
from crowdsets._annotations.options import listed
from crowdsets._annotations.table import InputTable
from crowdsets._engine.answers import Array
from crowdsets.io._writing import unmarked

_REPORT_COLUMNS = ("vote_tie", "differs_from_vote", "least_sure")
_PROBABILITY = re.compile(r"0?[.,](\d+)|\d([.,]\d+)?e-\d+")
_ROUNDING = 0.005  # of a probability that a spreadsheet saved with two decimals


def marked_rows(table: InputTable, at: int) -> Array:
    """The rows that the column `at` marks as checked."""
    states = np.where(table.holds(at, {"ok", "done"}), YES, box_states(table.column(at)))
    if (states == OTHER).any():
        row = (states == OTHER).argmax()
        raise ValueError(
            f"Column {table.names[at]!r} holds {shown([table.column(at).at(row)])} in "
            f"{table.place(row)}. Write x or TRUE in the rows that are checked, and leave the "
            "others blank."
        )
    if (edited := (states != YES) & _edited(table)).any():
        items = table.lookup("item")
        ids = f", of the items {shown(table.column(items[0]).at(edited))}" if items else ""
        raise ValueError(
            f"The labels were edited in rows that are not marked as checked: {edited.sum():,} from "
            f"{table.place(edited.argmax())} on{ids}. Write x under {table.names[at]!r} in every "
            "row that was checked, the corrected ones too, or undo those edits."
        )
    return states == YES


def _edited(table: InputTable) -> Array:
    """The rows of a `to_frame` or an `item_report` whose labels belie their other columns."""
    names, unedited = table.names, np.zeros(len(table), dtype=bool)
    classes = {class_of(n): at for at, n in enumerate(names) if str(n).startswith("p_")}
    if len(labels := table.lookup("labels")) != 1:
        return unedited
    cells = table.column(labels[0])
    if {"vote", "vote_tie", "differs_from_vote"}.issubset(names):
        vote, tie, differs = (table.column(names.index(n)) for n in ("vote", *_REPORT_COLUMNS[:2]))
        said, voted = (objects(map(_label_set, c.values))[c.codes] for c in (cells, vote))
        return (box_states(tie) == NO) & ((said != voted) != (box_states(differs) == YES))
    if not classes or "confidence" not in names:
        return unedited
    proba = np.column_stack([_numbers(table.column(at)) for at in classes.values()])
    keys = [_label_set(name) for name in classes]
    sets = list(map(_label_set, cells.values))
    # A class that holds the separator is given only whole.
    given = np.array([[key == s or (len(key) == 1 and key <= s) for key in keys] for s in sets])
    strange = np.array([len(s) for s in sets]) > given @ np.array([len(key) for key in keys])
    given = given.reshape(-1, len(keys))[cells.codes]
    lowest, highest = np.where(given, proba, 1).min(axis=1), np.where(given, 0, proba).max(axis=1)
    whole = np.where(given, proba, 1 - proba).prod(axis=1)
    one_class = np.nanmax(np.abs(proba.sum(axis=1) - 1), initial=0) < _ROUNDING * len(keys)
    likeliest = one_class & (given.sum(axis=1) == 1) & (lowest >= highest - 1e-9)
    at_half = (lowest >= 0.5) & (highest <= 0.5 + 1e-9)
    claimed = np.isclose(whole, _numbers(table.column(names.index("confidence"))), 1e-3, 0)
    return (strange[cells.codes] | ~(likeliest | at_half | claimed)) & ~np.isnan(whole)


def _label_set(cell: Any) -> frozenset[Any]:
    text = unmarked(cell) if isinstance(cell, str) else None
    parts = [cell] if np.isscalar(cell) else listed(cell)
    parts = parts if text is None else text.split("|")
    return frozenset(spelling(part) for part in parts if not is_blank(part))


def _numbers(column: Coded) -> Array:
    """NaN for a cell that holds none. A decimal comma is a point."""
    texts = pd.Series(column.values).astype(str).str.replace(",", ".")
    return pd.to_numeric(texts, errors="coerce").to_numpy(float)[column.codes]


def class_of(column: Any) -> str:
    """The class whose probabilities a column holds."""
    return unmarked(str(column)).removeprefix("p_")


def check_not_guessed(table: InputTable, labels: int) -> None:
    """A model's output is known by its report's columns, or by its probabilities."""

    def decimals(at: int) -> int:
        cells = map(_PROBABILITY.fullmatch, map(str, table.column(at).used().values[:1000]))
        return max((len(cell[1] or cell[0]) for cell in cells if cell), default=0)

    ticked = set().union(*map(_label_set, table.column(labels).used().values))
    classes = [
        at
        for at, n in enumerate(map(str, table.names))
        if n[:2] == "p_" or spelling(unmarked(n)) in ticked
    ]
    confidence = table.matches("confidence")
    if (
        table.matches(*_REPORT_COLUMNS)
        or (confidence and classes)
        or any(map(decimals, classes))
        or any(decimals(at) > 4 for at in confidence)  # more than a person would type
    ):
        raise ValueError(
            f"{table.source} looks like a model's own output, and has no column 'checked' to tell "
            "its guesses from the truth. Add that column with an x in each row that someone has "
            "checked, or pass checked=None if every row was."
        )
