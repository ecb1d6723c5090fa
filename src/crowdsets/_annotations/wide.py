"""Tables with a column per annotator, or a column per item as forms have."""

from __future__ import annotations

import re
from collections import Counter
from itertools import chain
from typing import Any

import numpy as np

from crowdsets._annotations.build import Records
from crowdsets._annotations.ids import Coded, is_blank, objects, shown, spelling
from crowdsets._annotations.options import listed, warn
from crowdsets._annotations.table import Table

# Columns that Google Forms and Microsoft Forms add beside the questions.
FORM_TIMES = ("Completion time", "Timestamp")
FORM_PEOPLE = ("Email Address", "Username", "Email", "Name")
_FORM_EXTRAS = ("ID", "Start time", "Last modified time", "Score", "Total score", "Total points")
_NOTES = re.compile(r"\b(remark|note|comment|feedback)s?\b", re.IGNORECASE)
_BREAKS = re.compile(r"""[|;,\n/\[\]{}'"]""")


def is_form(table: Table) -> bool:
    """Whether the table has the column of times that Google Forms and Microsoft Forms add."""
    return bool(table.matches(*FORM_TIMES)) and not table.lookup("item")


def _row_ids(table: Table, name: Any, what: str) -> tuple[list[int], Coded]:
    """The columns that say what each row of a wide table is, and the ids."""
    index, advice = table.index, f" Pass {what}=None if the rows have no ids but their place."
    unnamed = name == what and not table.lookup(name)
    if unnamed and table.first_row:
        name = table.names[0]
    elif unnamed and index is not None and None not in index.names:
        name = list(index.names)
    elif unnamed and index is not None and index.dtype.kind not in "iu":
        name = None
    if name is None:
        if what == "annotator" or table.first_row:
            table.drop_non_answers([])
        ids = Coded.of(np.arange(table.n_rows) + table.first_row if index is None else index)
        return [], ids if table.rows is None else ids.take(table.rows)
    columns = table.find_all(name, what, advice)
    table.drop_non_answers(columns)
    ids = table.ids(columns, what)
    if unnamed and table.first_row and len(ids.distinct().values) < len(ids):
        raise ValueError(
            f"The first column of {table.source}, {name!r}, repeats values, so it may not hold "
            f"the {what} ids. Name the column that does with {what}=.{advice}"
        )
    return columns, ids


def _respondent(table: Table) -> Any:
    """The column of a form that names its respondents, or None if they are anonymous."""
    for name in FORM_PEOPLE:
        for at in table.matches(name):
            if not (table.column(at).blank() | table.holds(at, {"anonymous"})).all():
                return table.names[at]
    return None


def wide_records(
    table: Table,
    item: Any = "item",
    annotators: Any = None,
    annotator: Any = None,
    items: Any = None,
    time: Any = None,
    classes: Any = None,
) -> Records:
    """A row for each item and a column for each annotator, or the other way round."""
    by_item = item != "item" or annotators is not None
    by_annotator = annotator is not None or items is not None
    if by_item and by_annotator:
        raise ValueError(
            "Pass item= and annotators= if each row is an item, or annotator= and items= if each "
            "row is an annotator, but not both."
        )
    taken: list[int] = []
    form = not by_item and is_form(table)
    if form:
        taken = [at for n in (*FORM_TIMES, *FORM_PEOPLE, *_FORM_EXTRAS) for at in table.matches(n)]
        annotator = _respondent(table) if annotator is None else annotator
        time = table.names[table.matches(*FORM_TIMES)[0]] if time is None else time
    elif annotator is None:
        annotator = "annotator"
    if not (by_item or by_annotator):
        by_annotator = form or bool(table.lookup("annotator") and not table.lookup("item"))
    if by_annotator:
        keyword, chosen, (keys, rows) = "items", items, _row_ids(table, annotator, "annotator")
    else:
        keyword, chosen, (keys, rows) = "annotators", annotators, _row_ids(table, item, "item")
    times = [] if time is None else [table.find(time, "time")]
    columns, headers = table.choose(chosen, keyword, other_than=[*taken, *keys, *times])
    _check_headers(table, headers, keyword)
    if chosen is None and classes is None:
        _check_no_notes(table, columns, keyword)

    row = np.tile(np.arange(len(table)), len(columns))
    across = Coded(np.repeat(np.arange(len(columns)), len(table)), objects(headers))
    ids = (across, rows.take(row)) if by_annotator else (rows.take(row), across)
    cells = Coded.join([table.column(at) for at in columns])
    when = table.column(times[0]).take(row) if times else None
    separators = (";", "|", ",") if form else ("|",)
    return Records(*ids, cells, when, table.left_out, separators=separators)


def _check_no_notes(table: Table, columns: list[int], keyword: str) -> None:
    """Catch a column of notes or data: it shares no label with the columns of answers."""
    words = {}
    for at in columns:
        cells = (cell for cell in table.column(at).used().values if not is_blank(cell))
        texts = dict.fromkeys(str(label) for cell in cells for label in listed(cell))
        words[at] = {spelling(part) for text in texts for part in _BREAKS.split(text)} - {""}
    seen = Counter(chain.from_iterable(words.values()))
    alone = [at for at, own in words.items() if own and all(seen[word] == 1 for word in own)]
    for at in alone if max(seen.values(), default=0) > 1 else ():
        n_filled = (~table.column(at).blank()).sum()
        message = (
            f"Column {table.names[at]!r} of {table.source} shares no label with the others, so it "
            f"may not hold answers. List the columns that do with {keyword}=, or pass classes=."
        )
        if _NOTES.search(str(table.names[at])) or (
            n_filled >= 10 and len(words[at]) > n_filled / 2
        ):
            raise ValueError(message)
        if n_filled >= 3 and keyword == "annotators":
            warn(message)


def _check_headers(table: Table, headers: list[Any], keyword: str) -> None:
    if not headers:
        raise ValueError(f"There are no answers: {table.source} has no columns for {keyword}.")
    column = Coded.of(objects(headers)).distinct()
    repeated = column.values[np.bincount(column.codes) > 1]
    if len(repeated):
        raise ValueError(
            f"Several columns of {table.source} are called {shown(repeated)}. Give each of the "
            f"{keyword} its own name."
        )
