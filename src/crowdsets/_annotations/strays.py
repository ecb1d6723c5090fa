"""Noticing columns and rows that would pass for answers: notes, gold, titles and totals."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from crowdsets._annotations.boxes import box_states
from crowdsets._annotations.ids import Coded, is_blank, shown, spelling
from crowdsets._annotations.markers import GAP_MARKERS
from crowdsets._annotations.options import Options, listed, warn
from crowdsets._annotations.table import InputTable, combinations, header_key

_NOTES = re.compile(r"(?<![a-z])(remark|note|comment|feedback)s?(?![a-z])", re.IGNORECASE)
_VERDICTS = re.compile(
    r"(gold(en)?|(ground)?truth|majority|consensus|final|true(?=.))(label|vote)?s?|confidence"
)
# Flags that platforms and people keep beside the tick boxes. The second kind may be classes too.
_FLAGS = re.compile(
    r"(is|was)(gold|test|control|check).*|gold(en)?(item|task|question|standard|unit)"
    r"|(is|was|passed|failed)?(honeypot|(attention|quality)check|testquestion).*"
    r"|(is|was)?(skipped|cancell?ed)"
)
_MAYBE_FLAGS = re.compile(
    r"(gold(en)?|test|control|practice|training|pilot|consent|qc|approved)\??"
)
_TOTALS = re.compile(r"(grand )?(total|sum|count)s?:?")
_BREAKS = re.compile(r"""[|;,\n/\[\]{}'"]""")


def is_notes(name: Any) -> bool:
    """Whether a column is named as one for free text."""
    return bool(_NOTES.search(str(name)))


def labels_in(column: Coded) -> set[str]:
    """The labels in a column, whatever joins them."""
    cells = (cell for cell in column.used().values if not is_blank(cell))
    texts = dict.fromkeys(str(label) for cell in cells for label in listed(cell))
    return set().union(*map(_split, texts))


def _without(table: InputTable, columns: list[int], strays: list[int], kind: str) -> list[int]:
    """The other columns, with the strays counted as left out."""
    names = shown((table.names[at] for at in strays), 3)
    table.left_out[f"columns of {kind} ({names})"] += len(strays)
    return [at for at in columns if at not in strays]


def without_verdicts(table: InputTable, columns: list[int]) -> list[int]:
    """Leave out of a wide table the columns whose name shows them to be no annotator's."""
    if table.lookup("annotator") and set(table.lookup("labels")) & set(columns):
        raise ValueError(
            f"With the columns {shown(table.names)}, {table.source} has a row per answer. Read it "
            "with Annotations.from_long, or without layout='wide'."
        )
    verdicts = [at for at in columns if _VERDICTS.fullmatch(header_key(table.names[at]))]
    for at in verdicts:
        warn(
            f"Column {table.names[at]!r} of {table.source} is not read as an annotator. True "
            "labels go to fit as y. To read it, list the annotators' columns with annotators=."
        )
    return _without(table, columns, verdicts, "results")


def without_notes(table: InputTable, columns: list[int]) -> list[int]:
    notes = notes_among(table, {at: table.names[at] for at in columns})
    return _without(table, columns, notes, "notes")


def notes_among(table: InputTable, titles: Mapping[int, Any]) -> list[int]:
    """The columns of a wide table that are named as notes, and mostly hold no labels."""
    named = [at for at, title in titles.items() if is_notes(title)]
    if not named or 3 * len(named) > 2 * len(titles):  # or the comments are what is labelled
        return []
    labels = {at: labels_in(table.column(at)) - GAP_MARKERS for at in titles}
    others = set().union(*(labels[at] for at in titles if at not in named))
    return [at for at in named if 2 * len(labels[at] & others) <= len(labels[at])]


def box_columns(
    table: InputTable, columns: list[int], doubtful: list[int], items: list[int]
) -> list[int]:
    """Leave out notes, and refuse flags such as `is_gold`, among the `doubtful` tick boxes.

    A column named as notes is a class only if it is ticked as the other columns are.
    """
    prefixed = [at for at in columns if re.match(r"(is|was)[ _-]", spelling(table.names[at]))]
    for at in doubtful:
        key = header_key(table.names[at])
        suspect = _MAYBE_FLAGS.fullmatch(key) or (
            at in prefixed and 2 * len(prefixed) < len(columns)
        )
        if _FLAGS.fullmatch(key) or (suspect and _by_item(table, at, items)):
            raise ValueError(
                f"Column {shown([table.names[at]])} of {table.source} may hold a flag for the "
                "row, not a class. List the columns of the classes with labels=."
            )
    named = [at for at in doubtful if is_notes(table.names[at])]
    others = (table.column(at) for at in columns if named and at not in named)
    marks = {"0", "1", "true", "false"}.union(*map(labels_in, others))
    notes = [at for at in named if not set() < labels_in(table.column(at)) <= marks]
    return _without(table, columns, notes, "notes")


def _by_item(table: InputTable, at: int, items: list[int]) -> bool:
    """Whether a tick box is the same in all the rows of each item, and items recur."""
    item, first = combinations(table.column(key).codes for key in items)
    states = box_states(table.column(at))
    return len(first) < len(item) and bool((states == states[first][item]).all())


def check_overflow(table: InputTable, at: int, options: Options) -> None:
    """Catch a label that a comma without quotes has pushed into the next column, of free text."""
    if not table.as_typed or at + 1 == len(table.names) or options.sep not in ("auto", ",", ", "):
        return
    texts, named = table.fetch(at + 1), is_notes(table.names[at + 1])
    # Remarks have spaces and, unlike the item's own text, are not in every row.
    if not (named or (texts.eq("").any() and texts.str.contains(" ", regex=False).any())):
        return
    cells, notes = table.column(at), table.column(at + 1).used()
    labels = labels_in(cells) | set(map(spelling, listed(options.classes)))
    bare = np.array([note.casefold().partition("|")[0] in labels for note in notes.values], bool)
    prose = (" " in note and labels.isdisjoint(_split(note)) for note in notes.values)
    if not bare.any() or not (named or any(prose)):
        return
    for row in np.flatnonzero(bare[notes.codes] & ~cells.blank()):
        if not _split(notes.at(row)) <= _split(cells.at(row)):
            raise ValueError(
                f"Column {table.names[at + 1]!r} holds the bare label {shown([notes.at(row)])} in "
                f"{table.place(row)}, so it may have slipped out of {table.names[at]!r}. If so, "
                "join the labels with '|'. If it is a note, pass sep='|' to say so."
            )


def _split(text: str) -> set[str]:
    return {spelling(part) for part in _BREAKS.split(text)} - {""}


def check_columns(table: InputTable, columns: dict[int, Coded], keyword: str) -> None:
    """Catch a column of other data: it shares no label with the columns of answers."""
    words = {at: labels_in(column) for at, column in columns.items()}
    seen = Counter(chain.from_iterable(words.values()))
    alone = [at for at, own in words.items() if own and all(seen[word] == 1 for word in own)]
    longest = max((len(label.split()) for label in seen if seen[label] > 1), default=0)
    for at in alone if longest else ():
        n_filled = (~columns[at].blank()).sum()
        wordy = len(table) >= 10 and any(len(label.split()) > longest for label in words[at])
        message = (
            f"Column {shown([table.names[at]])} of {table.source} shares no label with the "
            "others, so it may not hold answers. List the columns that do with "
            f"{keyword}=, or pass classes=."
        )
        if (n_filled >= 10 or wordy) and len(words[at]) > n_filled / 2:
            raise ValueError(message)
        # An item may well have a label of its own, but then people agree on it.
        if n_filled >= 3 and (keyword == "annotators" or len(words[at]) >= n_filled):
            warn(message)


def check_rows(table: InputTable, cells: list[Coded], ids: Coded) -> None:
    """Catch a file's real header below a full-width title, and its row of totals."""
    if not table.as_typed or len(table) < 3:
        return
    if _TOTALS.fullmatch(spelling(ids.at(-1))) and _own_words(cells, len(table) - 1):
        raise ValueError(
            f"{shown([ids.at(-1)])} in {table.place(len(table) - 1)} looks like a row of totals. "
            "Remove it, or pass classes= if it holds answers."
        )
    first = [column.at(0) for column in cells]
    if len(set(first) - {"", None}) == len(first) > 1 and _own_words(cells, 0):
        warn(
            f"The cells {shown(first, 3)} in {table.place(0)} share no label with the other rows. "
            "If they are the header, remove what stands above it; if not, pass classes=."
        )


def _own_words(cells: list[Coded], row: int) -> bool:
    """Whether a row shares no label with the others, whose labels do recur."""
    rows = np.arange(len(cells[0]))
    own = set().union(*(labels_in(column.take(rows == row)) for column in cells))
    others = [column.take(rows != row) for column in cells]
    rest = set().union(*map(labels_in, others))
    return (
        bool(own) and own.isdisjoint(rest) and len(rest) < sum((~c.blank()).sum() for c in others)
    )
