"""The questions of an export, and which of them is meant when the user names none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain
from typing import Any

import numpy as np

from crowdsets._annotations.build import counted
from crowdsets._annotations.ids import Coded, is_blank, objects, shown
from crowdsets._annotations.options import Refusal, listed
from crowdsets._annotations.table import InputTable, header_key
from crowdsets._engine.answers import Array

_LISTED = 8  # questions in a message


class Kind(Enum):
    """What the export shows a question to be."""

    BOXES = auto()  # tick boxes, which go before a single choice
    UNCLEAR = auto()  # may be tick boxes, and so is a rival to both
    CHOICE = auto()  # one value an answer
    OTHER = auto()  # free text, a ranking or the task's data: never read unless it is named


@dataclass
class Question:
    """One question, with an entry for each row of the export's table."""

    cells: Coded  # None where it was not answered
    kind: Kind
    classes: list[Any] = field(default_factory=list)  # that the export names, ticked or not
    offered: Coded | None = None  # the options of each row, where the export lists them
    yes: Array | None = None  # the replies, if each cell is the one label that was asked about
    aliases: set[Any] = field(default_factory=set)
    problem: str = ""  # why it cannot be read


@dataclass
class Export:
    """One file, with a row for each time that a person answered an item."""

    table: InputTable
    questions: dict[Any, Question]
    time: Any = None  # the column
    prefixes: tuple[str, ...] = ()  # of columns that hold the user's own data


def cells_of(rows: Iterable[Any]) -> Coded:
    """A column of lists of labels, or None, in which equal lists are kept once."""
    seen: dict[str, tuple[int, Any]] = {}
    codes = np.fromiter((seen.setdefault(repr(r), (len(seen), r))[0] for r in rows), np.intp)
    return Coded(codes, objects(row for _, row in seen.values()))


def questions_of(answers: list[dict[Any, Any]], tick_boxes: Iterable[Any]) -> dict[Any, Question]:
    """Questions from each row's ``{question: labels}``."""
    sure = dict.fromkeys(tick_boxes)
    return {
        name: Question(
            cells_of(row.get(name) for row in answers), Kind.BOXES if name in sure else Kind.CHOICE
        )
        for name in dict.fromkeys(chain(chain.from_iterable(answers), sure))
    }


def _is_free_text(cells: Coded) -> bool:
    """Options recur. Text seldom does."""
    cells = cells.take(~cells.blank()).used()
    once = [str(cell) for cell in cells.values[np.bincount(cells.codes) == 1]]
    wordy = sum(len(text.split(" > ")[-1].split()) for text in once) > 2 * len(once)
    return 2 * len(once) > len(cells) and (wordy or len(once) >= 8)


def _plausible(found: list[tuple[Any, Question]]) -> list[Any]:
    """The questions that the export's own marks leave. A lone one may still be free text."""
    best = Kind.BOXES if any(q.kind is Kind.BOXES for _, q in found) else Kind.CHOICE
    found = [(name, q) for name, q in found if q.kind in (best, Kind.UNCLEAR)]
    text = all(q.kind is not Kind.BOXES and _is_free_text(q.cells) for _, q in found)
    return [] if text else [name for name, _ in found]


def choose_question(exports: list[Export], question: Any) -> Any:
    """The question that the user named, or else the one plausible choice."""
    found = [pair for export in exports for pair in export.questions.items()]
    if question is None:
        names = _plausible(found)
    else:
        key = header_key(question)
        names = [name for name, _ in found if name == question] or [
            name for name, q in found if key in map(header_key, [name, *q.aliases])
        ]
    if len(set(names)) == 1:
        return names[0]
    sources = exports[0].table.source + f" and {len(exports) - 1} more" * (len(exports) > 1)
    if not found:
        reasons = counted(sum((export.table.left_out for export in exports), Counter[str]()))
        raise ValueError(
            f"There are no answers to a tick-box question in {sources}. Check the file and the "
            f"reader.{reasons and f' Left out: {reasons}.'}"
        )
    rivals = list({name: q for name, q in found if name in names or not names}.items())
    listing = [f"{shown([name])} (such as {_example(q.cells)})" for name, q in rivals[:_LISTED]]
    listing += [f"and {len(rivals) - _LISTED:,} more"] * (len(rivals) > _LISTED)
    problem = "is no sure question" if question is None else f"is no question {shown([question])}"
    raise Refusal(
        f"There {'are several questions' if names else problem} in {sources}. Choose one with "
        f"question=: {'; '.join(listing)}.",
        *({"question": name} for name, q in rivals if q.kind is not Kind.OTHER),
    )


def _example(cells: Coded) -> str:
    labels = (label for cell in cells.used().values for label in listed(cell))
    return shown([next((str(label)[:40] for label in labels if not is_blank(label)), "")])
