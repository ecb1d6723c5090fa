"""What every layout and every reader makes of its source: a row for each answer given."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crowdsets._annotations.ids import Coded
from crowdsets._engine.answers import Array, pointers

Place = Callable[[int], str]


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
    place: Place = lambda row: "a row"  # where a row is, for a message
    numbered: bool = False  # whether the item ids are only the positions of the source's rows

    def __len__(self) -> int:
        return len(self.item)

    @classmethod
    def join(cls, parts: Sequence[Records]) -> Records:
        starts = pointers(sizes := np.array([len(part) for part in parts]))

        def place(row: int) -> str:
            at = int(np.searchsorted(starts, row, side="right")) - 1
            return parts[at].place(row - starts[at])

        def column(name: str, absent: Any = None) -> Any:
            columns = [getattr(part, name) for part in parts]
            if all(own is None for own in columns):
                return None
            fill: Any = Coded.constant if absent is None else np.repeat
            full = [fill(absent, sizes[at]) if c is None else c for at, c in enumerate(columns)]
            return Coded.join(full) if absent is None else np.concatenate(full)

        return cls(
            column("item"),
            column("annotator"),
            column("cells"),
            column("time") if all(part.time is not None for part in parts) else None,
            sum((part.left_out for part in parts), Counter()),
            [label for part in parts for label in part.named_classes],
            parts[0].separators,
            column("offered"),
            column("closed", True),
            column("confidence", np.nan),
            sum((part.clues for part in parts), Counter()),
            sum((part.merged for part in parts), Counter()),
            place,
            all(part.numbered for part in parts),
        )
