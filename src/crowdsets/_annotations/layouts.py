"""Tables with a row per answer: its labels in one cell, or a tick box in each column."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdsets._annotations import blanks, boxes, dialects, markers, qualifiers, strays
from crowdsets._annotations.boxes import BLANK, YES, is_box, name_cells
from crowdsets._annotations.ids import Coded
from crowdsets._annotations.options import Options, listed
from crowdsets._annotations.records import Records
from crowdsets._annotations.table import InputTable

Keys = tuple[list[int], list[int]]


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
    keys = key_columns(table, item, annotator)
    found = label_column(table, labels)
    at = found[0] if len(found) == 1 else table.locate(labels, "labels")
    main = [*keys[0], *keys[1], at]
    table.drop_non_answers(keys[1])
    records = keyed_records(table, keys, dialects.label_cells(table, at), time)
    records.separators = ("|", "\n") if dialects.is_crowdflower(table) else ("|",)
    if options.blank == "skip" and options.classes is not None:  # so NA is known to be no class
        (records.cells,), records.merged = markers.without_markers([records.cells], options)
    taken = main + qualifiers.qualify(records, table, options, main)
    if (reply := qualifiers.reply_column(table, options, records, taken)) is not None:
        return qualifiers.as_questions(records, table, reply, options)
    if at + 1 not in [*taken, *table.faults]:
        strays.check_overflow(table, at, options)
    records.clues = blanks.cell_clues([table.names[own] for own in main], records.cells)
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
        taken += qualifiers.qualify(records, table, options, taken + ticked)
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
        qualifiers.qualify(records, table, options, taken + columns)
    if not columns:
        raise ValueError(f"There is no column for a class in {table.source}. Add one for each.")
    names = [dialects.OUTPUT.sub("", name) if isinstance(name, str) else name for name in names]
    words = [boxes.box_word(table.column(at)) for at in columns]
    blank = np.array([table.column(at).blank() for at in columns])
    if any(words) and all(word or rows.all() for word, rows in zip(words, blank, strict=True)):
        states = np.where(blank, BLANK, YES)
        if not isinstance(labels, Mapping):  # a box that nobody ticked does not show its class
            states, names = states[~blank.all(axis=1)], list(filter(None, words))
            table.check_distinct(names, "classes")
    else:
        states = boxes.checked_states(table, columns, ", or list the classes' columns in labels=")
    filled = states != BLANK
    records.cells = name_cells(states == YES, names, filled.any(axis=0))
    records.named_classes = names
    # A platform leaves blank the boxes that nobody touched.
    if options.blank != "empty" and not records.offered and not outputs:
        records.clues = blanks.box_clues(states, records.annotator)
        if not filled.all():
            records.offered = name_cells(filled, names, ~filled.all(axis=0))
            records.closed = np.zeros(len(records), dtype=bool)
            records.clues[blanks.INFERRED_OFFERS] += 1
    return records
