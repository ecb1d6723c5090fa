"""What the readers of all platforms share: choosing the question and joining the files."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from crowdsets._annotations import Annotations
from crowdsets._annotations.build import build, counted
from crowdsets._annotations.ids import Coded, is_blank, objects, shown
from crowdsets._annotations.layouts import key_columns, keyed_records
from crowdsets._annotations.options import Options, listed
from crowdsets._annotations.records import Records
from crowdsets._annotations.table import InputTable, header_key
from crowdsets.io._files import File, files

Reader = TypeVar("Reader", bound=Callable[..., Annotations])

KEYWORDS = """annotator_from_file : bool, default=False
        Each file holds one person's answers, and its name is the annotator's id.
    encoding : str, default="utf-8"
    **options
        `classes`, `repeats`, `none`, `blank` and `spellings`, as in `Annotations.from_long`.
        `repeats` is "last" by default: an answer given twice counts once, the latest."""


def documented(reader: Reader) -> Reader:
    """Fill in the keywords that all readers share."""
    reader.__doc__ = reader.__doc__ and reader.__doc__.replace("{keywords}", KEYWORDS)
    return reader


@dataclass
class Question:
    """One question's cells, with one for each row of the export's table; None if not answered."""

    cells: Coded
    tick_boxes: bool  # False if it may as well be a single choice, free text or data
    offered: list[Any] = field(default_factory=list)
    like_data: bool = False  # never read unless it is named
    aliases: set[Any] = field(default_factory=set)


@dataclass
class Export:
    """One file, with a row for each time that a person answered an item."""

    table: InputTable
    questions: dict[Any, Question]
    time: Any = None  # the column
    prefixes: tuple[str, ...] = ()  # of columns that hold the user's own data


def questions_of(answers: list[dict[Any, Any]], tick_boxes: Iterable[Any]) -> dict[Any, Question]:
    """Questions from each row's ``{question: labels}``."""
    sure, rows = dict.fromkeys(tick_boxes), np.arange(len(answers))
    return {
        name: Question(Coded(rows, objects(row.get(name) for row in answers)), name in sure)
        for name in dict.fromkeys(chain(*answers, sure))
    }


def json_cell(text: str, column: Any) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"The cell {shown([text])} in column {column!r} is not valid JSON ({error}). "
            "Spreadsheets cut long cells: read the file as it was exported."
        ) from None


def parse_exports(
    platform: str, path: Any, parse: Callable[[File], Export], encoding: str, from_file: bool
) -> list[Export]:
    exports = []
    for file in files(path, encoding):
        try:
            exports.append(parse(file))
        except (KeyError, TypeError, AttributeError, IndexError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{file.name} is not shaped like an export of {platform} ({problem}). Export it "
                "again, or use the reader for its format."
            ) from error
        if from_file:
            exports[-1].table.author = file.label
    return exports


def choose_question(exports: list[Export], question: Any) -> Any:
    found = [pair for export in exports for pair in export.questions.items()]
    if question is None:
        names = [name for name, q in found if q.tick_boxes] or [name for name, _ in found]
    else:
        key = header_key(question)
        names = [name for name, _ in found if name == question] or [
            name for name, q in found if key in map(header_key, [name, *q.aliases])
        ]
    unsure = question is None and all(q.like_data for name, q in found if name in names)
    if len(set(names)) == 1 and not unsure:
        return names[0]
    sources = ", ".join(export.table.source for export in exports)
    if not found:
        reasons = ", ".join(filter(None, (counted(export.table.left_out) for export in exports)))
        raise ValueError(
            f"There are no answers to a tick-box question in {sources}. Check the file and the "
            f"reader.{reasons and f' Left out: {reasons}.'}"
        )
    examples = {name: _example(q.cells) for name, q in found if name in names or not names}
    listing = "; ".join(f"{name!r} (such as {example})" for name, example in examples.items())
    problem = f"is no question {question!r}"
    if names:
        problem = "are several questions" if len(examples) > 1 else "is no sure question"
    raise ValueError(f"There {problem} in {sources}. Choose one with question=: {listing}.")


def _example(cells: Coded) -> str:
    labels = (label for cell in cells.used().values for label in listed(cell))
    return shown([next((label for label in labels if not is_blank(label)), "")])


def _column_names(export: Export, names: Any) -> list[Any]:
    """The user's own fields can be named without the platform's prefix."""
    return [
        export.table.first_of(name, *(f"{prefix}{name}" for prefix in export.prefixes)) or name
        for name in listed(names)
    ]


def answers_of(
    exports: list[Export], question: Any, item: Any, annotator: Any, absent: str, /, **options: Any
) -> Annotations:
    """Build the answers to one question. `absent` is what no entry means: "empty" or "skip"."""
    settings = Options.of({"repeats": "last", **options})
    keys = [
        key_columns(e.table, _column_names(e, item), _column_names(e, annotator)) for e in exports
    ]
    name, parts = choose_question(exports, question), []
    for export, columns in zip(exports, keys, strict=True):
        table, asked = export.table, export.questions.get(name)
        if asked is None and absent == "empty" and len(table):
            raise ValueError(f"Nobody answered {name!r} in {table.source}. Leave that file out.")
        cells = asked.cells if asked else Coded(np.zeros(len(table), np.intp), objects([None]))
        if absent == "skip":
            unanswered = cells.blank()
            table.leave_out(unanswered, "without an answer to the question")
            cells = cells.take(~unanswered)
        parts.append(keyed_records(table, columns, cells, export.time))
        parts[-1].named_classes = asked.offered if asked else []
    return Annotations(*build(Records.join(parts), settings))
