"""The one place where records (item, annotator, cell) become answers."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from crowdsets._annotations.ids import Coded, blanks, objects, shown
from crowdsets._annotations.labels import one_spelling, read_ticks
from crowdsets._annotations.options import Options
from crowdsets._core.answers import Answers, Array, pointers

# MTurk writes US zone names, which pandas does not read.
_ZONES = {"PST": "-0800", "PDT": "-0700"}
_ZONE = re.compile("|".join(_ZONES))


class Parts(NamedTuple):
    """The arguments of `Annotations`."""

    answers: Answers
    item_ids: Array
    annotator_ids: Array
    classes: Array
    left_out: Mapping[str, int] | None = None
    merged: Mapping[str, int] | None = None


@dataclass
class Records:
    """Parallel columns with one entry for each answer given, repeats included."""

    item: Coded
    annotator: Coded
    cells: Coded
    time: Coded | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    offered: list[Any] = field(default_factory=list)  # classes named by the source
    separators: tuple[str, ...] = ("|",)  # those the source may use, the likeliest first

    @classmethod
    def join(cls, parts: Sequence[Records]) -> Records:
        times = [part.time for part in parts if part.time is not None]
        return cls(
            Coded.join([part.item for part in parts]),
            Coded.join([part.annotator for part in parts]),
            Coded.join([part.cells for part in parts]),
            Coded.join(times) if len(times) == len(parts) else None,
            sum((part.left_out for part in parts), Counter()),
            [label for part in parts for label in part.offered],
            parts[0].separators,
        )

    def take(self, rows: Array) -> Records:
        return replace(
            self,
            item=self.item.take(rows),
            annotator=self.annotator.take(rows),
            cells=self.cells.take(rows),
            time=None if self.time is None else self.time.take(rows),
        )


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)


def build(records: Records, options: Options) -> Parts:
    """Check the ids, split the cells, settle the repeats."""
    merged: Counter[str] = Counter()
    left_out = records.left_out.copy()
    item = _ids(records.item, "item", options, merged)
    records = replace(records, item=item)
    if options.blank == "skip":
        blank = records.cells.blank()
        left_out["blank cells"] += int(blank.sum())
        records = records.take(np.flatnonzero(~blank))
    if not len(records.item):
        reasons = f" Left out: {counted(left_out)}." if +left_out else ""
        raise ValueError(f"There are no answers. Give at least one row with an answer.{reasons}")
    annotator = _ids(records.annotator, "annotator", options, merged).sorted()
    cells = records.cells.used()
    if options.sep == "auto":
        options = replace(options, sep=_separator(cells.values, records.separators))
    ticks, classes = read_ticks(cells, options, records.offered, merged)
    answers = assemble(
        records.item, annotator, ticks[cells.codes], classes, options.repeats, merged, records.time
    )
    return Parts(answers, item.values, annotator.values, classes, left_out, merged)


def _separator(cells: Array, candidates: tuple[str, ...]) -> str:
    text = "".join(cell for cell in cells if isinstance(cell, str)) if candidates[1:] else ""
    return next((sep for sep in candidates if sep in text), candidates[0])


def _ids(column: Coded, what: str, options: Options, merged: Counter[str]) -> Coded:
    column, changed = one_spelling(column.distinct(), f"{what} id", options.spellings)
    merged[f"{what} ids spelled another way"] += changed
    if blanks(column.values).any():
        raise ValueError(f"An answer has no {what} id. Fill it in or remove the answer.")
    return column


def assemble(
    items: Coded,
    annotators: Coded,
    ticks: sparse.csr_array,
    classes: Array,
    repeats: str,
    merged: Counter[str],
    time: Coded | None = None,
) -> Answers:
    """One answer for each item and annotator, from rows whose ids have their final codes."""
    item, annotator = items.codes, annotators.codes
    shape = len(items.values), len(annotators.values)
    pair = item.astype(np.int64) * shape[1] + annotator
    in_order = np.sort(pair)
    if (in_order[1:] != in_order[:-1]).all():
        return Answers.from_codes(item, annotator, ticks, shape)

    order = np.argsort(pair, kind="stable")
    opens = np.append(True, in_order[1:] != in_order[:-1])
    group, starts = np.cumsum(opens) - 1, np.flatnonzero(opens)
    again = np.flatnonzero(~opens)
    differs = again[np.diff((ticks[order[again]] != ticks[order[again - 1]]).indptr) > 0]
    merged["identical repeats"] += len(again) - len(differs)
    if len(differs) and repeats == "error":
        rows = order[[differs[0] - 1, differs[0]]]
        raise _disagreement(
            items.at(rows[0]),
            annotators.at(rows[0]),
            [classes[ticks[[row]].indices] for row in rows],
        )
    if repeats == "union":
        merged["repeats united"] += len(differs)
        members = (np.ones(len(order), dtype=bool), order, pointers(np.bincount(group)))
        chosen, ticks = (
            order[starts],
            sparse.csr_array(members, shape=(len(starts), len(order))) @ ticks,
        )
    else:
        merged[f"differing repeats (the {repeats} kept)"] += len(differs)
        if time is not None and len(differs):
            disputed = np.flatnonzero(np.isin(group, group[differs]))
            times = _instants(time.take(order[disputed]))
            order[disputed] = order[disputed][np.lexsort((times, group[disputed]))]
        chosen = order[np.append(starts[1:], len(order)) - 1 if repeats == "last" else starts]
        ticks = ticks[chosen]
    return Answers.from_codes(item[chosen], annotator[chosen], ticks, shape)


def _disagreement(item: Any, annotator: Any, sets: list[Array]) -> ValueError:
    return ValueError(
        f"Annotator {shown([annotator])} answered item "
        f"{shown([item])} more than once and differently: [{shown(sets[0])}] "
        f"and [{shown(sets[1])}]. If each row is one tick, pass repeats='union'. If the answer was "
        "given again, pass repeats='last' or repeats='first'."
    )


def _instants(column: Coded) -> Array:
    """Numbers that sort as the times do."""
    column = column.distinct()
    times = pd.Series(column.values, dtype=object)
    advice = "Write times as 2025-03-01 14:30:00, or pass repeats='union'."
    numbers = pd.to_numeric(times.astype(str), errors="coerce")
    if numbers.notna().all():
        return numbers.to_numpy()[column.codes]
    texts = objects(_ZONE.sub(lambda zone: _ZONES[zone[0]], str(time)) for time in times)
    # "03/04/2025" has two readings: either will do if only one fits, or both give one order.
    orders = []
    for dayfirst in (False, True) if re.match(r"\d\d?[-/.]", texts[0]) else (False,):
        with warnings.catch_warnings(action="ignore"):
            read = pd.to_datetime(
                texts, errors="coerce", utc=True, format="mixed", dayfirst=dayfirst
            )
        if read.isna().any():
            raise ValueError(
                f"The time {shown(times[read.isna()], 1)} is needed to order repeated answers "
                f"but cannot be read. {advice}"
            )
        leads = [re.match(r"\d\d?(?=[-/.])", text) for text in texts]
        fields = read.tz_localize(None).day if dayfirst else read.month
        if all(not lead or int(lead[0]) == n for lead, n in zip(leads, fields, strict=True)):
            orders.append(read.to_series().rank(method="dense").to_numpy())
    if not orders or not np.array_equal(orders[0], orders[-1]):
        raise ValueError(
            f"The order of repeated answers depends on whether the day or the month comes first "
            f"in times such as {shown(times, 2)}. {advice}"
        )
    return orders[0][column.codes]
