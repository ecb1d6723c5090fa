"""Known truth from a table, such as a delivered file that an expert has corrected."""

from __future__ import annotations

import re
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from crowdsets._annotations import Annotations
from crowdsets._annotations.boxes import OTHER, YES, box_states
from crowdsets._annotations.build import build
from crowdsets._annotations.ids import Coded, objects, shown, spelling
from crowdsets._annotations.options import Options, listed, warn
from crowdsets._annotations.records import Records
from crowdsets._annotations.table import InputTable
from crowdsets._engine.answers import Array
from crowdsets.io._files import files
from crowdsets.io._formats import read_table
from crowdsets.io._writing import unmarked

_REPORT_COLUMNS = ("differs_from_vote", "vote_tie", "least_sure")
_PROBABILITY = re.compile(r"0?[.,](\d+)|\d([.,]\d+)?e-\d+")


def read_gold(
    path: Any,
    *,
    item: Any = "item",
    labels: Any = "labels",
    checked: Any = "checked",
    encoding: str = "utf-8",
    delimiter: str | None = None,
    sheet: str | int | None = None,
    **options: Any,
) -> pd.Series:
    """Read known truth from a table of `item` and `labels`, in any format of `read_annotations`.

    A blank is "no label". Where there is a `checked` column, as in a saved ``to_frame`` or
    ``item_report``, only the rows that it marks count. A model's output that has lost that column
    is refused.

    Parameters
    ----------
    path : path, open file, or a list of them
    item : str or list of str, default="item"
    labels : str, default="labels"
        By default also ``label``, or the only other column.
    checked : str or None, default="checked"
        The column that marks a row with ``TRUE``, ``x``, ``yes`` or ``1``. None counts every row.
    encoding, delimiter, sheet
        As in `read_annotations`.
    **options
        `sep`, `classes`, `repeats`, `none` and `blank`, as in `Annotations.from_long`.

    Returns
    -------
    Series
        A frozenset of labels for each item, indexed by its id: what ``fit`` takes as gold.

    Examples
    --------
    >>> from io import StringIO
    >>> read_gold(StringIO("item,labels,checked\\n007,cat,x\\n008,dog,\\n009,,x\\n")).to_dict()
    {'007': frozenset({'cat'}), '009': frozenset()}
    """
    # Ids and labels are matched to those of the answers later, whatever their letter case.
    settings = Options.of({"blank": "empty", "spellings": "keep", **options})
    wanted = [*listed(item), labels, *listed(checked)]
    parts = [
        _records(read_table(file, wanted), item, labels, checked)
        for file in files(path, encoding, delimiter, sheet)
    ]
    records = Records.join(parts)
    ids, cells = objects([]), objects([])
    if len(records.item):
        table = Annotations(*build(records, settings)).to_long()
        ids, cells = objects(table["item"]), objects(map(frozenset, table["labels"]))
    return pd.Series(cells, pd.Index(ids.tolist(), name="item", tupleize_cols=False), name="labels")


def _records(table: InputTable, item: Any, labels: Any, checked: Any) -> Records:
    keys = table.locate_all(item, "item")
    named = table.first_of("checked", "checked?") if checked == "checked" else checked
    marks = [] if named is None else [table.locate(named, "checked")]
    others = [at for at in range(len(table.names)) if at not in (*keys, *marks)]
    others = [at for at in others if not table.is_unnamed(at)]
    only = labels == "labels" and len(others) == 1
    at = others[0] if only else table.locate(labels, "labels")
    table.drop_non_answers(keys)
    # A delivered file has a column for each class, and a report of single labels has the vote.
    votes = table.matches("vote") if table.names[at] == "label" else []
    classes = set(map(_class_of, chain(table.names, *(table.column(v).values for v in votes))))
    if marks:
        table.leave_out(~marked_rows(table, marks[0]), None)
    elif checked is not None:
        _check_not_guessed(table, at)
    if not len(table):
        mark = " Mark each row that you have checked with an x." * bool(marks)
        warn(f"There is no gold in {table.source}.{mark}")
    ids, cells = table.ids(keys, "item"), table.column(at)
    if table.as_typed:
        ids, cells = (Coded(c.codes, objects(map(unmarked, c.values))) for c in (ids, cells))
    cells = Coded(cells.codes, objects(_split(cell, classes) for cell in cells.values))
    return Records(ids, Coded.constant("gold", len(table)), cells)


def _class_of(column: Any) -> str:
    return unmarked(str(column)).removeprefix("p_")


def _split(cell: Any, classes: set[Any]) -> Any:
    """The name of a known class is one label, whatever it holds."""
    readings = ([cell], cell.split("|")) if isinstance(cell, str) and cell else ()
    return next((labels for labels in readings if classes.issuperset(labels)), cell)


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
    return states == YES


def _check_not_guessed(table: InputTable, labels: int) -> None:
    """A model's output is known by its report's columns, or by its probabilities."""

    def decimals(at: int) -> int:
        cells = map(_PROBABILITY.fullmatch, map(str, table.column(at).used().values[:1000]))
        return max((len(cell[1] or cell[0]) for cell in cells if cell), default=0)

    cells = (label for cell in table.column(labels).used().values for label in listed(cell))
    ticked = {spelling(unmarked(part)) for cell in cells for part in str(cell).split("|")} - {""}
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
