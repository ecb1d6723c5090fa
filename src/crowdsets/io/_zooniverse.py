"""Zooniverse: the classifications export."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from crowdsets._annotations import Annotations
from crowdsets._annotations.dialects import json_cell
from crowdsets._annotations.ids import shown, spelling
from crowdsets._annotations.options import Refusal, listed, warn
from crowdsets._annotations.table import InputTable
from crowdsets.io._exports import Export, Exports, Kind, Question, documented, questions_of
from crowdsets.io._files import File

# The export names no type, but only a text task has its value before its label.
_TEXT_TASK = ["task", "value", "task_label"]


@documented
def read_zooniverse(
    path: Any,
    *,
    question: str | None = None,
    workflow: Any = None,
    version: Any = None,
    item: Any = "subject_ids",
    annotator: Any = "user_name",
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
    """
    if any(isinstance(value, float) for value in listed(version)):
        raise ValueError(f"Give version as text, not {version!r}: '106.2' is not '106.20'.")
    parse = partial(_parse, workflow=workflow, version=version, names={})
    exports = Exports("Zooniverse", path, parse, options)
    if workflow is None and len(workflows := _labels_by(exports, "workflow_id")) > 1:
        cause = f"The export mixes the workflows {shown(workflows, 30)}. Choose with workflow=."
        raise Refusal(cause, *({"workflow": one} for one in workflows))
    name = exports.choose(question)
    if version is None and len(versions := _labels_by(exports, "workflow_version", name)) > 1:
        labels = set().union(*versions.values())
        mixed = f"The answers to {name!r} mix the workflow versions {shown(versions)}"
        if not all(isinstance(label, str) for label in labels):
            cause = f"{mixed} and give options by position. Choose one with version=."
            raise Refusal(cause, *({"version": one} for one in versions))
        if options.get("classes") is None and any(own != labels for own in versions.values()):
            warn(f"{mixed}, whose labels differ. Choose with version=, or use rename_classes().")
    return exports.answers(name, item, annotator, skip=True)


def _tasks(entries: list[Any]) -> Iterator[dict[str, Any]]:
    """The tasks of a classification, with those inside combo tasks."""
    for entry in entries:
        combo = any(isinstance(v, dict) and "task" in v for v in listed(entry.get("value")))
        yield from _tasks(entry["value"]) if combo else [entry]


def _parse(file: File, table: InputTable, workflow: Any, version: Any, names: Any) -> Export:
    if not (found := table.matches("annotations")):
        raise KeyError("annotations")
    filters = ("workflow_id", workflow, "workflows"), ("workflow_version", version, "versions")
    for column, wanted, kind in filters:
        if wanted is not None:
            kept = table.holds(table.locate(column, column), set(map(spelling, listed(wanted))))
            table.leave_out(~kept, f"of other {kind}")
    export = Export(table, _questions(table, found[0]), table.first_of("created_at"))
    # Each export names anonymous people anew, but a classification in two shows who is who.
    # `names` holds the first name of each classification, and of each later name, over all files.
    for name, *key in export.rows("user_name", "classification_id", "subject_ids"):
        anonymous = all(key) and str(name).startswith("not-logged-in")
        if anonymous and (first := names.setdefault(tuple(key), name)) != name:
            names.setdefault(name, names.get(first, first))
    for at in table.matches("user_name"):
        export.table = table.with_column(at, table.column(at).map(lambda n: names.get(n, n)))
    return export


def _questions(table: InputTable, at: int) -> dict[Any, Question]:
    column, texts, typed = table.column(at).used(), defaultdict(set), set()
    answers: list[dict[str, Any]] = [{} for _ in column.values]
    for cell, answer, n_rows in zip(column.values, answers, np.bincount(column.codes), strict=True):
        tasks = list(_tasks(json_cell(cell or "[]", "annotations")))
        counts = Counter(task["task"] for task in tasks)  # it recurs for each mark, or in a loop
        for task in tasks:
            key, value = task["task"], task.get("value")
            parts = value if isinstance(value, list) else [value]
            labels = [part.get("choice") if isinstance(part, dict) else part for part in parts]
            if counts[key] > 1 or "markIndex" in task:
                table.left_out["answers about a mark or another part"] += int(n_rows)
            elif None not in labels and "unknown answer label" not in labels:  # None: a drawing
                answer[key] = labels if isinstance(value, list) else labels[0]
                texts[key].add(task.get("task_label") or key)
                kind = str(task.get("taskType") or task.get("task_type") or "")
                text = kind.startswith("text") if kind else list(task) == _TEXT_TASK
                typed.update([key] * (text and isinstance(value, str)))
    questions = questions_of(answers, column.codes)
    for key, question in questions.items():
        question.aliases = texts[key]
        if key in typed or not any(question.cells.values):
            question.kind = Kind.OTHER
    return questions


def _labels_by(exports: Exports, column: str, name: Any = None) -> dict[Any, set[Any]]:
    """The labels ticked, in one task or in all, for each value of a column."""
    seen: defaultdict[Any, set[Any]] = defaultdict(set)
    for export in (export for export in exports if export.table.matches(column)):
        for question in (q for key, q in export.questions.items() if name in (None, key)):
            for (group,), labels in zip(export.rows(column), question.cells.at(...), strict=True):
                if labels:
                    seen[group].update(labels)
    return seen
