"""Tables with a row per answer: its labels in one cell, or a tick box in each column."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdsets._annotations.build import Records
from crowdsets._annotations.ids import Coded, is_blank, objects, shown, spelling
from crowdsets._annotations.options import listed
from crowdsets._annotations.strays import is_notes
from crowdsets._annotations.table import InputTable, combinations
from crowdsets._engine.answers import Array

Keys = tuple[list[int], list[int]]

# Spreadsheets save true and false in their user's language.
TRUE_FALSE = [("true", "false"), ("wahr", "falsch"), ("vrai", "faux"), ("verdadero", "falso")]
_BOXES = {
    **dict.fromkeys(["1", "1.00", "t", "yes", "y", "x", "on", "checked", "✓", "✔"], 1),
    **dict.fromkeys(["0", "0.00", "f", "no", "n", "off", "unchecked"], 0),
    **{word: state for pair in TRUE_FALSE for word, state in zip(pair, (1, 0), strict=True)},
}
_BLANK, _OTHER = -1, -2
_LAYOUT_ADVICE = (
    " For a column per annotator or per item use Annotations.from_wide, for a column per class "
    "Annotations.from_indicators; for a file, layout='wide' or layout='indicators'."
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
    time = table.first_of(*table.dialect.times) if time is None else time
    return Records(
        table.ids(keys[0], "item"),
        table.ids(keys[1], "annotator"),
        cells,
        None if time is None else table.column(table.locate(time, "time")),
        table.left_out,
    )


def label_column(table: InputTable, labels: Any) -> list[int]:
    outputs = table.dialect.answer_columns(table) if labels == "labels" else []
    return table.lookup(labels) or (outputs if len(outputs) == 1 else [])


def long_records(
    table: InputTable,
    item: Any = "item",
    annotator: Any = "annotator",
    labels: Any = "labels",
    time: Any = None,
) -> Records:
    """A row for each answer, or for each tick."""
    if isinstance(labels, list | Mapping) or (
        isinstance(labels, tuple) and labels not in table.names
    ):
        return indicator_records(table, item, annotator, labels, time)
    keys = key_columns(table, item, annotator, _LAYOUT_ADVICE)
    found = label_column(table, labels)
    at = found[0] if len(found) == 1 else table.locate(labels, "labels", _LAYOUT_ADVICE)
    table.prepare([*keys[0], *keys[1], at])
    table.drop_non_answers(keys[1])
    records = keyed_records(table, keys, table.column(at), time)
    records.separators = table.dialect.separators
    return records


def box_states(column: Coded) -> Array:
    """For each row 1 if ticked, 0 if not, -1 if blank and -2 if the cell is no tick box."""
    column = column.distinct()
    states = [_BLANK if is_blank(v) else _BOXES.get(spelling(v), _OTHER) for v in column.values]
    return np.array(states, dtype=np.int8)[column.codes]


def is_box(column: Coded) -> bool:
    return bool((box_states(column) != _OTHER).all())


def is_mostly_box(column: Coded) -> bool:
    """Whether a column is meant as a tick box, even if some cells are amiss."""
    states = box_states(column)
    return bool((states >= 0).sum() >= (states == _OTHER).sum())


def box_cells(table: InputTable, columns: list[int], names: list[Any], advice: str = "") -> Coded:
    """The names of the ticked columns in each row; None where all are blank."""
    states = np.array([box_states(table.column(at)) for at in columns])
    if (states == _OTHER).any():
        which, row = np.argwhere(states == _OTHER)[0]
        raise ValueError(
            f"Column {table.names[columns[which]]!r} holds "
            f"{shown([table.column(columns[which]).at(row)])} in {table.place(row)}, which is not "
            f"0/1 or true/false. Mend it{advice}."
        )
    filled = (states != _BLANK).any(axis=0)
    codes, first = combinations([filled, *(states == 1)])
    classes = objects(names)
    cells = (classes[states[:, row] == 1].tolist() if filled[row] else None for row in first)
    return Coded(codes, objects(cells))


def indicator_records(
    table: InputTable,
    item: Any = "item",
    annotator: Any = "annotator",
    labels: Any = None,
    time: Any = None,
    classes: Any = None,
) -> Records:
    """A row for each answer and a column for each class."""
    keys = key_columns(table, item, annotator, _LAYOUT_ADVICE)
    table.drop_non_answers(keys[1])
    if labels is None:
        times = [] if time is None else [table.locate(time, "time")]
        taken = [*keys[0], *keys[1], *times]
        columns = (
            table.dialect.answer_columns(table) or table.choose(None, "labels", other_than=taken)[0]
        )
        named = [at for name in listed(classes) for at in table.matches(name)]
        if named:  # other columns are left alone, unless they may be a class spelled otherwise
            boxes = (at for at in columns if is_box(table.column(at)))
            columns = named if len(named) == len(classes) else sorted({*named, *boxes})
        names = [table.names[at] for at in columns]
        table.check_distinct(names, "classes")
        for at in set(columns).difference(named):
            if is_notes(table.names[at]) and not table.holds(at, {"0", "1", *TRUE_FALSE[0]}).all():
                raise ValueError(
                    f"Column {table.names[at]!r} of {table.source} may hold notes, not a class. "
                    "List the columns of the classes with labels=."
                )
    else:
        columns, names = table.choose(labels, "labels", other_than=[])
    if not columns:
        raise ValueError(f"There is no column for a class in {table.source}. Add one for each.")
    names = [table.dialect.class_name(name) for name in names]
    advice = ", or pass labels= the columns of the classes, or the one that holds the labels"
    records = keyed_records(table, keys, box_cells(table, columns, names, advice), time)
    records.named_classes = names
    return records


def holds_boxes(table: InputTable, keys: list[int]) -> bool:
    """Whether two or more columns beside the keys are tick boxes, and not all of them blank."""
    rest = (at for at in range(len(table.names)) if at not in keys and not table.is_unnamed(at))
    boxes = [
        column
        for column in map(table.column, table.dialect.answer_columns(table) or rest)
        if is_mostly_box(column)
    ]
    return len(boxes) > 1 and not all(column.blank().all() for column in boxes)
