"""Qualtrics: a row per response, below the columns' names, their titles and their import ids."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from crowdsets._annotations import Annotations
from crowdsets._annotations.blanks import WIDE
from crowdsets._annotations.boxes import name_cells
from crowdsets._annotations.build import build
from crowdsets._annotations.ids import Coded, objects, shown
from crowdsets._annotations.markers import without_markers
from crowdsets._annotations.options import Options, listed
from crowdsets._annotations.records import Records
from crowdsets._annotations.table import InputTable, header_key
from crowdsets.io import _exports
from crowdsets.io._files import files
from crowdsets.io._formats import read_table
from crowdsets.io._forms import items_among

COLUMNS = ("ResponseId", "StartDate", "EndDate", "RecordedDate", "Finished", "Progress")
_OWN = re.compile(
    r"(response(id|set)|(start|end|recorded)date|status|ipaddress|progress|duration.*|finished"
    r"|recipient.*|external(data)?reference|location.*|distributionchannel|userlanguage)"
)
_QUESTION_ID = re.compile(r'"(\d+_)?QID\d+([#_]x?\d+)*"')  # in a loop, or a row of a matrix
_NO_CHOICE = re.compile(r".*_(TEXT|DO(_.*)?|RANK|(First|Last) Click|Page Submit|Click Count)")
# The kinds of response that are not a respondent's, as text and as numbers.
_NOT_ANSWERS = {
    "previews and tests": {
        "survey preview",
        "survey test",
        "offline survey preview",
        "1",
        "2",
        "17",
    },
    "marked as spam": {
        "spam",
        "survey preview spam",
        "imported spam",
        "ex spam",
        "8",
        "9",
        "12",
        "40",
    },
}
_UNANSWERED = {"-99", "0"}  # the recodes for "seen but unanswered"
_BARE_COMMA = re.compile(r",(?!\s)")


def recognises(table: InputTable) -> bool:
    return bool(table.matches("ResponseId")) and _header_rows(table) > 0


def read_qualtrics(
    path: Any,
    *,
    items: Any = None,
    annotator: Any = "ResponseId",
    encoding: str = "utf-8",
    **options: Any,
) -> Annotations:
    """Read a Qualtrics export (CSV, TSV or Excel) in which each question is an item.

    A question is one column of joined choices, or a column for each choice. A blank is no answer,
    and the recodes for "seen but unanswered" are an empty one. Previews, tests and spam are left
    out, as are text entries and questions about the respondent.

    Parameters
    ----------
    path : path or list of paths
    items : list or dict, optional
        The questions that are items, such as ``["Q3", "Q4"]``; a dict also renames them.
    annotator : str, default="ResponseId"
    encoding : str, default="utf-8"
        Qualtrics writes TSV files in ``"utf-16"``.
    **options
        `sep`, `classes`, `repeats`, `none`, `blank` and `spellings`, as in
        `Annotations.from_long`. `repeats` is "last" by default.

    Returns
    -------
    Annotations
    """
    settings = Options.of({"repeats": "last", **options})
    tables = (read_table(file, COLUMNS) for file in files(path, encoding))
    parts = [_records(table, items, annotator, settings) for table in tables]
    return Annotations(*build(Records.join(parts), settings))


def _header_rows(table: InputTable) -> int:
    """How many rows stand between the columns' names and the responses: a workbook has no ids."""
    ids = table.column(table.locate("ResponseId", "annotator"))
    first = [str(cell) for cell in ids.at(slice(3)) if cell]
    if any("ImportId" in cell for cell in first):
        return 1 + ["ImportId" in cell for cell in first].index(True)
    return int(len(first) > 1 and not first[0].startswith("R_") and first[1].startswith("R_"))


def _records(table: InputTable, items: Any, annotator: Any, options: Options) -> Records:
    if not recognises(table):
        raise ValueError(
            f"{table.source} is not shaped like an export of Qualtrics, which has a column "
            "ResponseId and the questions' titles in its second row."
        )
    person = table.locate(annotator, "annotator")
    table.drop_non_answers(table.matches("ResponseId"))
    n_rows = _header_rows(table)
    heads = [table.column(at).at(slice(n_rows)).tolist() for at in range(len(table.names))]
    table.leave_out(np.arange(len(table)) < n_rows, None)
    for reason, statuses in _NOT_ANSWERS.items():
        for at in table.matches("Status"):
            table.leave_out(table.holds(at, statuses), reason)
    questions = _questions(table, heads, person, named=listed(items))
    cells, offers = _cells(table, questions, heads, options)
    survey = InputTable(list(questions), cells.__getitem__, len(table), source=table.source)
    columns, names = survey.choose(items, "items", other_than=[])
    if items is None:
        titles = {at: _title(own, heads) for at, own in enumerate(questions.values())}
        columns = items_among(survey, titles, options.classes)
        names = [survey.names[at] for at in columns]
    if not columns:
        raise ValueError(f"There are no answers: {table.source} has no question with choices.")
    cells, gaps = without_markers(
        [cells[at] for at in columns], options, table.source, by_tool=False
    )
    people, ended = table.ids([person], "annotator"), table.matches("RecordedDate", "EndDate")
    time = table.column(ended[-1]) if ended else None
    records = Records.join(
        [
            Records(Coded.constant(name, len(table)), people, answers, time, offered=offers[at])
            for at, name, answers in zip(columns, names, cells, strict=True)
        ]
    )
    left_out = table.left_out + survey.left_out
    return replace(records, left_out=left_out, merged=gaps, clues=Counter([WIDE]))


def _questions(
    table: InputTable, heads: list[list[str]], person: int, named: list[Any]
) -> dict[str, dict[int, bool]]:
    """The columns of each question, and whether each stands for one choice."""
    found = {}
    for at, (name, head) in enumerate(zip(map(str, table.names), heads, strict=True)):
        if len(head) > 1:
            asked, one_choice = bool(_QUESTION_ID.search(head[1])), '"choiceId"' in head[1]
        else:  # embedded data has no title of its own
            own = _OWN.fullmatch(header_key(name)) or _NO_CHOICE.fullmatch(name)
            values = set(table.column(at).used().values) - {"", "1", *_UNANSWERED}
            asked = not own and head[0] != name
            one_choice = " - " in head[0] and all(head[0].endswith(f" - {v}") for v in values)
        if (asked and at != person) or name in named:
            found[at] = name, name.rpartition("_")[0], one_choice
        elif name.endswith("_TEXT"):
            table.left_out["text entries"] += 1
    matrices = {stem for _, stem, one_choice in found.values() if not one_choice} | {""}
    questions: dict[str, dict[int, bool]] = {}
    for at, (name, stem, _) in found.items():
        questions.setdefault(name if stem in matrices else stem, {})[at] = stem not in matrices
    return questions


def _title(columns: dict[int, bool], heads: list[list[str]]) -> str:
    """The title of a choice's column is the question's, a dash and the choice."""
    titles = [heads[at][0] for at in columns]
    return _exports.shared_start(titles, " - ") if any(columns.values()) else titles[0]


def _cells(
    table: InputTable,
    questions: dict[str, dict[int, bool]],
    heads: list[list[str]],
    options: Options,
) -> tuple[list[Coded], list[Coded | None]]:
    """Each question's answers, and its options where its columns list them."""
    joined = [at for own in questions.values() for at, choice in own.items() if not choice]
    texts = {text for at in joined for text in table.column(at).used().values} - {""}
    # Choices are joined by a comma without a space, which tells it from a comma within one.
    splits = options.sep == "auto" and any(map(_BARE_COMMA.search, texts))
    pieces = {piece for text in texts if "," in text for piece in text.split(",")}
    scale = "0" in pieces or (not pieces and all(text.lstrip("-").isdigit() for text in texts))
    empty = _UNANSWERED - {"0"} if scale else _UNANSWERED
    empty = empty - set(map(str, listed(options.classes)))

    def ticks(text: str) -> Any:
        if text in empty:
            return []
        return _BARE_COMMA.split(text) if splits and text else text

    cells, offers = [], []
    for name, own in questions.items():
        offer = None
        if any(own.values()):
            answers, offer = _choice_columns(table, own, heads)
        elif len(own) > 1:
            raise ValueError(
                f"Several columns of {table.source} are called {shown([name])}. Rename them."
            )
        else:
            column = table.column(*own).used()
            answers = Coded(column.codes, objects(map(ticks, column.values)))
        cells.append(answers)
        offers.append(offer)
    return cells, offers


def _choice_columns(
    table: InputTable, columns: dict[int, bool], heads: list[list[str]]
) -> tuple[Coded, Coded]:
    """With the recodes, a choice that is still blank was not shown."""
    title = _title(columns, heads)
    labels = [heads[at][0].removeprefix(title).removeprefix(" - ") for at in columns]
    table.check_distinct(labels, f"choices of {shown([title])}")
    filled = np.array([~table.column(at).blank() for at in columns])
    declined = np.array(
        [table.holds(at, _UNANSWERED - {label}) for at, label in zip(columns, labels, strict=True)]
    )
    answered = filled.sum(axis=0) > 0
    offered = filled | ~declined.any()
    return name_cells(filled & ~declined, labels, answered), name_cells(offered, labels, answered)
