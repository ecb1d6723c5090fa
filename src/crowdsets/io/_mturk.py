"""Amazon Mechanical Turk: batch results."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from crowdsets._annotations import Annotations
from crowdsets._annotations.build import Records
from crowdsets._annotations.dialects import json_cell
from crowdsets._annotations.ids import Coded, is_blank
from crowdsets._annotations.marks import BLANK, NO, TRUE_FALSE, YES, checked_states, name_cells
from crowdsets._annotations.options import Refusal, listed
from crowdsets._annotations.table import InputTable, header_key
from crowdsets._engine.answers import Array
from crowdsets.io._exports import Export, Exports, Kind, Question, documented, questions_of
from crowdsets.io._files import File

_STATES = {*TRUE_FALSE, *TRUE_FALSE.values()}
_SLOT = re.compile(r"(.*?)[-_]?(\d+)$")


@documented
def read_mturk(
    path: Any, *, question: str | None = None, item: Any = "HITId", **options: Any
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
    """
    annotator = options.pop("annotator", "WorkerId")
    exports = Exports("MTurk", path, _parse, options)
    if question is None:
        _check_one_item(exports)
    question = question and re.sub(r"(?i)^answer\.|\.labels?$", "", question)
    if "{n}" not in str(question):
        return exports.answers(question, item, annotator)
    parts = []
    for export in exports:
        if not (numbers := _numbered(export.questions).get(str(question))):
            raise ValueError(f"{export.table.source} has no numbered {question!r}. Mend question=.")
        parts += [_slot(export, n, question, item, annotator) for n in sorted(numbers, key=int)]
    return exports.built(parts)


def _numbered(names: Iterable[Any]) -> dict[str, set[str]]:
    """For names such as url1 and url2, "url{n}" and the numbers."""
    found = defaultdict(set)
    for name in map(str, names):
        for number in set(re.findall(r"\d+", name)):
            found[re.sub(rf"(?<!\d){number}(?!\d)", "{n}", name)].add(number)
    return found


def _check_one_item(exports: Exports) -> None:
    """Numbered questions may be the items of one HIT, and are if inputs have the same numbers."""
    table, questions = exports[0].table, exports[0].questions
    asked = _numbered(name for name, q in questions.items() if q.kind is not Kind.OTHER)
    inputs = _numbered(name for name in table.names if str(name).startswith("Input."))
    series = [name for name, numbers in asked.items() if len(numbers) > 1]
    calls = [{"question": q, "item": i} for q in series for i in inputs if asked[q] == inputs[i]]
    if calls or (series and sum(q.kind is Kind.BOXES for q in questions.values()) != 1):
        calls = calls or [{"question": name} for name in [*series, *questions]]
        call = ", ".join(f"{keyword}={value!r}" for keyword, value in calls[0].items())
        raise Refusal(f"A HIT in {table.source} may hold several items: {call} reads all.", *calls)


def _slot(export: Export, number: str, question: Any, item: Any, annotator: Any) -> Records:
    """The answers in one slot of a HIT. Items that have no number are told apart by the slot's."""
    name, *items = (str(n).replace("{n}", number) for n in (question, *listed(item)))
    unused = export.table.column((keys := export.keys(items, annotator))[0][0]).blank()
    export.questions[name].left_out = unused, "slots without an item"
    records = export.records(name, keys)
    records.item = records.item.map(lambda own: (own, number) if items == listed(item) else own)
    return records


def _parse(file: File, table: InputTable) -> Export:
    questions, boxes = dict[Any, Question](), dict[int, tuple[str, str]]()
    names = {at: n[7:] for at, n in enumerate(map(str, table.names)) if n[:7].lower() == "answer."}
    sizes = Counter(name.partition(".")[0] for name in names.values() if "." in name)
    for at, name in names.items():
        column, (group, _, value) = table.column(at).used(), name.partition(".")
        single = value.lower() in ("label", "labels")  # a classifier's, or a box among others
        # A few odd cells must not hide a box.
        n_states = max(2 * table.holds(at, _STATES).sum(), table.holds(at, {"0", "1"}).sum())
        if header_key(name) == "taskanswers":
            questions |= _json_questions(table, column)
        elif set(column.values) - {""} == {"on"}:  # a plain HTML check box sends only its ticks
            boxes[at] = name, "on"
        elif value and not (single and sizes[group] == 1) and n_states >= (~column.blank()).sum():
            boxes[at] = (name[:-3], "on") if name.lower().endswith(".on") else (group, value)
        else:
            kind = Kind.BOXES if value.lower() == "labels" else _joined_kind(column)
            questions[group if single else name] = Question(column, kind)
    states = checked_states(table, list(boxes)) if boxes else ()
    questions |= _box_questions(table, dict(zip(boxes.values(), states, strict=True)))
    return Export(table, questions, table.first_of("SubmitTime"))


def _joined_kind(column: Coded) -> Kind:
    """Ticks are joined by a pipe, and recur. Text may hold one too."""
    cells = [str(cell).split("|") for cell in column.values]
    counts = Counter(chain.from_iterable(cells))
    recurs = [counts[label] > 1 for cell in cells if len(cell) > 1 for label in cell]
    if recurs and 2 * sum(recurs) >= len(recurs):
        return Kind.BOXES
    # MTurk writes {} for a text field that was left empty.
    return Kind.OTHER if ["{}"] in cells else Kind.UNCLEAR if recurs else Kind.CHOICE


def _box_questions(table: InputTable, states: dict[tuple[str, str], Array]) -> dict[Any, Question]:
    """Boxes of one name are a question, and so are all the boxes that have a name to themselves."""
    sizes, groups = Counter(name for name, _ in states), defaultdict[str, dict[str, Array]](dict)
    lone = {name: value for name, value in states if sizes[name] == 1}
    lone = lone if len(lone) > 1 or "on" in lone.values() else {}
    by_value = len(set(lone.values()) - {"on"}) == len(lone)
    # In a HIT of several items, the boxes `cat3` and `dog3` go with the input `url3`.
    numbers = {m[2] for n in map(str, table.names) if n[:6] == "Input." and (m := _SLOT.match(n))}
    slots = {name: m.groups() for name in lone if (m := _SLOT.match(name)) and m[2] in numbers}
    slots = slots if all(len(set(part)) > 1 for part in zip(*slots.values(), strict=True)) else {}
    for (name, value), state in states.items():
        groups[name][value] = state
        if name in lone:
            label, slot = slots.get(name, (value if by_value else name, ""))
            groups[f"checkboxes {slot}".strip()][label] = state
    return {name: _box_question(boxes, name in lone) for name, boxes in groups.items()}


def _box_question(boxes: dict[str, Array], part_of_another: bool) -> Question:
    """A box is true or false where it was shown, and blank in the HITs that do not have it."""
    labels, states = list(boxes), np.array(list(boxes.values()))
    # A lone box is more often "I agree" or "the image is broken" than the task itself.
    kind = Kind.OTHER if part_of_another else Kind.BOXES if labels[1:] else Kind.CHOICE
    filled = (states != BLANK).any(axis=0)
    offered = name_cells(states != BLANK, labels, filled) if (states == NO).any() else None
    return Question(name_cells(states == YES, labels, filled), kind, labels, offered)


def _json_questions(table: InputTable, column: Coded) -> dict[Any, Question]:
    answers: list[dict[str, Any]] = [{} for _ in column.values]
    states: dict[Any, Array] = defaultdict(lambda: np.full(len(answers), BLANK, np.int8))
    for number, cell in enumerate(column.values):
        forms = [] if is_blank(cell) else json_cell(cell, "Answer.taskAnswers")
        for name, value in (pair for form in forms for pair in form.items()):
            for key, said in value.items() if isinstance(value, dict) else [(None, value)]:
                if key and isinstance(said, bool):
                    states[name, key][number] = YES if said else NO
                elif key in (None, "label", "labels"):
                    answers[number][name] = said
    boxes = _box_questions(table, {box: own[column.codes] for box, own in states.items()})
    return questions_of(answers, column.codes) | boxes
