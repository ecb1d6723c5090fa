"""Tables with a row per answer: its labels in one cell, or a tick box in each column."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdsets._annotations import blanks, dialects, markers, qualifiers, strays
from crowdsets._annotations.boxes import (
    BLANK,
    NO,
    YES,
    box_word,
    checked_states,
    is_box,
    name_cells,
)
from crowdsets._annotations.ids import Coded, shown
from crowdsets._annotations.options import Options, listed
from crowdsets._annotations.records import Records
from crowdsets._annotations.table import InputTable

Keys = tuple[list[int], list[int]]

_LAYOUT_ADVICE = (
    " For a column per annotator or per item use Annotations.from_wide, for a column per class "
    "Annotations.from_indicators."
)


def key_columns(table: InputTable, item: Any, annotator: Any, advice: str = "") -> Keys:
    """The columns of the item and of the annotator."""
    annotators = [] if table.author else table.locate_all(annotator, "annotator", advice)
    items = table.locate_all(item, "item", advice)
    if items == annotators:
        raise ValueError(
            f"Column {shown(table.names[at] for at in items)} cannot name both the item and the "
            "annotator. Name two columns with item= and annotator=."
        )
    return items, annotators


def keyed_records(table: InputTable, keys: Keys, cells: Coded, time: Any) -> Records:
    time = table.first_of(*dialects.TIMES) if time is None else time
    return Records(
        table.ids(keys[0], "item"),
        table.ids(keys[1], "annotator"),
        cells,
        None if time is None else table.column(table.locate(time, "time")),
        table.left_out,
        place=table.place,
    )


def label_column(table: InputTable, labels: Any) -> list[int]:
    outputs = dialects.output_columns(table) if labels == "labels" else []
    return table.lookup(labels) or (outputs if len(outputs) == 1 else [])


def long_records(
    table: InputTable, item: Any, annotator: Any, labels: Any, time: Any, options: Options
) -> Records:
    """A row for each answer, for each tick, or for each question about a label."""
    if isinstance(labels, list | Mapping) or (
        isinstance(labels, tuple) and labels not in table.names
    ):
        return indicator_records(table, item, annotator, labels, time, options)
    keys = key_columns(table, item, annotator, _LAYOUT_ADVICE)
    found = label_column(table, labels)
    at = found[0] if len(found) == 1 else table.locate(labels, "labels", _LAYOUT_ADVICE)
    table.prepare([*keys[0], *keys[1], at])
    table.drop_non_answers(keys[1])
    records = keyed_records(table, keys, dialects.label_cells(table, at), time)
    records.separators = ("|", "\n") if dialects.is_crowdflower(table) else ("|",)
    if options.blank == "skip" and options.classes is not None:  # so NA is known to be no class
        (records.cells,), records.merged = markers.without_markers([records.cells], options)
    taken = [*keys[0], *keys[1], at]
    extras = qualifiers.qualifier_columns(table, options, taken)
    records = qualifiers.qualified(records, table, extras, options)
    taken += extras.values()
    if (reply := qualifiers.reply_column(table, options, records, taken)) is not None:
        return qualifiers.as_questions(records, table, reply, options)
    if at + 1 not in [*taken, *table.faults]:
        strays.check_overflow(table, at, options)
    records.clues = blanks.cell_clues(table, [*keys[0], *keys[1], at], records.cells)
    return records


def _class_columns(table: InputTable, item: Coded, taken: list[int], classes: Any) -> list[int]:
    """The columns of tick boxes, where the user has not listed them."""
    columns = dialects.output_columns(table) or table.choose(None, "labels", taken)[0]
    named = [at for name in listed(classes) for at in table.matches(name)]
    if named:  # other columns are left alone, unless they may be a class spelled otherwise
        boxes = (at for at in columns if is_box(table.column(at)))
        columns = named if len(named) == len(classes) else sorted({*named, *boxes})
    table.check_distinct([table.names[at] for at in columns], "classes")
    strays.check_boxes(table, columns, [at for at in columns if at not in named], item)
    return columns


def indicator_records(
    table: InputTable, item: Any, annotator: Any, labels: Any, time: Any, options: Options
) -> Records:
    """A row for each answer and a column for each class."""
    keys = key_columns(table, item, annotator, _LAYOUT_ADVICE)
    table.drop_non_answers(keys[1])
    if labels is None:
        taken = [*keys[0], *keys[1], *([] if time is None else [table.locate(time, "time")])]
        named = [*table.matches("offered"), *table.matches("confidence")]
        boxes = [at for at in named if _is_ticked(table.column(at))]  # classes of those names
        extras = qualifiers.qualifier_columns(table, options, [*taken, *boxes])
        taken += [*extras.values(), *set(named).difference(boxes)]
        columns = _class_columns(table, table.ids(keys[0], "item"), taken, options.classes)
        names = [table.names[at] for at in columns]
    else:
        columns, names = table.choose(labels, "labels", [])
        extras = qualifiers.qualifier_columns(table, options, [*keys[0], *keys[1], *columns])
    if not columns:
        raise ValueError(f"There is no column for a class in {table.source}. Add one for each.")
    names = [dialects.OUTPUT.sub("", name) if isinstance(name, str) else name for name in names]
    words, blank = zip(*((box_word(c), c.blank()) for c in map(table.column, columns)), strict=True)
    if any(words) and all(word or rows.all() for word, rows in zip(words, blank, strict=True)):
        states = np.where(blank, BLANK, YES)
        if not isinstance(labels, Mapping):  # a box that nobody ticked does not show its class
            states, names = states[~np.all(blank, axis=1)], list(filter(None, words))
            table.check_distinct(names, "classes")
    else:
        states = checked_states(table, columns, ", or list only the classes' columns in labels=")
    filled = states != BLANK
    cells = name_cells(states == YES, names, filled.any(axis=0))
    records = qualifiers.qualified(keyed_records(table, keys, cells, time), table, extras, options)
    records.named_classes = names
    # A platform leaves blank the boxes that nobody touched.
    if options.blank != "empty" and not records.offered and not dialects.output_columns(table):
        counts = ((states == state).sum(axis=0) for state in (YES, NO, BLANK))
        records.clues = blanks.box_clues(counts, records.annotator)
        if not filled.all():
            records.offered = name_cells(filled, names, ~filled.all(axis=0))
            records.closed = np.zeros(len(records), dtype=bool)
            records.clues[blanks.INFERRED_OFFERS] += 1
    return records


def _is_ticked(column: Coded) -> bool:
    return is_box(column) and not column.blank().all()
