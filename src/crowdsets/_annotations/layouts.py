"""The ways in which a table holds answers, each turned into records."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdsets._annotations.build import Records
from crowdsets._annotations.ids import Coded, is_blank, objects, shown, spelling
from crowdsets._annotations.options import listed
from crowdsets._annotations.table import Table, combinations
from crowdsets._core.answers import Array

_TOLOKA_OUTPUT = "output:"
_BOXES = {
    **dict.fromkeys(["1", "1.0", "true", "yes", "y", "x", "on", "checked"], 1),
    **dict.fromkeys(["0", "0.0", "false", "no", "n", "off", "unchecked"], 0),
}
_BLANK, _OTHER = -1, -2
# Columns that Google Forms and Microsoft Forms add beside the questions.
FORM_TIMES = ("Completion time", "Timestamp")
FORM_PEOPLE = ("Email Address", "Username", "Email", "Name")
_FORM_EXTRAS = ("ID", "Start time", "Last modified time", "Score", "Total score", "Total points")
_LAYOUT_ADVICE = (
    " For a column per annotator or per item use Annotations.from_wide, for a column per class "
    "Annotations.from_indicators; for a file, layout='wide' or layout='indicators'."
)


def _outputs(table: Table) -> list[int]:
    return [at for at, n in enumerate(table.names) if str(n).lower().startswith(_TOLOKA_OUTPUT)]


def _keys(table: Table, item: Any, annotator: Any) -> tuple[list[int], list[int]]:
    for name, keyword in ((item, "item"), (annotator, "annotator")):
        if isinstance(name, str):
            table.find(name, keyword, _LAYOUT_ADVICE)
    items, annotators = table.find_all(item, "item"), table.find_all(annotator, "annotator")
    table.drop_non_answers(annotators)
    return items, annotators


def _records(table: Table, keys: tuple[list[int], list[int]], cells: Coded, time: Any) -> Records:
    return Records(
        table.ids(keys[0], "item"),
        table.ids(keys[1], "annotator"),
        cells,
        None if time is None else table.column(table.find(time, "time")),
        table.left_out,
    )


def label_column(table: Table, labels: Any) -> list[int]:
    outputs = _outputs(table) if labels == "labels" else []
    return table.lookup(labels) or (outputs if len(outputs) == 1 else [])


def long_records(
    table: Table,
    item: Any = "item",
    annotator: Any = "annotator",
    labels: Any = "labels",
    time: Any = None,
) -> Records:
    """A row for each answer, or for each tick."""
    if isinstance(labels, list | Mapping):
        return indicator_records(table, item, annotator, labels, time)
    keys = _keys(table, item, annotator)
    found = label_column(table, labels)
    at = found[0] if len(found) == 1 else table.find(labels, "labels", _LAYOUT_ADVICE)
    return _records(table, keys, table.column(at), time)


def box_states(column: Coded) -> Array:
    """For each row 1 if ticked, 0 if not, -1 if blank and -2 if the cell is no tick box."""
    column = column.distinct()
    states = [_BLANK if is_blank(v) else _BOXES.get(spelling(v), _OTHER) for v in column.values]
    return np.array(states, dtype=np.int8)[column.codes]


def box_cells(table: Table, columns: list[int], names: list[Any]) -> Coded:
    """The names of the ticked columns in each row; None where all are blank."""
    states = np.array([box_states(table.column(at)) for at in columns])
    if (states == _OTHER).any():
        which, row = np.argwhere(states == _OTHER)[0]
        raise ValueError(
            f"Column {table.names[columns[which]]!r} holds "
            f"{shown([table.column(columns[which]).at(row)])} in {table.place(row)}, which is not "
            "0/1 or true/false. Mend it, or list the columns of the classes with labels=."
        )
    filled = (states != _BLANK).any(axis=0)
    codes, first = combinations([filled, *(states == 1)])
    classes = objects(names)
    cells = (classes[states[:, row] == 1].tolist() if filled[row] else None for row in first)
    return Coded(codes, objects(cells))


def box_columns(table: Table, taken: list[int]) -> list[int]:
    """The columns that stand for classes when the user names none."""
    others = (at for at, name in enumerate(table.names) if at not in taken and name != "")
    return _outputs(table) or list(others)


def indicator_records(
    table: Table,
    item: Any = "item",
    annotator: Any = "annotator",
    labels: Any = None,
    time: Any = None,
    classes: Any = None,
) -> Records:
    """A row for each answer and a column for each class."""
    keys = _keys(table, item, annotator)
    if labels is not None:
        columns = table.find_all(list(labels) if isinstance(labels, Mapping) else labels, "labels")
    else:
        times = [] if time is None else [table.find(time, "time")]
        columns = box_columns(table, [*keys[0], *keys[1], *times])
        named = [at for name in listed(classes) for at in table.matches(name)]
        if named:  # other columns are left alone, unless they too are tick boxes
            boxes = (at for at in columns if (box_states(table.column(at)) != _OTHER).all())
            columns = named if len(named) == len(classes) else sorted({*named, *boxes})
    if not columns:
        raise ValueError(f"There is no column for a class in {table.source}. Add one for each.")
    outputs = _outputs(table)
    names = [
        table.names[at][len(_TOLOKA_OUTPUT) :] if at in outputs else table.names[at]
        for at in columns
    ]
    if isinstance(labels, Mapping):
        names = list(labels.values())
    records = _records(table, keys, box_cells(table, columns, names), time)
    records.offered = names
    return records


def is_form(table: Table) -> bool:
    """Whether the table starts as Google Forms and Microsoft Forms start theirs."""
    return any(at < 3 for at in table.matches(*FORM_TIMES))


def _row_ids(table: Table, name: Any, what: str) -> tuple[list[int], Coded]:
    """The columns that say what each row of a wide table is, and the ids."""
    index = table.index
    if name == what and not table.lookup(name):
        if index is None and table.first_row:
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
    return Records(*ids, cells, when, table.left_out)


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
