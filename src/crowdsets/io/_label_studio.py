"""Label Studio: JSON, JSON-MIN and CSV."""

from __future__ import annotations

import ast
import json
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import Coded, is_blank, objects, shown
from crowdsets._annotations.options import check_choice, listed
from crowdsets._annotations.table import InputTable, combinations
from crowdsets.io import _exports
from crowdsets.io._exports import Export, Question
from crowdsets.io._files import File, record_table
from crowdsets.io._formats import read_table

_OWN_COLUMNS = (
    *("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"),
    "agreement",
)
_PATH = " > "


@_exports.documented
def read_label_studio(
    path: Any,
    *,
    question: str | None = None,
    item: Any = None,
    taxonomy: str = "path",
    annotator_from_file: bool = False,
    encoding: str = "utf-8",
    **options: Any,
) -> Annotations:
    """Read a Label Studio export (JSON, JSON-MIN or CSV) of a Choices or Taxonomy control.

    Cancelled annotations and those rejected in review are left out. Predictions and drafts are
    not answers. An annotation without the control is an empty answer.

    Parameters
    ----------
    path : path or list of paths
    question : str, optional
        The control's name, needed if there are several.
    item : str or list of str, optional
        A field of the tasks' data that names the item; the task's id by default. Ids differ
        between projects, so name a field to join several projects.
    taxonomy : {"path", "leaf"}, default="path"
        Whether a taxonomy's label is ``"feline > cat"`` or ``"cat"``.
    {keywords}

    Returns
    -------
    Annotations
    """
    check_choice("taxonomy", taxonomy, ("path", "leaf"))
    parse = partial(_parse, name=_Names(taxonomy == "leaf"))
    exports = _exports.parse_exports("Label Studio", path, parse, encoding, annotator_from_file)
    if item is None and len(exports) > 1:
        _check_task_ids([export.table for export in exports])
    return _exports.answers_of(exports, question, item or "id", "annotator", "empty", **options)


class _Names:
    """Names the paths of taxonomies."""

    def __init__(self, by_leaf: bool) -> None:
        self.by_leaf = by_leaf
        self.paths: dict[tuple[str, str], str] = {}

    def __call__(self, control: str, steps: list[Any]) -> str:
        path = _PATH.join(map(str, steps))
        if not self.by_leaf:
            return path
        if (other := self.paths.setdefault((control, steps[-1]), path)) != path:
            raise ValueError(f"{other!r} and {path!r} end in the same name. Pass taxonomy='path'.")
        return steps[-1]


def _ticks(value: Any, control: str, name: _Names) -> list[Any] | None:
    """The labels in a control's value; None if it is another kind of control, or on a region."""
    if isinstance(value, list):
        entries = [_ticks(entry, control, name) for entry in value]
        return None if None in entries else [label for entry in entries for label in entry or ()]
    if not isinstance(value, dict):
        return [value]
    if value.keys() & {"start", "x", "points"} or not value.keys() & {"choices", "taxonomy"}:
        return None
    return listed(value.get("choices")) + [name(control, p) for p in value.get("taxonomy") or ()]


def _parse(file: File, name: _Names) -> Export:
    if not file.is_json:
        return _parse_flat(read_table(file, _OWN_COLUMNS), name)
    tasks = file.records
    if not any("annotations" in task or "completions" in task for task in tasks):
        return _parse_flat(record_table(tasks, file.name), name)
    rows, answers, left_out, controls = [], [], Counter[str](), {}
    for task in tasks:
        data = {f"data.{key}": value for key, value in (task.get("data") or {}).items()}
        annotations = task.get("annotations") or task.get("completions") or []
        left_out["tasks without annotations"] += not annotations
        for annotation in annotations:
            answer = _answer(annotation, name)
            controls.update(answer)
            if reason := _reason_to_leave_out(annotation):
                left_out[reason] += 1
                continue
            person = annotation.get("completed_by")
            if isinstance(person, dict):
                person = person.get("email") or person.get("id")
            time = annotation.get("updated_at") or annotation.get("created_at")
            rows.append({"id": task.get("id"), "annotator": person, "updated_at": time, **data})
            answers.append(answer)
    table = record_table(rows, file.name, ("id", "annotator", "updated_at"), left_out)
    return Export(table, _exports.questions_of(answers, controls), "updated_at", ("data.",))


def _answer(annotation: dict[str, Any], name: _Names) -> dict[str, list[Any]]:
    answer: dict[str, list[Any]] = {}
    for result in annotation["result"] or ():
        control = result.get("from_name")
        if (labels := _ticks(result.get("value") or {}, control, name)) is not None:
            answer.setdefault(control, []).extend(labels)
    return answer


def _reason_to_leave_out(annotation: dict[str, Any]) -> str | None:
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return "cancelled"
    reviews = sorted(annotation.get("reviews") or (), key=lambda r: r.get("created_at") or "")
    return "rejected" if reviews and reviews[-1].get("accepted") is False else None


def _parse_flat(table: InputTable, name: _Names) -> Export:
    """JSON-MIN and CSV, which do not say which columns are controls and which are data."""
    task = table.matches("id")
    if not task or not table.matches("annotator", "annotation_id"):
        raise KeyError("annotator" if task else "id")
    table.drop_non_answers(task)
    marks = [
        table.column(at).blank()
        for at in table.matches("annotator") + table.matches("annotation_id")
    ]
    table.leave_out(np.all(marks, axis=0), "tasks without annotations")
    own = {at for column in _OWN_COLUMNS for at in table.matches(column)}
    questions = {}
    for at, control in enumerate(table.names):
        if at not in own and control != "" and (found := _flat_question(table, at, task[0], name)):
            questions[control] = found
    time = table.first_of("updated_at", "created_at")
    return Export(table, questions, time, ("_data_",))


def _value(cell: str, control: str) -> Any:
    """What a cell of text stands for: Label Studio writes JSON, and pandas saves it as Python."""
    if cell.startswith(('{"choices"', '[{"', '{"taxonomy"')):
        return _exports.json_cell(cell, control)
    with suppress(ValueError, SyntaxError, RecursionError):  # then it is the task's own text
        if cell.startswith('["'):
            return json.loads(cell)
        if cell.startswith(("{'choices'", "{'taxonomy'", "[{'", "['")):
            return ast.literal_eval(cell)
    return cell


def _flat_question(table: InputTable, at: int, task: int, name: _Names) -> Question | None:
    control, column = table.names[at], table.column(at).used()
    values = [_value(v, control) if isinstance(v, str) else v for v in column.values]
    cells = [None if is_blank(value) else _ticks(value, control, name) for value in values]
    if not any(cell is not None for cell in cells):
        return None
    structured = any(
        isinstance(part, dict) for v in values for part in (v if isinstance(v, list) else [v])
    )
    # Data is the same for all of a task's annotations, and free text seldom recurs.
    said = Coded(column.codes, objects(map(repr, cells))).distinct()
    tasks = table.column(task).distinct()
    varies = len(combinations([tasks.codes, said.codes])[1]) > len(tasks.values)
    n_said = len({repr(cell) for cell in cells if cell is not None})
    recurs = 2 * n_said <= (~column.blank()).sum()
    like_data = not (structured or varies) and n_said == len(tasks.values)
    ticks = structured or bool(varies and recurs)
    return Question(Coded(column.codes, objects(cells)), ticks, like_data=like_data)


def _check_task_ids(tables: list[InputTable]) -> None:
    """Task ids stand for items only if all files give the same id to the same data."""
    data_of: dict[Any, tuple[Any, InputTable]] = {}
    id_of: dict[Any, tuple[Any, InputTable]] = {}
    for table in tables:
        fields = sorted(name for name in table.names if str(name).startswith("data."))
        columns = [table.column(table.locate(name, "item")) for name in ("id", *fields)]
        for task, *values in (
            zip(*(c.values[c.codes] for c in columns), strict=True) if fields else ()
        ):
            data = repr(values)
            for seen, key, value in ((data_of, task, data), (id_of, data, task)):
                known, other = seen.setdefault(key, (value, table))
                if known != value and other is not table:
                    raise ValueError(
                        f"{other.source} and {table.source} number their tasks differently (see "
                        f"task {task!r}). Name the field that identifies an item with item=, "
                        f"one of {shown(fields)}, or pass item='id' if the ids are right."
                    )
