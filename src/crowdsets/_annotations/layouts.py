"""Making records of a table in each layout: long, indicators or wide."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pandas.api.types import is_numeric_dtype

from crowdsets._annotations import dialects, marks, strays
from crowdsets._annotations.build import Records
from crowdsets._annotations.ids import Coded, is_blank, is_numbering, objects, shown, spelling
from crowdsets._annotations.marks import BLANK, NO, YES, box_states, checked_states, is_box
from crowdsets._annotations.options import Options, Refusal, listed
from crowdsets._annotations.table import ALIASES, InputTable
from crowdsets._engine.answers import Array

Keys = tuple[list[int], list[int]]
CLOSED = "offer_is_closed"  # the column beside `offered`; False marks questions per label


def key_columns(table: InputTable, item: Any, annotator: Any) -> Keys:
    """The columns of the item and of the annotator."""
    annotators = [] if table.author else table.locate_all(annotator, "annotator")
    items = table.locate_all(item, "item")
    if items == annotators:
        raise ValueError("One column cannot name both the item and the annotator. Name two.")
    return items, annotators


def keyed_records(table: InputTable, keys: Keys, cells: Coded, time: Any) -> Records:
    time = table.first_of(*dialects.TIMES) if time is None else time
    ids = table.ids(keys[0], "item"), table.ids(keys[1], "annotator")
    times = None if time is None else table.column(table.locate(time, "time"))
    return Records(*ids, cells, times, table.left_out, place=table.place)


def label_column(table: InputTable, labels: Any) -> list[int]:
    outputs = dialects.output_columns(table) if labels == "labels" else []
    return table.lookup(labels) or (outputs if len(outputs) == 1 else [])


def long_records(
    table: InputTable, item: Any, annotator: Any, labels: Any, time: Any, options: Options
) -> Records:
    """A row for each answer, for each tick, or for each question about a label."""
    if isinstance(labels, list | tuple | Mapping) and labels not in table.names:
        return indicator_records(table, item, annotator, labels, time, options)
    keys, found = key_columns(table, item, annotator), label_column(table, labels)
    at = found[0] if len(found) == 1 else table.locate(labels, "labels")
    main = [*keys[0], *keys[1], at]
    table.drop_non_answers(keys[1])
    records = keyed_records(table, keys, dialects.label_cells(table, at), time)
    records.separators = ("|", "\n") if dialects.is_crowdflower(table) else ("|",)
    if options.blank == "skip" and options.classes is not None:  # so NA is known to be no class
        (records.cells,), records.merged = marks.without_markers([records.cells], options)
    taken = main + qualify(records, table, options, main)
    if (reply := _replies(table, options, records, taken)) is not None:
        return as_questions(records, table, reply, options)
    if at + 1 not in [*taken, *table.faults]:
        strays.check_overflow(table, at, options)
    records.clues = marks.cell_clues([table.names[own] for own in main], records.cells)
    return records


def indicator_records(
    table: InputTable, item: Any, annotator: Any, labels: Any, time: Any, options: Options
) -> Records:
    """A row for each answer and a column for each class."""
    keys = key_columns(table, item, annotator)
    table.drop_non_answers(keys[1])
    records = keyed_records(table, keys, Coded.constant(None, len(table)), time)
    taken, outputs = [*keys[0], *keys[1]], dialects.output_columns(table)
    if labels is None:
        taken += [] if time is None else [table.locate(time, "time")]
        # Tick boxes under the names of the qualifiers are classes.
        named = {at: table.column(at) for n in ("offered", "confidence") for at in table.matches(n)}
        ticked = [at for at, own in named.items() if is_box(own) and not own.blank().all()]
        taken += qualify(records, table, options, taken + ticked)
        taken += named.keys() - ticked
        columns = outputs or table.choose(None, "labels", taken)[0]
        declared = [at for name in listed(options.classes) for at in table.matches(name)]
        if declared:  # other columns are left alone, unless they may be a class spelled otherwise
            others = columns if len(declared) != len(options.classes) else ()
            columns = sorted({*declared, *(at for at in others if is_box(table.column(at)))})
        table.check_distinct(names := [table.names[at] for at in columns], "classes")
        strays.check_boxes(table, columns, declared, records.item)
    else:
        columns, names = table.choose(labels, "labels", [])
        qualify(records, table, options, taken + columns)
    if not columns:
        raise ValueError(f"There is no column for a class in {table.source}. Add one for each.")
    names = [dialects.OUTPUT.sub("", name) if isinstance(name, str) else name for name in names]
    words = [marks.box_word(table.column(at)) for at in columns]
    blank = np.array([table.column(at).blank() for at in columns])
    if any(words) and all(word or rows.all() for word, rows in zip(words, blank, strict=True)):
        states = np.where(blank, BLANK, YES)
        if not isinstance(labels, Mapping):  # a box that nobody ticked does not show its class
            states, names = states[~blank.all(axis=1)], list(filter(None, words))
            table.check_distinct(names, "classes")
    else:
        states = checked_states(table, columns, ", or list the classes' columns in labels=")
    filled = states != BLANK
    records.cells = marks.name_cells(states == YES, names, filled.any(axis=0))
    records.named_classes = names
    # A platform leaves blank the boxes that nobody touched.
    if options.blank != "empty" and not records.offered and not outputs:
        records.clues = marks.box_clues(states, records.annotator)
        if not filled.all():
            records.offered = marks.name_cells(filled, names, ~filled.all(axis=0))
            records.closed = np.zeros(len(records), dtype=bool)
            records.clues[marks.INFERRED_OFFERS] += 1
    return records


def _row_ids(table: InputTable, name: Any, what: str) -> tuple[list[int], Coded]:
    """The columns that say what each row of a wide table is, and the ids."""
    index, unnamed = table.index, name == what and not table.lookup(name)
    if unnamed and table.first_row:
        name = table.names[0]
    elif unnamed and index is not None and (index.name is not None or index.dtype.kind not in "iu"):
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
    keyword, chosen = ("items", items) if by_annotator else ("annotators", annotators)
    keys, rows = _row_ids(table, *((annotator, "annotator") if by_annotator else (item, "item")))
    time = None if time is None else table.locate(time, "time")
    offered = None if by_annotator else table.optional(options.offered, "offered")
    others = [*form, *keys, *listed(time), *table.matches("offered"), *listed(offered)]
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
    cells, gaps = marks.without_markers(cells, options, table.source, by_tool=not form)
    whole = Coded.join(cells)
    if options.classes is None and table.as_typed and len(table) > 2:
        strays.check_rows(table, whole, rows)

    row = np.tile(np.arange(len(table)), len(columns))
    across = Coded(np.repeat(np.arange(len(columns)), len(table)), objects(headers))
    ids = (across, rows.take(row)) if by_annotator else (rows.take(row), across)
    time, offers = (None if at is None else table.column(at).take(row) for at in (time, offered))
    records = Records(*ids, whole, time, table.left_out, offered=offers, merged=gaps)
    records.separators = (";", "|", ",") if form else ("|",)
    records.numbered = not (by_annotator or keys) and is_numbering(table.index)
    records.clues[marks.WIDE] += 1
    return replace(records, place=lambda at: table.place(row[at]))


def qualify(records: Records, table: InputTable, options: Options, taken: list[int]) -> list[int]:
    """Add the offers and confidences, and give their columns. Those `taken` have other roles."""
    names = {"offered": options.offered, "confidence": options.confidence, CLOSED: "auto"}
    offered, sure, closed = columns = [table.optional(names[key], key, taken) for key in names]
    if offered is not None:
        records.offered = table.column(offered)
        records.closed = None if closed is None else checked_states(table, [closed])[0] != NO
    if sure is not None:
        records.confidence = _confidences(table, sure, options.confidence != "auto")
    return [at for at in columns if at is not None]


def _confidences(table: InputTable, at: int, named: bool) -> Array | None:
    if is_numeric_dtype(raw := table.fetch(at)):
        numbers = np.array(raw, dtype=float)[slice(None) if table.rows is None else table.rows]
        wrong = np.isinf(numbers)
    else:
        column = table.column(at).used()
        numbers = np.fromiter(map(_number, column.values), float, len(column.values))
        percent = np.array([str(cell).rstrip().endswith("%") for cell in column.values], bool)
        wrong = np.isinf(numbers) | (percent & (np.isfinite(numbers) & ~percent).any())
        numbers, wrong = numbers[column.codes], wrong[column.codes]
    if wrong.any() and (named or np.isfinite(numbers).any()):
        raise Refusal(
            f"Column {table.names[at]!r} holds {shown([table.column(at).at(wrong.argmax())])} in "
            f"{table.place(wrong.argmax())}, but confidences must be finite numbers, all with or "
            "all without a percent sign. Mend it, or pass confidence=None to do without.",
            {"confidence": None},
        )
    table.left_out["confidences in words (only numbers are used)"] += int(wrong.sum())
    return None if wrong.any() else numbers


def _number(cell: Any) -> float:
    """A number, also as people type it ("85%", "0,85"). NaN for a gap, and infinity for a word."""
    try:
        return float(cell.replace(",", ".").rstrip("% ") if isinstance(cell, str) else cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan if is_blank(cell) or spelling(cell) in marks.GAP_MARKERS else np.inf


def _replies(table: InputTable, options: Options, records: Records, taken: list[int]) -> int | None:
    """The column that says yes or no to each row's label, if the table is of that kind."""
    if options.answer != "auto":
        return table.optional(options.answer, "answer")
    rest = [at for at in range(len(table.names)) if at not in taken and at not in table.faults]
    for at in set(table.matches("answer")).intersection(rest):
        if marks.is_mostly_box(table.column(at)) and not is_box(records.cells):
            return at if (box_states(table.column(at)) != BLANK).any() else None
    if rest:
        strays.check_replies(table, rest, records)
    return None


def as_questions(records: Records, table: InputTable, at: int, options: Options) -> Records:
    """The records of a table with a row per item, annotator and label."""
    if records.offered is not None:
        raise ValueError("Rows that ask about one label take no offers. Pass offered=None.")
    (states,) = checked_states(table, [at], " (a blank is no reply), or pass answer=None")
    if options.blank == "empty":
        states[states == BLANK] = NO
    replied = states != BLANK
    if (unlabelled := records.cells.blank() & replied).any():
        raise ValueError(f"Fill in the label asked about in {table.place(unlabelled.argmax())}.")
    records.offered, records.closed = records.cells.where(replied, []), np.zeros_like(replied)
    records.cells = records.cells.where(states == YES, [])
    records.clues = marks.box_clues(states[None], records.annotator)
    records.clues.update([marks.QUESTIONS, *[marks.INFERRED_OFFERS] * (options.answer == "auto")])
    return records
