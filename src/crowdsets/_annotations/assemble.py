"""Sorting rows into one answer for each item and annotator, and settling their repeats.

Until then, what the rows say is held as the `Answers` of a single item.
"""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from statistics import mode
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from scipy import sparse

from crowdsets._annotations.ids import Coded, objects, shown
from crowdsets._annotations.options import MAX_IMPLIED_BOXES, Refusal
from crowdsets._engine.answers import Answers, Array, Offers, owners, pointers

# MTurk and Google Forms write zones by name, and pandas reads only offsets.
_ZONE = re.compile(r"\b(?:GMT|UTC)[-+]\d\d?:?(\d\d)?|\b[A-Z]{3,4}\b")
_DATE = re.compile(r"^(\d\d?)[-/.](\d\d?)[-/.]")


def set_matrix(offsets: Array, codes: Array, n_classes: int) -> sparse.csr_array:
    """Sets x classes from runs of class codes in any order. Negative codes are left out."""
    real, shape = codes >= 0, (len(offsets) - 1, n_classes)
    index = np.int32 if len(codes) < 2**31 else np.int64
    entries = real[real], codes[real].astype(index), pointers(real)[offsets].astype(index)
    sets = sparse.csr_array(entries, shape=shape)
    sets.sum_duplicates()
    return sets


def as_rows(ticks: Any, boxes: Any = None, closed: Any = None, confidence: Any = None) -> Answers:
    """From sparse rows x classes of what was ticked and, if it is known, of what was shown."""

    def runs(sets: sparse.csr_array) -> tuple[Array, Array]:
        sets.sort_indices()
        return sets.indptr.astype(np.int64), sets.indices.astype(np.int32, copy=False)

    n_rows, n_classes = ticks.shape
    offers = None if boxes is None else Offers(*runs(boxes), closed)
    nobody = np.zeros(n_rows, dtype=np.int32)
    return Answers(np.array([0, n_rows]), nobody, *runs(ticks), 1, n_classes, offers, confidence)


def take_rows(rows: Answers, chosen: Array) -> Answers:
    return rows.subset(np.array([0, len(chosen)]), chosen)


def join_rows(parts: Sequence[Answers]) -> Answers:
    if any(part.offers for part in parts):
        check_implied(sum(p.n_answers for p in parts if not p.offers), parts[0].n_classes)
    return Answers.concat(parts)


def check_implied(n_answers: int, n_classes: int) -> None:
    if n_answers * n_classes > MAX_IMPLIED_BOXES:
        raise ValueError(
            f"Offering all {n_classes:,} classes to the {n_answers:,} answers without an offer "
            f"exceeds {MAX_IMPLIED_BOXES:,} boxes. Give every answer its offer, or none of them."
        )


def _sort(keys: Array) -> tuple[Array, Array]:
    """The stable order of non-negative integers, which are overwritten, and their `_opens`."""
    if int(keys.max(initial=0)).bit_length() + (bits := len(keys).bit_length()) > 63:
        keys = np.unique(keys, return_inverse=True)[1]
    # Sorting keys that carry their own position is several times faster than argsort.
    keys <<= bits
    keys |= (order := np.arange(len(keys)))
    keys.sort()
    np.bitwise_and(keys, (1 << bits) - 1, out=order)
    keys >>= bits
    return order, _opens(keys)


def _opens(keys: Array) -> Array:
    """Which of the sorted keys is the first of its run."""
    return np.append(True, keys[1:] != keys[:-1])[: len(keys)]


@dataclass(frozen=True)
class Assembly:
    """Whose each row is and when it was given, with the final codes of the ids.

    In the private methods, `opens` marks the starts of runs of repeats, and `origin` says where
    each row stands in these columns.
    """

    item: Coded
    annotator: Coded
    time: Coded | None
    classes: Array
    rule: str  # for repeats
    merged: Counter[str]  # counts what is merged

    def answers(self, said: Callable[[Array], Answers]) -> Answers:
        """One answer for each item and annotator. `said` gives the rows at some positions."""
        item, annotator, width = self.item.codes, self.annotator.codes, len(self.annotator.values)
        origin, opens = _sort(np.multiply(item, width, dtype=np.int64) + annotator)
        rows = said(origin)
        if not opens.all():
            asked = rows.offers and not rows.offers.closed.all()
            rows = (self._by_label if asked else self._by_rule)(rows, opens, origin)
            origin = origin[opens]
            item = item[origin]
        item_ptr = pointers(np.bincount(item, minlength=len(self.item.values)))
        annotator = annotator.astype(np.int32)[origin]
        return replace(rows, item_ptr=item_ptr, annotator=annotator, n_annotators=width)

    def _by_label(self, rows: Answers, opens: Array, origin: Array) -> Answers:
        """Open offers are questions per label: only those on the same label are repeats."""
        assert rows.offers
        run, box, row = np.cumsum(opens) - 1, rows.offers.box, owners(rows.offers.ptr)
        split = ((np.bincount(run) > 1) & (np.bincount(run, rows.offers.closed) == 0))[run[row]]
        starts = np.flatnonzero(split | _opens(row))
        keys = run[row[starts]] * rows.n_classes + (box * split)[starts]
        order, first = _sort(keys)
        offsets, source = np.append(starts, len(box)), row[starts[order]]
        ticked = np.where(rows.tick_matrix()[row, box], box, -1)
        sets = (set_matrix(offsets, codes, rows.n_classes)[order] for codes in (ticked, box))
        sure = None if rows.confidence is None else rows.confidence[source]
        questions = as_rows(next(sets), next(sets), rows.offers.closed[source], sure)
        questions = self._by_rule(questions, first, origin[source])
        return self._united(questions, _opens(run[source[first]]))

    def _by_rule(self, rows: Answers, opens: Array, origin: Array) -> Answers:
        again = np.flatnonzero(~opens)
        boxes = rows.tick_matrix() + rows.offer_matrix() if rows.offers else rows.tick_matrix()
        differs = again[np.diff((boxes[again] != boxes[again - 1]).indptr) > 0]
        self.merged["identical repeats"] += len(again) - len(differs)
        if len(differs) and self.rule == "error":
            raise self._disagreement(rows, differs[0], origin[differs[0]])
        if self.rule in ("error", "union"):
            self.merged["repeats united"] += len(differs)
            return self._united(rows, opens)
        self.merged[f"differing repeats (the {self.rule} kept)"] += len(differs)
        if rows.confidence is not None:
            sure = np.nan_to_num(rows.confidence, nan=np.inf)
            differs = np.append(differs, again[sure[again] != sure[again - 1]])
        order, run = np.arange(len(opens)), np.cumsum(opens)
        if self.time is not None and len(differs):
            disputed = np.flatnonzero(np.isin(run, run[differs]))
            times = instants(self.time.take(origin[disputed]))
            order[disputed] = disputed[np.lexsort((times, run[disputed]))]
        return take_rows(rows, order[np.roll(opens, -1) if self.rule == "last" else opens])

    def _united(self, rows: Answers, opens: Array) -> Answers:
        """Each run's ticks and boxes together, with the mean of its confidences."""
        starts, boxes, closed, sure = np.flatnonzero(opens), None, None, None
        edges = np.append(starts, len(opens))
        if offers := rows.offers:
            boxes = set_matrix(offers.ptr[edges], offers.box, rows.n_classes)
            closed = np.logical_and.reduceat(offers.closed, starts)
        if rows.confidence is not None:
            runs = pd.Series(rows.confidence).groupby(np.cumsum(opens))
            low, mean, high = runs.agg(["min", "mean", "max"]).to_numpy().T
            self.merged["answers whose confidences were averaged"] += int((low < high).sum())
            sure = np.where(low < high, mean, low)
        ticks = set_matrix(rows.tick_ptr[edges], rows.tick, rows.n_classes)
        return as_rows(ticks, boxes, closed, sure)

    def _disagreement(self, rows: Answers, at: int, origin: int) -> Refusal:
        offers, both = rows.offers, take_rows(rows, np.array([at - 1, at]))
        sets = [both.tick_matrix(), both.offer_matrix()][: 1 + bool(offers)]
        texts = [[f"[{shown(self.classes[own[[n]].indices], 4)}]" for own in sets] for n in (0, 1)]
        first, second = map(" out of ".join, texts)
        ticks = not offers or bool(offers.closed[at - 1 : at + 1].any())
        union = "If each row is one tick, pass repeats='union'. " * ticks
        return Refusal(
            f"Annotator {shown([self.annotator.at(origin)])} answered item "
            f"{shown([self.item.at(origin)])} more than once and differently: {first} and "
            f"{second}. {union}If it was given again, pass repeats='last' or repeats='first'.",
            *({"repeats": rule} for rule in ("last", "union")[: 1 + ticks]),
        )


@cache
def _offset(zone: str) -> str:
    """For an abbreviation, the offset that most zones in the time zone database mean by it."""
    if signed := re.fullmatch(r"...([-+])(\d\d?):?(\d\d)?", zone):  # as in GMT+5:30
        return f"{signed[1]}{signed[2]:0>2}{signed[3] or '00'}"
    zones = map(ZoneInfo, sorted(available_timezones()))
    times = (datetime(2020, month, 1, tzinfo=own) for own in zones for month in (1, 7))
    return mode([f"{time:%z}" for time in times if time.tzname() == zone] or [zone])


def instants(column: Coded) -> Array:
    """Numbers that sort as the times do. Values that no row uses still show the order of dates."""
    times = column.distinct()
    texts = pd.Series(times.values, dtype=object).map(str)
    numbers = pd.to_numeric(texts, errors="coerce")
    if numbers.notna().all():
        return numbers.to_numpy()[times.codes]
    # "03/04/2025" has two readings: either will do if only one fits, or both give one order.
    dates = [date for time in column.values if (date := _DATE.match(str(time)))]
    months = [at for at in (1, 2) if all(int(date[at]) <= 12 for date in dates)]
    orders = []
    for at in months or (1, 2):
        zoned = (_ZONE.sub(lambda zone: _offset(zone[0]), text) for text in texts)
        usual = objects(_DATE.sub(rf"\{at}/\{3 - at}/", text) for text in zoned)
        with warnings.catch_warnings(action="ignore"):
            read = pd.to_datetime(usual, errors="coerce", utc=True, format="mixed")
        orders.append(read.to_series().rank(method="dense").to_numpy())
    if len(unclear := texts[orders[0] != orders[-1]]):  # NaN differs from itself too
        raise ValueError(
            f"The time {shown(unclear[:1])} is needed to order repeated answers, but cannot be "
            "read or may start with the day or the month. Write times as 2025-03-01 14:30:00."
        )
    return orders[0][times.codes]
