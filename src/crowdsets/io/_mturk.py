"""Amazon Mechanical Turk: batch results."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from crowdsets._annotations import Annotations
from crowdsets._annotations.boxes import TRUE_FALSE, box_cells
from crowdsets._annotations.ids import Coded, is_blank
from crowdsets._annotations.strays import is_notes
from crowdsets._annotations.table import InputTable
from crowdsets.io import _exports
from crowdsets.io._exports import Export, Question
from crowdsets.io._files import File
from crowdsets.io._formats import read_table

_PREFIX = "answer."
_STATES = {word for pair in TRUE_FALSE for word in pair}
_LOOSE_BOXES = "checkboxes"  # the question made of boxes that each have a name and no value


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
        Columns such as ``Answer.cat.on`` together form the question ``"checkboxes"``.
    item : str or list of str, default="HITId"
        The item's column. Name an ``Input.`` column to join batches, whose HIT ids differ.
    annotator : str, default="WorkerId"
    {keywords}

    Returns
    -------
    Annotations
    """
    exports = _exports.parse_exports("MTurk", path, _parse, encoding, annotator_from_file)
    return _exports.answers_of(exports, question, item, annotator, "empty", **options)


def _parse(file: File) -> Export:
    table = read_table(file, ("HITId", "WorkerId", "AssignmentId", "AssignmentStatus"))
    table.drop_non_answers(table.matches("WorkerId"))
    questions: dict[Any, Question] = {}
    boxes: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for at, header in enumerate(map(str, table.names)):
        if not header.lower().startswith(_PREFIX):
            continue
        name, column = header[len(_PREFIX) :], table.column(at).used()
        group, _, value = name.partition(".")
        if name.lower() == "taskanswers":
            questions |= _json_questions(column, header)
        elif value and _is_box(table, at, group, value):
            if name.lower().endswith(".on"):
                group, value = _LOOSE_BOXES, name[: -len(".on")]
            boxes[group][at] = value
        else:
            lists = value.lower() == "labels"
            several = lists or (not is_notes(name) and any("|" in str(v) for v in column.values))
            key = group if lists or value.lower() == "label" else name
            questions[key] = Question(column, several, aliases={name, header})
    for group, values in boxes.items():
        questions[group] = _box_question(table, group, values)
    return Export(table, questions, table.first_of("SubmitTime"), ("Input.",))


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


def _box_question(table: InputTable, group: str, values: dict[int, str]) -> Question:
    labels = list(values.values())
    # A lone box is more often "I agree" or "the image is broken" than the task itself.
    return Question(
        box_cells(table, list(values), labels), len(labels) > 1, labels, aliases={f"Answer.{group}"}
    )


def _json_questions(column: Coded, header: str) -> dict[Any, Question]:
    answers: list[dict[str, list[Any]]] = []
    offered: defaultdict[str, dict[str, None]] = defaultdict(dict)
    lists = set()
    for cell in column.values:
        answers.append(answer := {})
        forms = [] if is_blank(cell) else _exports.json_cell(cell, header)
        for name, value in (pair for form in forms for pair in form.items()):
            if not isinstance(value, dict):
                answer[name] = [value]
            elif value and all(isinstance(ticked, bool) for ticked in value.values()):
                if value.keys() == {"on"}:
                    name, value = _LOOSE_BOXES, {name: value["on"]}
                offered[name] |= dict.fromkeys(value)
                answer.setdefault(name, []).extend(box for box in value if value[box])
            elif "labels" in value:
                lists.add(name)
                answer[name] = value["labels"]
            elif "label" in value:
                answer[name] = [value["label"]]
    lists.update(name for name, labels in offered.items() if len(labels) > 1)
    return {
        name: Question(found.cells.take(column.codes), found.tick_boxes, list(offered[name]))
        for name, found in _exports.questions_of(answers, lists).items()
    }
