"""What every layout and every reader makes of its source: a row for each answer given."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from crowdsets._annotations.ids import Coded, shown
from crowdsets._engine.answers import Array, pointers

Place = Callable[[int], str]


def _some_row(row: int) -> str:
    return "a row"


def _place_among(places: list[Place], starts: Array, row: int) -> str:
    part = int(np.searchsorted(starts, row, side="right")) - 1
    return places[part](row - starts[part])


def joined(parts: Sequence[Array | None], sizes: Sequence[int], absent: Any) -> Array | None:
    """Optional columns end to end, with `absent` in the rows of those that are None."""
    if all(part is None for part in parts):
        return None
    pairs = zip(parts, sizes, strict=True)
    return np.concatenate([np.full(n, absent) if part is None else part for part, n in pairs])


@dataclass
class Records:
    """Parallel columns with one entry for each answer given, repeats included."""

    item: Coded
    annotator: Coded
    cells: Coded  # the labels that were ticked
    time: Coded | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    named_classes: list[Any] = field(default_factory=list)  # by the source, ticked or not
    separators: tuple[str, ...] = ("|",)  # those the source may use, the likeliest first
    offered: Coded | None = None  # cells of the labels that were shown; a blank stands for all
    closed: Array | None = None  # False where `offered` only says what was asked; None is all True
    confidence: Array | None = None  # floats, NaN where missing
    clues: Counter[str] = field(default_factory=Counter)  # to what blanks mean; see `blanks`
    merged: Counter[str] = field(default_factory=Counter)
    place: Place = _some_row  # where a row is, for a message
    numbered: bool = False  # whether the item ids are only the positions of the source's rows

    def __len__(self) -> int:
        return len(self.item)

    @classmethod
    def join(cls, parts: Sequence[Records]) -> Records:
        times = [part.time for part in parts if part.time is not None]
        sizes, offered = [len(part) for part in parts], None
        if any(part.offered is not None for part in parts):
            offered = Coded.join([p.offered or Coded.constant(None, len(p)) for p in parts])
        return cls(
            Coded.join([part.item for part in parts]),
            Coded.join([part.annotator for part in parts]),
            Coded.join([part.cells for part in parts]),
            Coded.join(times) if len(times) == len(parts) else None,
            sum((part.left_out for part in parts), Counter()),
            [label for part in parts for label in part.named_classes],
            parts[0].separators,
            offered,
            joined([part.closed for part in parts], sizes, True),
            joined([part.confidence for part in parts], sizes, np.nan),
            sum((part.clues for part in parts), Counter()),
            sum((part.merged for part in parts), Counter()),
            partial(_place_among, [part.place for part in parts], pointers(np.array(sizes))),
            all(part.numbered for part in parts),
        )

    def describe(self, row: int) -> str:
        """Where a row is and whose it is, for a message."""
        item, annotator = (shown([ids.at(row)]) for ids in (self.item, self.annotator))
        return f"{self.place(row)} (item {item}, annotator {annotator})"

    def as_questions(self, yes: Array) -> Records:
        """Take each row's cell as the label asked about, and `yes` as the reply."""
        closed = np.zeros(len(self), dtype=bool)
        return replace(self, cells=self.cells.where(yes, []), offered=self.cells, closed=closed)
