"""Amazon Mechanical Turk: batch results."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, product
from typing import Any

import numpy as np

from crowdsets._annotations import Annotations
from crowdsets._annotations.boxes import BLANK, NO, TRUE_FALSE, YES, checked_states, name_cells
from crowdsets._annotations.cells import json_cell
from crowdsets._annotations.ids import Coded, is_blank, objects
from crowdsets._annotations.options import Refusal, listed
from crowdsets._annotations.records import Records
from crowdsets._annotations.table import InputTable, header_key
from crowdsets._engine.answers import Array
from crowdsets.io import _exports
from crowdsets.io._files import File
from crowdsets.io._formats import read_table
from crowdsets.io._questions import Export, Kind, Question, choose_question, questions_of

COLUMNS = ("HITId", "WorkerId", "AssignmentId", "AssignmentStatus")
_PREFIX = "answer."
_STATES = {*TRUE_FALSE, *TRUE_FALSE.values()}
_LOOSE_BOXES = "checkboxes"  # the question made of boxes that each have a name of their own
_NO_TEXT = "{}"  # what MTurk writes for a text field that was left empty
_NUMBERED = re.compile(r"(.*?)[-_]?(\d+)")


def is_mturk(table: InputTable) -> bool:
    answers = any(str(name).lower().startswith(_PREFIX) for name in table.names)
    return answers and not table.lookup("labels")


@_exports.documented
def read_mturk(
    path: Any,
    *,
    question: str | None = None,
    item: Any = "HITId",
    annotator: Any = "WorkerId",
    annotator_from_file: bool = False,
    encoding: str = "utf-8",
    **options: Any,
) -> Annotations:
    """Read MTurk batch results: joined labels, a true/false column per box, or JSON cells.

    Rejected assignments are left out; submitted and approved ones are answers.

    Parameters
    ----------
    path : path or list of paths
    question : str, optional
        The name that follows ``Answer.``, needed if there are several tick-box questions.
        Boxes with a name each, such as ``Answer.cat.on``, form the question ``"checkboxes"``; in a
        HIT of several items, ``"checkboxes 1"`` and so on. There ``{n}`` stands for each item's
        number: ``question="checkboxes {n}", item="url{n}"`` reads them all. A slot whose `item`
        is blank is left out.
    item : str or list of str, default="HITId"
        The item's column. Name an ``Input.`` column to join batches, whose HIT ids differ.
    annotator : str, default="WorkerId"
    {keywords}

    Returns
    -------
    Annotations
    """
    exports = _exports.parse_exports("MTurk", path, _parse, encoding, annotator_from_file)
    if question is None:
        _check_one_item(exports)
    if "{n}" not in str(question):
        return _exports.answers_of(exports, question, item, annotator, "empty", **options)
    parts = [
        part for export in exports for part in _slot_records(export, question, item, annotator)
    ]
    return _exports.built(parts, options)


def _numbered(names: Iterable[Any]) -> dict[str, list[str]]:
    """For names such as url1 and url2, "url{n}" and the numbers."""
    found = defaultdict(list)
    for name in map(str, names):
        for number in set(re.findall(r"\d+", name)):
            found[re.sub(rf"(?<!\d){number}(?!\d)", "{n}", name)].append(number)
    return found


def _check_one_item(exports: list[Export]) -> None:
    """Numbered questions may be the items of one HIT, and are if inputs have the same numbers."""
    table, questions = exports[0].table, exports[0].questions
    asked = _numbered(name for name, q in questions.items() if q.kind is not Kind.OTHER)
    inputs = _numbered(name for name in table.names if str(name).startswith("Input."))
    series = [{"question": question} for question, numbers in asked.items() if numbers[1:]]
    pairs = product(series, inputs)
    if calls := [c | {"item": i} for c, i in pairs if set(asked[c["question"]]) == set(inputs[i])]:
        raise Refusal(
            f"Each HIT in {table.source} holds several items. Read them all with "
            f"question={calls[0]['question']!r} and the inputs that name the items, such as "
            f"item={calls[0]['item']!r}.",
            *calls,
        )
    try:
        if series:
            choose_question(exports, None)
    except Refusal as error:
        whole = f"If they are a HIT's items, question={series[0]['question']!r} reads all."
        raise Refusal(f"{error} {whole}", *series, *error.remedies) from None


def _slot_records(export: Export, question: Any, item: Any, annotator: Any) -> Iterator[Records]:
    """The answers in each slot of a HIT. Items that have no number are told apart by the slot's."""
    numbers = _numbered(export.questions)[question.removeprefix("Answer.")]
    if not numbers:
        choose_question([export], question)
    for number in sorted(numbers, key=int):
        name = choose_question([export], question.replace("{n}", number))
        names = [str(column).replace("{n}", number) for column in listed(item)]
        keys = _exports.keys_of(export, names, annotator)
        table, asked = export.table.copy(), export.questions[name]
        table.left_out = (
            table.left_out if number == min(numbers, key=int) else Counter()
        )  # counted once
        table.leave_out(unused := table.column(keys[0][0]).blank(), "slots without an item")
        offered = asked.offered and asked.offered.take(~unused)
        asked = replace(asked, cells=asked.cells.take(~unused), offered=offered)
        records = _exports.records_of(
            Export(table, {name: asked}, export.time), name, keys, "empty"
        )
        if names == listed(item):
            records.item = Coded(
                records.item.codes, objects((v, number) for v in records.item.values)
            )
        yield records


def _parse(file: File) -> Export:
    table = read_table(file, COLUMNS)
    table.drop_non_answers(table.matches("WorkerId"))
    questions: dict[Any, Question] = {}
    boxes: dict[int, tuple[str, str]] = {}
    for at, header in enumerate(map(str, table.names)):
        if not header.lower().startswith(_PREFIX):
            continue
        name, column = header[len(_PREFIX) :], table.column(at).used()
        group, _, value = name.partition(".")
        if header_key(name) == "taskanswers":
            questions |= _json_questions(table, column, header)
        elif set(column.values) - {""} == {"on"}:  # a plain HTML check box sends only its ticks
            boxes[at] = name, "on"
        elif value and _is_box(table, at, group, value):
            boxes[at] = (name[:-3], "on") if name.lower().endswith(".on") else (group, value)
        else:
            kind = Kind.BOXES if value.lower() == "labels" else _joined_kind(column)
            key = group if value.lower() in ("label", "labels") else name
            questions[key] = Question(column, kind, aliases={name, header})
    states = (
        dict(zip(boxes.values(), checked_states(table, list(boxes)), strict=True)) if boxes else {}
    )
    questions |= _box_questions(table, states)
    return Export(table, questions, table.first_of("SubmitTime"), ("Input.",))


def _joined_kind(column: Coded) -> Kind:
    """Ticks are joined by a pipe, and recur. Text may hold one too."""
    cells = [str(cell).split("|") for cell in column.values]
    counts = Counter(chain.from_iterable(cells))
    recurs = [counts[label] > 1 for cell in cells if len(cell) > 1 for label in cell]
    if recurs and 2 * sum(recurs) >= len(recurs):
        return Kind.BOXES
    if [_NO_TEXT] in cells:
        return Kind.OTHER
    return Kind.UNCLEAR if recurs else Kind.CHOICE


def _is_box(table: InputTable, at: int, group: str, value: str) -> bool:
    """Whether a column is one box of a question. A few odd cells must not hide its class."""
    if value.lower() in ("label", "labels"):  # a classifier's only column, or a box among others
        own = [name for name in table.names if str(name)[len(_PREFIX) :].startswith(f"{group}.")]
        if len(own) == 1:
            return False
    filled = ~table.column(at).blank()
    return bool(2 * table.holds(at, _STATES).sum() >= filled.sum()) or (
        table.holds(at, {"0", "1"}).sum() == filled.sum()
    )


def _box_questions(table: InputTable, states: dict[tuple[str, str], Array]) -> dict[Any, Question]:
    """Questions from the states of each box, which has a name and a value.

    Boxes of one name are a question, and so are all the boxes that have a name to themselves.
    """
    groups: defaultdict[str, dict[str, Array]] = defaultdict(dict)
    for (name, value), state in states.items():
        groups[name][value] = state
    lone = {name: next(iter(boxes)) for name, boxes in groups.items() if len(boxes) == 1}
    questions = {name: _box_question(boxes) for name, boxes in groups.items()}
    if len(lone) > 1 or "on" in lone.values():
        by_value = len(set(lone.values())) == len(lone) and "on" not in lone.values()
        slots: defaultdict[str, dict[str, Array]] = defaultdict(dict)
        for name, (label, slot) in _slots(table, list(lone)).items():
            questions[name].kind = Kind.OTHER
            label = lone[name] if by_value and not slot else label
            slots[f"{_LOOSE_BOXES} {slot}".strip()][label] = states[name, lone[name]]
        questions |= {name: _box_question(boxes) for name, boxes in slots.items()}
    for name, question in questions.items():
        question.aliases = {f"Answer.{name}"}
    return questions


def _slots(table: InputTable, names: list[str]) -> dict[str, tuple[str, str]]:
    """Each box's label and slot. In a HIT of several items, `cat3` and `dog3` go with `url3`."""
    inputs = (_NUMBERED.fullmatch(str(n)) for n in table.names if str(n).startswith("Input."))
    numbers = {found[2] for found in inputs if found}
    split = {n: (m[1], m[2]) for n in names if (m := _NUMBERED.fullmatch(n)) and m[2] in numbers}
    several = all(len(set(part)) > 1 for part in zip(*split.values(), strict=True))
    return {name: split[name] if several and name in split else (name, "") for name in names}


def _box_question(boxes: dict[str, Array]) -> Question:
    """A box is true or false where it was shown, and blank in the HITs that do not have it."""
    labels, states = list(boxes), np.array(list(boxes.values()))
    shown = states != BLANK
    # A lone box is more often "I agree" or "the image is broken" than the task itself.
    kind = Kind.BOXES if len(labels) > 1 else Kind.CHOICE
    question = Question(name_cells(states == YES, labels, shown.any(axis=0)), kind, labels)
    if (states == NO).any():
        question.offered = name_cells(shown, labels, shown.any(axis=0))
    return question


def _json_questions(table: InputTable, column: Coded, header: str) -> dict[Any, Question]:
    answers: list[dict[str, list[Any]]] = []
    states: defaultdict[tuple[str, str], Array] = defaultdict(
        lambda: np.full(len(column.values), BLANK, np.int8)
    )
    lists = set()
    for number, cell in enumerate(column.values):
        answers.append(answer := {})
        forms = [] if is_blank(cell) else json_cell(cell, header)
        for name, value in (pair for form in forms for pair in form.items()):
            if not isinstance(value, dict):
                answer[name] = [value]
            elif value and all(isinstance(ticked, bool) for ticked in value.values()):
                for box, ticked in value.items():
                    states[name, box][number] = YES if ticked else NO
            elif "labels" in value:
                lists.add(name)
                answer[name] = value["labels"]
            elif "label" in value:
                answer[name] = [value["label"]]
    questions = questions_of(answers, lists)
    for question in questions.values():
        question.cells = question.cells.take(column.codes)
    return questions | _box_questions(table, {box: s[column.codes] for box, s in states.items()})
