"""Tables with a column per annotator, or a column per item as forms have."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdsets._annotations.build import Records
from crowdsets._annotations.ids import Coded, is_blank, objects, shown, spelling
from crowdsets._annotations.table import Table

# Columns that Google Forms and Microsoft Forms add beside the questions.
FORM_TIMES = ("Completion time", "Timestamp")
FORM_PEOPLE = ("Email Address", "Username", "Email", "Name")
_FORM_EXTRAS = ("ID", "Start time", "Last modified time", "Score", "Total score", "Total points")


def is_form(table: Table) -> bool:
    """Whether the table starts as Google Forms and Microsoft Forms start theirs."""
    return any(at < 3 for at in table.matches(*FORM_TIMES)) and not table.lookup("item")


def _row_ids(table: Table, name: Any, what: str) -> tuple[list[int], Coded]:
    """The columns that say what each row of a wide table is, and the ids."""
    index = table.index
    if name == what and not table.lookup(name):
        if table.first_row:
            name = table.names[0]
        elif index is not None and any(level is not None for level in index.names):
            name = list(index.names)
        elif index is not None and index.dtype.kind not in "iu":
            name = None
        else:
            table.find(name, what, f" Pass {what}=None if the rows have no ids but their index.")
    columns = [] if name is None else table.find_all(name, what)
    if columns:
        table.drop_non_answers(columns)
        return columns, table.ids(columns, what)
    if what == "annotator":
        table.drop_non_answers([])
    ids = Coded.of(np.arange(table.n_rows) + table.first_row if index is None else index)
    return [], ids if table.rows is None else ids.take(table.rows)


def _respondent(table: Table) -> Any:
    """The column of a form that names its respondents, or None if they are anonymous."""
    for name in FORM_PEOPLE:
        for at in table.matches(name):
            named = table.where(at, lambda v: not is_blank(v) and spelling(v) != "anonymous")
            if named.any():
                return table.names[at]
    return None


def wide_records(
    table: Table,
    item: Any = "item",
    annotators: Any = None,
    annotator: Any = None,
    items: Any = None,
    time: Any = None,
) -> Records:
    """A row for each item and a column for each annotator, or the other way round."""
    by_item = item != "item" or annotators is not None
    by_annotator = annotator is not None or items is not None
    if by_item and by_annotator:
        raise ValueError(
            "Pass item= and annotators= if each row is an item, or annotator= and items= if each "
            "row is an annotator, but not both."
        )
    extras: list[int] = []
    if not by_item and is_form(table):
        by_annotator = True
        extras = [at for n in (*FORM_TIMES, *FORM_PEOPLE, *_FORM_EXTRAS) for at in table.matches(n)]
        annotator = _respondent(table) if annotator is None else annotator
        time = table.names[table.matches(*FORM_TIMES)[0]] if time is None else time
    elif not by_item and annotator is None and (items is not None or table.lookup("annotator")):
        by_annotator, annotator = items is not None or not table.lookup("item"), "annotator"
    what, keyword, name, chosen = (
        ("annotator", "items", annotator, items)
        if by_annotator
        else ("item", "annotators", item, annotators)
    )
    keys, rows = _row_ids(table, name, what)
    times = [] if time is None else [table.find(time, "time")]
    if chosen is None:
        width = len(table.names)
        columns = [at for at in range(width) if at not in {*keys, *times, *extras}]
        columns = [at for at in columns if table.names[at] != ""]
    else:
        columns = table.find_all(list(chosen) if isinstance(chosen, Mapping) else chosen, keyword)
    headers = (
        list(chosen.values())
        if isinstance(chosen, Mapping)
        else [table.names[at] for at in columns]
    )
    _check_headers(table, headers, keyword)

    row = np.tile(np.arange(len(table)), len(columns))
    across = Coded(np.repeat(np.arange(len(columns)), len(table)), objects(headers))
    ids = (across, rows.take(row)) if by_annotator else (rows.take(row), across)
    cells = Coded.join([table.column(at) for at in columns])
    when = table.column(times[0]).take(row) if times else None
    separators = (";", "|", ",") if extras else ("|",)
    return Records(*ids, cells, when, table.left_out, separators=separators)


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
