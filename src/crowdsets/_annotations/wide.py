"""Tables with a column per annotator, or a column per item as forms have."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from crowdsets._annotations import blanks, dialects, markers, strays
from crowdsets._annotations.ids import Coded, is_numbering, objects
from crowdsets._annotations.options import Options, Refusal, listed
from crowdsets._annotations.records import Records
from crowdsets._annotations.table import ALIASES, InputTable


def _row_ids(table: InputTable, name: Any, what: str) -> tuple[list[int], Coded]:
    """The columns that say what each row of a wide table is, and the ids."""
    index, unnamed = table.index, name == what and not table.lookup(name)
    if unnamed and table.first_row:
        name = table.names[0]
    elif unnamed and index is not None and (index.name or index.dtype.kind not in "iu"):
        name = None if None in index.names else list(index.names)
    if name is None or (isinstance(name, list) and not name):
        if what == "annotator" or table.first_row:
            table.drop_non_answers([])
        ids = Coded.of(np.arange(table.n_rows) + table.first_row if index is None else index)
        ids = ids.map(lambda number: f"{table.prefix}{number}") if table.prefix else ids
        return [], ids if table.rows is None else ids.take(table.rows)
    columns = table.locate_all(name, what)
    table.drop_non_answers(columns)
    ids = table.ids(columns, what)
    if unnamed and table.first_row and len(ids.distinct().values) < len(ids):
        raise Refusal(
            f"The first column of {table.source}, {name!r}, repeats values, so it may not hold "
            f"the {what} ids. {what}= names those, or is None for rows without ids."
        )
    return columns, ids


def wide_records(
    table: InputTable,
    item: Any,
    annotators: Any,
    annotator: Any,
    items: Any,
    time: Any,
    options: Options,
) -> Records:
    """A row for each item and a column for each annotator, or the other way round."""
    by_item = item != "item" or annotators is not None
    by_annotator = annotator is not None or items is not None
    if by_item and by_annotator:
        raise ValueError("Pass item= and annotators=, or annotator= and items=, but not both.")
    form = [] if by_item else dialects.form_columns(table)
    if form:
        annotator = dialects.respondent(table) if annotator is None else annotator
        time = table.first_of(*dialects.FORM_TIMES) if time is None else time
    elif annotator is None:
        annotator = "annotator"
    if not (by_item or by_annotator):
        people = table.lookup("annotator") or table.across in ("item", *ALIASES["item"])
        by_annotator = bool(form or (people and not table.lookup("item")))
    if by_annotator:
        keyword, chosen, (keys, rows) = "items", items, _row_ids(table, annotator, "annotator")
    else:
        keyword, chosen, (keys, rows) = "annotators", annotators, _row_ids(table, item, "item")
    times = [] if time is None else [table.locate(time, "time")]
    offered = None if by_annotator else table.optional(options.offered, "offered")
    others = [*form, *keys, *times, *table.matches("offered"), *listed(offered)]
    columns, headers = table.choose(chosen, keyword, others)
    if chosen is None and table.lookup("annotator") and set(table.lookup("labels")) & set(columns):
        raise ValueError(f"The layout is not wide: {table.source} has a row per answer.")
    if chosen is None and by_annotator:
        n_columns, columns = len(columns), [c for c in columns if not table.column(c).blank().all()]
        table.left_out["columns without an answer"] += n_columns - len(columns)
        headers = [table.names[at] for at in columns]
    if not headers:
        raise ValueError(f"There are no answers: {table.source} has no columns for {keyword}.")
    table.check_distinct(headers, keyword)
    if table.as_typed and keys:  # as Markdown's fence, or a dash in a row of units
        bare = np.all([table.column(at).blank() for at in columns], axis=0)
        bare[bare] = [not str(own).strip("`~-=_*") for own in rows.at(bare)]
        table.leave_out(bare, "rows of punctuation")
        rows = rows.take(~bare)
    cells = [table.column(at) for at in columns]
    if chosen is None:
        named, titles = (dict(zip(headers, own, strict=True)) for own in (cells, headers))
        strays.check_columns(named, titles, keyword, table.source, options.classes)
    cells, gaps = markers.without_markers(cells, options, table.source, by_tool=not form)
    whole = Coded.join(cells)
    if options.classes is None and table.as_typed and len(table) > 2:
        strays.check_rows(table, whole, rows)

    row = np.tile(np.arange(len(table)), len(columns))
    across = Coded(np.repeat(np.arange(len(columns)), len(table)), objects(headers))
    ids = (across, rows.take(row)) if by_annotator else (rows.take(row), across)
    return Records(
        *ids,
        cells=whole,
        time=table.column(times[0]).take(row) if times else None,
        left_out=table.left_out,
        separators=(";", "|", ",") if form else ("|",),
        offered=None if offered is None else table.column(offered).take(row),
        clues=Counter([blanks.WIDE]),
        merged=gaps,
        numbered=not (by_annotator or keys) and is_numbering(table.index),
        place=lambda at: table.place(row[at]),
    )
