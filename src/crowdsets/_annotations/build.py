"""The one place where records (item, annotator, cell) become answers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from crowdsets._annotations.ids import Coded, shown
from crowdsets._annotations.labels import Ticks, one_spelling, read_ticks, tick_matrix
from crowdsets._annotations.options import Options
from crowdsets._annotations.times import instants
from crowdsets._engine.answers import Answers, Array, pointers


class NamedAnswers(NamedTuple):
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
    named_classes: list[Any] = field(default_factory=list)  # by the source, ticked or not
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
            [label for part in parts for label in part.named_classes],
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


def build(records: Records, options: Options) -> NamedAnswers:
    """Check the ids, split the cells, settle the repeats."""
    merged: Counter[str] = Counter()
    left_out = records.left_out.copy()
    item = checked_ids(records.item, "item", options, merged)
    records = replace(records, item=item)
    if options.blank == "skip":
        blank = records.cells.blank()
        left_out["blank cells"] += int(blank.sum())
        records = records.take(np.flatnonzero(~blank))
    if not len(records.item):
        reasons = f" Left out: {counted(left_out)}." if +left_out else ""
        raise ValueError(f"There are no answers. Give at least one row with an answer.{reasons}")
    annotator = checked_ids(records.annotator, "annotator", options, merged).sorted()
    cells = records.cells.used()
    if options.sep == "auto":
        options = replace(options, sep=separator(cells.values, records.separators))
    ticks = read_ticks(cells, options, records.named_classes, merged)
    answers = assemble(records.item, annotator, ticks, options.repeats, merged, records.time)
    return NamedAnswers(answers, item.values, annotator.values, ticks.classes, left_out, merged)


def separator(cells: Array, candidates: tuple[str, ...]) -> str:
    text = "".join(cell for cell in cells if isinstance(cell, str)) if candidates[1:] else ""
    return next((sep for sep in candidates if sep in text), candidates[0])


def checked_ids(column: Coded, what: str, options: Options, merged: Counter[str]) -> Coded:
    column, changed = one_spelling(column.distinct(), f"{what} id", options.spellings)
    merged[f"{what} ids spelled another way"] += changed
    if column.blank().any():
        raise ValueError(f"An answer has no {what} id. Fill it in or remove the answer.")
    return column


def assemble(
    items: Coded,
    annotators: Coded,
    ticks: Ticks,
    repeats: str,
    merged: Counter[str],
    time: Coded | None = None,
) -> Answers:
    """One answer for each item and annotator, from rows whose ids have their final codes."""
    n_annotators = len(annotators.values)
    bits = n_annotators.bit_length()
    pair = np.left_shift(items.codes, bits, dtype=np.int64)
    pair |= annotators.codes
    order, pair = _sort(pair)
    opens = np.append(True, pair[1:] != pair[:-1])
    sets, cell = ticks.sets, ticks.cell.astype(np.int32)[order]
    if not opens.all():
        group, starts = np.cumsum(opens) - 1, np.flatnonzero(opens)
        again = np.flatnonzero(~opens)
        differs = again[np.diff((sets[cell[again]] != sets[cell[again - 1]]).indptr) > 0]
        merged["identical repeats"] += len(again) - len(differs)
        if len(differs) and repeats == "error":
            row, at = order[differs[0]], differs[0]
            both = [ticks.classes[sets[[code]].indices] for code in cell[at - 1 : at + 1]]
            raise _disagreement(items.at(row), annotators.at(row), both)
        if repeats == "union":
            merged["repeats united"] += len(differs)
            members = tick_matrix(np.append(starts, len(cell)), cell, sets.shape[0])
            sets, cell = (members @ sets).sorted_indices(), np.arange(len(starts))
        else:
            merged[f"differing repeats (the {repeats} kept)"] += len(differs)
            if time is not None and len(differs):
                disputed = np.flatnonzero(np.isin(group, group[differs]))
                times = instants(time.take(order[disputed]))
                cell[disputed] = cell[disputed][np.lexsort((times, group[disputed]))]
            cell = cell[np.append(starts[1:], len(cell)) - 1 if repeats == "last" else starts]
        pair = pair[starts]
    chosen = sets[cell]
    return Answers(
        pointers(np.bincount(pair >> bits, minlength=len(items.values))),
        pair.astype(np.int32) & ((1 << bits) - 1),
        chosen.indptr.astype(np.int64),
        chosen.indices.astype(np.int32, copy=False),
        n_annotators,
        len(ticks.classes),
    )


def _sort(keys: Array) -> tuple[Array, Array]:
    """The stable order of non-negative integers, and those (overwritten) in that order."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return order, keys[order]
    # Sorting keys that carry their own position is several times faster than argsort.
    order = np.arange(len(keys))
    keys <<= bits
    keys |= order
    keys.sort()
    np.bitwise_and(keys, (1 << bits) - 1, out=order)
    keys >>= bits
    return order, keys


def _disagreement(item: Any, annotator: Any, sets: list[Array]) -> ValueError:
    return ValueError(
        f"Annotator {shown([annotator])} answered item "
        f"{shown([item])} more than once and differently: [{shown(sets[0])}] "
        f"and [{shown(sets[1])}]. If each row is one tick, pass repeats='union'. If the answer was "
        "given again, pass repeats='last' or repeats='first'."
    )
