"""Noticing columns and rows that would pass for answers: notes, gold, titles and totals."""

from __future__ import annotations

import re
from collections import Counter
from itertools import chain
from typing import Any

import numpy as np

from crowdsets._annotations.ids import Coded, is_blank, shown, spelling
from crowdsets._annotations.options import listed, warn
from crowdsets._annotations.table import InputTable, header_key

_NOTES = re.compile(r"(?<![a-z])(remark|note|comment|feedback)s?(?![a-z])", re.IGNORECASE)
_VERDICTS = re.compile(
    r"(gold(en)?|(ground)?truth|majority|consensus|final|true(?=.))(label|vote)?s?"
)
_TOTALS = re.compile(r"(grand )?(total|sum|count)s?:?")
_BREAKS = re.compile(r"""[|;,\n/\[\]{}'"]""")


def is_notes(name: Any) -> bool:
    """Whether a column is named as one for free text."""
    return bool(_NOTES.search(str(name)))


def _words(column: Coded) -> set[str]:
    """The labels in a column, whatever joins them."""
    cells = (cell for cell in column.used().values if not is_blank(cell))
    texts = dict.fromkeys(str(label) for cell in cells for label in listed(cell))
    return {spelling(part) for text in texts for part in _BREAKS.split(text)} - {""}


def check_names(table: InputTable, columns: list[int]) -> None:
    """Catch columns that the name shows to be no annotator's."""
    if table.lookup("annotator") and set(table.lookup("labels")) & set(columns):
        raise ValueError(
            f"With the columns {shown(table.names)}, {table.source} has a row per answer. Read it "
            "with Annotations.from_long, or without layout='wide'."
        )
    for name in (table.names[at] for at in columns):
        if _VERDICTS.fullmatch(header_key(name)):
            warn(
                f"Column {name!r} of {table.source} is read as an annotator. List the annotators' "
                "columns with annotators=; true labels go to fit as y."
            )


def check_columns(table: InputTable, columns: list[int], keyword: str) -> None:
    """Catch a column of notes or data: it shares no label with the columns of answers."""
    words = {at: _words(table.column(at)) for at in columns}
    seen = Counter(chain.from_iterable(words.values()))
    alone = [at for at, own in words.items() if own and all(seen[word] == 1 for word in own)]
    for at in alone if max(seen.values(), default=0) > 1 else ():
        n_filled = (~table.column(at).blank()).sum()
        message = (
            f"Column {table.names[at]!r} of {table.source} shares no label with the others, so it "
            f"may not hold answers. List the columns that do with {keyword}=, or pass classes=."
        )
        if is_notes(table.names[at]) or (n_filled >= 10 and len(words[at]) > n_filled / 2):
            raise ValueError(message)
        # An item may well have a label of its own, but then people agree on it.
        if n_filled >= 3 and (keyword == "annotators" or len(words[at]) >= n_filled):
            warn(message)


def check_rows(table: InputTable, columns: list[int], ids: Coded) -> None:
    """Catch a file's real header below a full-width title, and its row of totals."""
    if not table.as_typed or len(table) < 3:
        return
    cells = [table.column(at) for at in columns]
    if _TOTALS.fullmatch(spelling(ids.at(-1))) and _own_words(cells, len(table) - 1):
        raise ValueError(
            f"{shown([ids.at(-1)])} in {table.place(len(table) - 1)} looks like a row of totals. "
            "Remove it, or pass classes= if it holds answers."
        )
    first = [column.at(0) for column in cells]
    if len(set(first) - {""}) == len(first) > 1 and _own_words(cells, 0):
        warn(
            f"The cells {shown(first, 3)} in {table.place(0)} share no label with the other rows. "
            "If they are the header, remove what stands above it; if not, pass classes=."
        )


def _own_words(cells: list[Coded], row: int) -> bool:
    """Whether a row shares no label with the others, whose labels do recur."""
    rows = np.arange(len(cells[0]))
    own = set().union(*(_words(column.take(rows == row)) for column in cells))
    others = [column.take(rows != row) for column in cells]
    rest = set().union(*map(_words, others))
    return (
        bool(own) and own.isdisjoint(rest) and len(rest) < sum((~c.blank()).sum() for c in others)
    )
