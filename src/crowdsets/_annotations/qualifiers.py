"""The columns that qualify an answer: what was offered, how sure it is, and a yes or a no."""

from __future__ import annotations

import re
from math import nan
from typing import Any

import numpy as np
from pandas.api.types import is_numeric_dtype

from crowdsets._annotations import blanks, boxes
from crowdsets._annotations.boxes import BLANK, NO, YES, box_states, checked_states
from crowdsets._annotations.ids import is_blank, shown, spelling
from crowdsets._annotations.markers import GAP_MARKERS
from crowdsets._annotations.options import Options, Refusal
from crowdsets._annotations.records import Records
from crowdsets._annotations.table import InputTable, combinations, header_key, varies_within
from crowdsets._engine.answers import Array

CLOSED = "offer_is_closed"  # the column beside `offered`; False marks questions per label
# A column of a few words under such a name may well be the reply to each row's label.
_REPLIES = re.compile(r"answer|response|reply|value|vote|judge?ment|decision|verdict|applies")


def qualify(records: Records, table: InputTable, options: Options, taken: list[int]) -> list[int]:
    """Add the offers and confidences, and give their columns. Those `taken` have other roles."""
    names = {"offered": options.offered, "confidence": options.confidence, CLOSED: "auto"}
    found = (table.optional(name, keyword, taken) for keyword, name in names.items())
    offered, sure, closed = columns = list(found)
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
        if boxes.is_mostly_box(table.column(at)) and not boxes.is_box(records.cells):
            return at if (box_states(table.column(at)) != BLANK).any() else None
    put_to_all = bool(rest) and _labels_are_given(records)
    for at in rest:
        named = _REPLIES.fullmatch(key := header_key(name := table.names[at]))
        column = table.column(at).used() if named or put_to_all else None
        if column is None or not 1 < len(column.values) <= 12:
            continue
        yes_no = set(np.unique(box_states(column))) - {BLANK} == {YES, NO}
        words = named and all(len(str(value).split()) < 4 for value in column.values)
        varies = yes_no and varies_within(records.item.codes, column.codes)
        if varies or (words and (yes_no or put_to_all or key == "answer")):
            reading = f"pass answer={name!r}" if yes_no else "write its cells as yes and no"
            raise Refusal(
                f"Column {name!r} of {table.source} may say yes or no to each row's label. If "
                f"so, {reading}; if not, pass answer=None.",
                *({"answer": choice} for choice in [name] * yes_no + [None]),
            )
    return None


def _labels_are_given(records: Records) -> bool:
    """Whether the labels look like questions: an item's annotators all have rows for the same."""
    rows = np.flatnonzero(records.item.codes < 2000)  # these items will do
    columns = [own.codes[rows] for own in (records.item, records.cells, records.annotator)]
    n_items, asked, answers = (len(combinations([columns[0], own])[1]) for own in columns)
    return answers < 0.8 * len(rows) or (n_items == asked and 2 * asked <= len(rows))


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
    records.clues = blanks.box_clues(states[None], records.annotator)
    records.clues.update([blanks.QUESTIONS, *[blanks.INFERRED_OFFERS] * (options.answer == "auto")])
    return records
