"""Zooniverse: the classifications export."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from crowdsets._annotations import Annotations
from crowdsets._annotations.cells import json_cell
from crowdsets._annotations.ids import shown, spelling
from crowdsets._annotations.options import Refusal, listed, warn
from crowdsets._annotations.table import InputTable, combinations
from crowdsets.io import _exports
from crowdsets.io._files import File
from crowdsets.io._formats import read_table
from crowdsets.io._questions import Export, Kind, Question, choose_question, questions_of

COLUMNS = ("annotations", "subject_ids", "user_name", "workflow_id", "workflow_version")
# The export names no type, but only a text task has its value before its label.
_TEXT_TASK = ["task", "value", "task_label"]
_UNRESOLVED = "unknown answer label"


def is_zooniverse(table: InputTable) -> bool:
    return bool(table.matches("annotations") and table.matches("subject_ids", "workflow_id"))


@_exports.documented
def read_zooniverse(
    path: Any,
    *,
    question: str | None = None,
    workflow: Any = None,
    version: Any = None,
    item: Any = "subject_ids",
    annotator: Any = "user_name",
    annotator_from_file: bool = False,
    encoding: str = "utf-8",
    **options: Any,
) -> Annotations:
    """Read a Zooniverse classifications export of a question task or a survey task.

    A classification that did not reach the task is left out, as are answers about a drawn mark.
    One that stands in several exports counts once.

    Parameters
    ----------
    path : path or list of paths
    question : str, optional
        The task's key, such as ``"T0"``, or its text; needed if several allow many answers.
    workflow : id or list of ids, optional
        Needed if the export holds several workflows with questions.
    version : str or list of str, optional
        The workflow versions to keep, such as ``"106.20"``. Labels can change between versions.
    item : str, default="subject_ids"
    annotator : str, default="user_name"
    {keywords}

    Returns
    -------
    Annotations
    """
    if any(isinstance(value, float) for value in listed(version)):
        raise ValueError(f"Give version as text, not {version!r}: '106.2' is not '106.20'.")
    parse = partial(_parse, workflow=workflow, version=version, names={})
    exports = _exports.parse_exports("Zooniverse", path, parse, encoding, annotator_from_file)
    if workflow is None:
        _check_one_workflow(exports)
    name = choose_question(exports, question)
    if version is None:
        _check_versions(exports, name, declared=options.get("classes") is not None)
    return _exports.answers_of(exports, name, item, annotator, "skip", **options)


def _tasks(entries: list[Any]) -> Iterator[dict[str, Any]]:
    """The tasks of a classification, with those inside combo tasks."""
    for entry in entries:
        value = entry.get("value")
        if isinstance(value, list) and any(isinstance(v, dict) and "task" in v for v in value):
            yield from _tasks(value)
        else:
            yield entry


def _labels(value: Any) -> list[Any] | None:
    """None for no answer, for a drawing, and for an option that the export could not name."""
    parts = value if isinstance(value, list) else [value]
    labels = [part.get("choice") if isinstance(part, dict) else part for part in parts]
    return None if None in labels or _UNRESOLVED in labels else labels


def _parse(file: File, workflow: Any, version: Any, names: dict[Any, Any]) -> Export:
    table = read_table(file, COLUMNS)
    if not (found := table.matches("annotations")):
        raise KeyError("annotations")
    table.drop_non_answers(found)
    filters = ("workflow_id", workflow, "workflows"), ("workflow_version", version, "versions")
    for column, wanted, kind in filters:
        if wanted is not None:
            kept = table.holds(table.locate(column, column), set(map(spelling, listed(wanted))))
            table.leave_out(~kept, f"of other {kind}")
    table = _with_one_name_each(table, names)
    return Export(table, _questions(table, found[0]), table.first_of("created_at"))


def _answer(cell: str) -> tuple[dict[str, dict[str, Any]], int]:
    """The entry of each task about the whole subject, and the number of entries about a part."""
    tasks = list(_tasks(json_cell(cell or "[]", "annotations")))
    counts = Counter(task["task"] for task in tasks)  # a task recurs for each mark, or in a loop
    whole = {t["task"]: t for t in tasks if counts[t["task"]] == 1 and "markIndex" not in t}
    return whole, len(tasks) - len(whole)


def _questions(table: InputTable, at: int) -> dict[Any, Question]:
    column = table.column(at).used()
    answers: dict[str, tuple[int, dict[str, list[Any]]]] = {}  # each distinct one is kept once
    codes, parts = np.zeros((2, len(column.values)), np.intp)
    lists, ticked, drawn, typed = set(), set(), set(), set()
    texts = defaultdict(set)
    for number, cell in enumerate(column.values):
        answer, (tasks, parts[number]) = {}, _answer(cell)
        for key, task in tasks.items():
            value = task.get("value")
            if (labels := _labels(value)) is None:
                drawn.update([key] * isinstance(value, list))
                continue
            answer[key] = labels
            texts[key].add(task.get("task_label") or key)
            lists.update([key] * isinstance(value, list))
            ticked.update([key] * bool(labels))
            kind = str(task.get("taskType") or task.get("task_type") or "")
            text = kind.startswith("text") if kind else list(task) == _TEXT_TASK
            typed.update([key] * (text and isinstance(value, str)))
        codes[number] = answers.setdefault(repr(answer), (len(answers), answer))[0]
    table.left_out["answers about a mark or another part"] += int(parts[column.codes].sum())
    questions = questions_of([answer for _, answer in answers.values()], lists & ticked)
    questions = {key: q for key, q in questions.items() if key in ticked or key not in drawn}
    for key, question in questions.items():
        question.cells, question.aliases = question.cells.take(codes[column.codes]), texts[key]
        if key in typed:
            question.kind = Kind.OTHER
    return questions


def _with_one_name_each(table: InputTable, names: dict[Any, Any]) -> InputTable:
    """Each export names anonymous people anew, but a classification in two shows who is who.

    `names` holds the first name of each classification, and of each later name, over all files.
    """
    found = [table.matches(name) for name in ("user_name", "classification_id", "subject_ids")]
    if not all(found):
        return table
    people, *keys = (table.column(own[0]) for own in found)
    for name, *key in zip(people.at(...), *(column.at(...) for column in keys), strict=True):
        anonymous = key[0] and str(name).startswith("not-logged-in")
        if anonymous and (first := names.setdefault(tuple(key), name)) != name:
            names.setdefault(name, names.get(first, first))
    return table.with_column(found[0][0], people.map(lambda name: names.get(name, name)))


def _labels_by(exports: list[Export], column: str, name: Any = None) -> dict[Any, set[Any]]:
    """The labels ticked, in one task or in all, for each value of a column."""
    seen: defaultdict[Any, set[Any]] = defaultdict(set)
    for export in exports:
        asked = [
            question.cells for key, question in export.questions.items() if name in (None, key)
        ]
        for groups, cells in product(map(export.table.column, export.table.matches(column)), asked):
            for row in combinations([groups.codes, cells.codes])[1]:
                if cells.at(row):
                    seen[groups.at(row)].update(cells.at(row))
    return seen


def _check_one_workflow(exports: list[Export]) -> None:
    if len(workflows := _labels_by(exports, "workflow_id")) > 1:
        raise Refusal(
            f"The export mixes the workflows {shown(workflows, 30)}, whose tasks share keys but "
            "not meanings. Choose with workflow=.",
            *({"workflow": workflow} for workflow in workflows),
        )


def _check_versions(exports: list[Export], name: Any, declared: bool) -> None:
    versions = _labels_by(exports, "workflow_version", name)
    if len(versions) < 2:
        return
    labels = set().union(*versions.values())
    mixed = f"The answers to {name!r} mix the workflow versions {shown(versions)}"
    if not all(isinstance(label, str) for label in labels):
        cause = f"{mixed} and give options by position. Choose one with version=."
        raise Refusal(cause, *({"version": version} for version in versions))
    if not declared and any(own != labels for own in versions.values()):
        warn(
            f"{mixed}, and labels can change between versions. Check the classes; choose with "
            "version=, or merge old and new labels with rename_classes()."
        )
