"""The columns that qualify an answer: what was offered, how sure it is, and a yes or a no."""

from __future__ import annotations

import re
from dataclasses import replace
from math import nan
from typing import Any

import numpy as np
from pandas.api.types import is_numeric_dtype

from crowdsets._annotations import blanks
from crowdsets._annotations.boxes import (
    BLANK,
    NO,
    YES,
    box_states,
    checked_states,
    is_box,
    is_mostly_box,
)
from crowdsets._annotations.ids import is_blank, shown, spelling
from crowdsets._annotations.markers import GAP_MARKERS
from crowdsets._annotations.options import Options, Refusal
from crowdsets._annotations.records import Records
from crowdsets._annotations.table import InputTable, combinations, header_key, varies_within
from crowdsets._engine.answers import Array

CLOSED = "offer_is_closed"  # the column beside `offered`; False marks questions per label
# A column of a few words under such a name may well be the reply to each row's label.
_REPLIES = re.compile(r"answer|response|reply|value|vote|judge?ment|decision|verdict|applies")


def qualifier_columns(table: InputTable, options: Options, taken: list[int]) -> dict[str, int]:
    """The columns for `offered` and `confidence`. Those `taken` for other roles are not found."""
    names = {"offered": options.offered, "confidence": options.confidence, CLOSED: "auto"}
    found = {keyword: table.optional(name, keyword) for keyword, name in names.items()}
    return {
        keyword: at
        for keyword, at in found.items()
        if at is not None and not (at in taken and names[keyword] == "auto")
    }


def qualified(
    records: Records, table: InputTable, columns: dict[str, int], options: Options
) -> Records:
    """The records with the offers and confidences of `qualifier_columns`."""
    if "offered" in columns:
        records = replace(records, offered=table.column(columns["offered"]))
        if CLOSED in columns:
            records.closed = checked_states(table, [columns[CLOSED]])[0] != NO
    if (at := columns.get("confidence")) is None:
        return records
    numbers = _confidences(table, at)
    if not (wrong := np.isinf(numbers)).any():
        return replace(records, confidence=numbers)
    if options.confidence != "auto" or np.isfinite(numbers).any():
        raise Refusal(
            f"Column {table.names[at]!r} holds {shown([table.column(at).at(wrong.argmax())])} in "
            f"{table.place(wrong.argmax())}, but a confidence must be a finite number, higher for "
            "surer. Turn words into numbers, or pass confidence=None to do without.",
            {"confidence": None},
        )
    records.left_out["confidences in words (only numbers are used)"] += int(wrong.sum())
    return records


def _confidences(table: InputTable, at: int) -> Array:
    """A column as `_number` reads it."""
    raw = table.fetch(at)
    if hasattr(raw, "to_numpy") and is_numeric_dtype(raw.dtype):
        numbers = raw.to_numpy(dtype=float, na_value=nan, copy=True)
        return numbers if table.rows is None else numbers[table.rows]
    column = table.column(at).used()
    numbers = np.fromiter(map(_number, column.values), float, len(column.values))
    if len({str(v).rstrip().endswith("%") for v in column.values[np.isfinite(numbers)]}) > 1:
        raise Refusal(
            f"Column {table.names[at]!r} of {table.source} has numbers with and without a percent "
            "sign, so their scale is unclear. Write them all in one way, or pass confidence=None.",
            {"confidence": None},
        )
    return numbers[column.codes]


def _number(cell: Any) -> float:
    """A number, also as people type it ("85%", "0,85"). NaN for a gap, and infinity for a word."""
    try:
        return float(cell.replace(",", ".").rstrip("% ") if isinstance(cell, str) else cell)
    except (TypeError, ValueError, OverflowError):
        return nan if is_blank(cell) or spelling(cell) in GAP_MARKERS else float("inf")


def reply_column(
    table: InputTable, options: Options, records: Records, taken: list[int]
) -> int | None:
    """The column that says yes or no to each row's label, if the table is of that kind.

    To pass over such a column would turn every no into a tick, so one that may be it is an error.
    """
    if options.answer != "auto":
        return table.optional(options.answer, "answer")
    rest = [at for at in range(len(table.names)) if at not in taken and at not in table.faults]
    for at in set(table.matches("answer")).intersection(rest):
        if is_mostly_box(table.column(at)) and not is_box(records.cells):
            return at if (box_states(table.column(at)) != BLANK).any() else None
    put_to_all = bool(rest) and _labels_are_given(records)
    for at in rest:
        name = table.names[at]
        if not ((named := _REPLIES.fullmatch(header_key(name))) or put_to_all):
            continue
        column = table.column(at).used()
        if len(column.values) > 12 or (column.codes == column.codes[0]).all():
            continue
        boxes = set(np.unique(box_states(column))) - {BLANK} == {YES, NO}
        words = named and all(len(str(value).split()) < 4 for value in column.values)
        varies = boxes and varies_within(records.item.codes, column.codes)
        if varies or (words and (boxes or put_to_all or header_key(name) == "answer")):
            reading = f"pass answer={name!r}" if boxes else "write its cells as yes and no"
            raise Refusal(
                f"Column {name!r} of {table.source} may say yes or no to each row's label. If "
                f"so, {reading}; if not, pass answer=None.",
                *({"answer": choice} for choice in [name] * boxes + [None]),
            )
    return None


def _labels_are_given(records: Records) -> bool:
    """Whether the labels look like questions: an item's annotators all have rows for the same."""
    rows = np.flatnonzero(records.item.codes < 2000)  # these items will do
    item, annotator, cells = (
        c.codes[rows] for c in (records.item, records.annotator, records.cells)
    )
    n_items, asked, answers = (len(combinations([item, c])[1]) for c in (item, cells, annotator))
    return answers < 0.8 * len(rows) or (n_items == asked and 2 * asked <= len(rows))


def as_questions(records: Records, table: InputTable, at: int, options: Options) -> Records:
    """The records of a table with a row per item, annotator and label."""
    if records.offered is not None:
        raise ValueError(
            f"In {table.source} each row asks about one label, so the rows say what was shown. "
            "Pass offered=None, or answer=None if the labels are the ticks."
        )
    (states,) = checked_states(table, [at], " (a blank is no reply), or pass answer=None")
    if options.blank == "empty":
        states[states == BLANK] = NO
    replied = states != BLANK
    if (unlabelled := records.cells.blank() & replied).any():
        raise ValueError(
            f"There is a yes or no but no label in {table.place(unlabelled.argmax())}. Fill in "
            "the label that was asked about, or remove the row."
        )
    records = replace(records, cells=records.cells.where(replied, [])).as_questions(states == YES)
    records.clues = blanks.box_clues([states == YES, states == NO, ~replied], records.annotator)
    records.clues.update([blanks.QUESTIONS, *[blanks.INFERRED_OFFERS] * (options.answer == "auto")])
    return records
