"""Label Studio: JSON, JSON-MIN and CSV."""

from __future__ import annotations

import ast
import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from crowdsets._annotations import Annotations
from crowdsets._annotations.cells import json_cell
from crowdsets._annotations.ids import Coded, is_blank, objects, shown
from crowdsets._annotations.options import Refusal, check_choice, listed
from crowdsets._annotations.table import InputTable, combinations
from crowdsets.io import _exports
from crowdsets.io._files import File, files, record_table
from crowdsets.io._formats import read_table
from crowdsets.io._questions import Export, Kind, Question, cells_of, choose_question, questions_of

COLUMNS = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
_TICKS = {"choices", "taxonomy"}
_PATH = " > "
_UPLOAD = re.compile(r"^.*/upload/\d+/[0-9a-f]{8}-")  # what a server puts before a file's name


def is_label_studio(table: InputTable) -> bool:
    if table.matches("data") and table.matches("annotations", "completions"):
        return True
    flat = table.matches("id") and table.matches("annotator") and table.matches("annotation_id")
    return bool(flat and (table.matches("lead_time") or not table.lookup("item")))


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
    not answers. An annotation without the control is an empty answer, unless its author has
    another on the task. Choices on regions are left out, and those on each image of a task make
    the items ``(task, index)``.

    Parameters
    ----------
    path : path or list of paths
    question : str, optional
        The control's name, needed if there are several.
    item : str or list of str, optional
        A field of the tasks' data that names the item; the task's id by default. Ids differ
        between projects, so name a field to join several projects. Among several files,
        uploads then go by their own names, without the server's prefix.
    taxonomy : {"path", "leaf"}, default="path"
        Whether a label of a taxonomy or of nested choices is ``"feline > cat"`` or ``"cat"``.
    {keywords}

    Returns
    -------
    Annotations
    """
    check_choice("taxonomy", taxonomy, ("path", "leaf"))
    sources, parser = files(path, encoding), _Parser(by_leaf=taxonomy == "leaf")
    parse = partial(_exports.parse_exports, "Label Studio", sources, parser, encoding)
    exports = parse(annotator_from_file)
    keys, question = listed(item or "id"), choose_question(exports, question)
    if question in parser.per_image:
        parser.split = question
        exports, keys = parse(annotator_from_file), [*keys, "item_index"]
    for export in exports:
        _drop_void(export, question)
    if exports[1:]:
        fields = {name for export in exports for name in _data_fields(export, question)}
        if item is None:
            _exports.check_item_ids([export.table for export in exports], fields.__contains__)
        if not annotator_from_file and "repeats" not in options:
            _check_one_server(exports, keys)
    return _exports.answers_of(exports, question, keys, "annotator", "empty", **options)


def _drop_void(export: Export, name: Any) -> None:
    """Label Studio may add an empty annotation beside a person's real one."""
    table, question = export.table, export.questions.get(name)
    if question and (empty := question.cells.blank()).any():
        keys = table.matches("id") + table.matches("annotator") + table.matches("item_index")
        pair = combinations(table.column(at).distinct().codes for at in keys)[0]
        void = empty & np.isin(pair, pair[~empty])
        table.leave_out(void, "empty annotations beside a real one")
        question.cells = question.cells.take(~void)


def _data_fields(export: Export, question: Any) -> list[Any]:
    """The fields of the tasks' data. Uploads lose their prefixes, unless two would be one."""
    others = [name for name, q in export.questions.items() if q.kind is Kind.OTHER]
    fields = [name for name in export.table.names if name in others or str(name)[:5] == "data."]
    for at in (export.table.names.index(name) for name in fields if name != question):
        column = export.table.column(at).used()
        bare = column.map(lambda value: _UPLOAD.sub("", value) if type(value) is str else value)
        if len(set(map(repr, bare.values))) == len(set(map(repr, column.values))):
            export.table = export.table.with_column(at, bare)
    return [name for name in fields if name != question]


def _check_one_server(exports: list[Export], item: Any) -> None:
    """On a server of one's own, everyone is user 1. Two exports of one project have equal times."""
    first: dict[Any, tuple[set[Any], str]] = {}
    for export in exports:
        table, (items, people) = export.table, _exports.keys_of(export, item, "annotator")
        made: dict[Any, set[Any]] = {}
        columns = [table.column(at).at(...) for at in table.matches("created_at") + people + items]
        for time, *key in zip(*columns, strict=True) if table.matches("created_at") else ():
            made.setdefault(tuple(map(str, key)), set()).add(time)
        for key, times in made.items():
            if (other := first.setdefault(key, (times, table.source)))[0].isdisjoint(times):
                raise Refusal(
                    f"User {shown(key[:1])} has other annotations of one item in {other[1]} than "
                    f"in {table.source}. If each file comes from one person's own server, pass "
                    "annotator_from_file=True. If it is one person, pass repeats='last'.",
                    {"annotator_from_file": True},
                    {"repeats": "last"},
                )


class _Parser:
    """Parses the files of one call, which share the names of their labels."""

    def __init__(self, by_leaf: bool) -> None:
        self.by_leaf = by_leaf
        self.paths: dict[tuple[str, str], str] = {}
        self.per_image: set[str] = set()  # the controls that are answered for each image of a task
        self.split: str | None = None  # the one of those for which each image gets a row

    def __call__(self, file: File) -> Export:
        if file.is_json and any("annotations" in t or "completions" in t for t in file.records):
            return self._full(file)
        return self._flat(read_table(file, COLUMNS))

    def _label(self, control: str, steps: Any) -> Any:
        """A tick, which in a taxonomy or among nested choices is a path."""
        if not isinstance(steps, list):
            return steps
        path = _PATH.join(map(str, steps))
        if not self.by_leaf:
            return path
        if (other := self.paths.setdefault((control, steps[-1]), path)) != path:
            raise ValueError(f"{other!r} and {path!r} end in the same name. Pass taxonomy='path'.")
        return steps[-1]

    def _ticks(self, control: str, value: dict[str, Any]) -> list[Any]:
        return [self._label(control, tick) for key in value for tick in listed(value[key])]

    def _full(self, file: File) -> Export:
        rows, answers, left_out, controls = [], [], Counter[str](), {}
        for task in file.records:
            data = {f"data.{key}": value for key, value in (task.get("data") or {}).items()}
            annotations = task.get("annotations") or task.get("completions") or []
            left_out["tasks without annotations"] += not annotations
            results = [self._results(annotation, left_out) for annotation in annotations]
            images = _images(data, results, self.split) if self.split else [None]
            for annotation, found in zip(annotations, results, strict=True):
                controls.update(dict.fromkeys(control for control, _ in found))
                if reason := _reason_to_leave_out(annotation):
                    left_out[reason] += 1
                    continue
                time = annotation.get("updated_at") or annotation.get("created_at")
                person = _person(annotation.get("completed_by"), annotation.get("id"))
                row = {"id": task.get("id"), "annotator": person, "updated_at": time, **data}
                row["created_at"] = annotation.get("created_at")
                for image in images:
                    rows.append(row if image is None else {**row, "item_index": image})
                    answers.append({c: t for (c, at), t in found.items() if image in (None, at)})
        table = record_table(rows, file.name, ("id", "annotator", "updated_at"), left_out)
        return Export(table, questions_of(answers, controls), "updated_at", ("data.",))

    def _results(self, annotation: dict[str, Any], left_out: Counter[str]) -> dict[Any, list[Any]]:
        """The ticks for each control and image. Those on a region bear its shape and its id."""
        found: dict[Any, list[Any]] = {}
        results = [(result, result.get("value") or {}) for result in annotation["result"] or ()]
        regions = {result.get("id") for result, value in results if value.keys() - _TICKS} - {None}
        for result, value in results:
            if value.keys().isdisjoint(_TICKS):
                continue
            if value.keys() - _TICKS or result.get("id") in regions or result.get("parentID"):
                left_out["choices on regions"] += 1
                continue
            control, image = result.get("from_name"), result.get("item_index")
            self.per_image.update([control] * (image is not None))
            found.setdefault((control, image), []).extend(self._ticks(control, value))
        return found

    def _flat(self, table: InputTable) -> Export:
        """JSON-MIN and CSV, which do not say which columns are controls and which are data."""
        task, marks = table.matches("id"), table.matches("annotator")
        if not task or not table.matches("annotator", "annotation_id"):
            raise KeyError("annotator" if task else "id")
        table.drop_non_answers(task)
        marks += table.matches("annotation_id")
        unseen = np.all([table.column(at).blank() for at in marks], axis=0)
        table.leave_out(unseen, "tasks without annotations")
        questions = self._flat_questions(table, table.column(task[0]).distinct())
        if len(marks) == 2 and table.holds(marks[0], {"none"}).any():
            users, numbers = (table.column(at).at(...) for at in marks)
            table = table.with_column(marks[0], Coded.of(objects(map(_person, users, numbers))))
        return Export(table, questions, table.first_of("updated_at", "created_at"), ("_data_",))

    def _flat_questions(self, table: InputTable, tasks: Coded) -> dict[Any, Question]:
        own = {at for name in COLUMNS for at in table.matches(name)}
        columns, drawn = {}, False
        for at, name in enumerate(table.names):
            if at in own or name == "" or (column := table.column(at).used()).blank().all():
                continue
            values = objects(_value(v, name) if isinstance(v, str) else v for v in column.values)
            results = [entry for v in values for entry in _entries(v) if isinstance(entry, dict)]
            if other := {key for result in results for key in result} - _TICKS:
                drawn |= other != {"text"}
                table.left_out["choices on regions"] += sum(bool(_TICKS & set(r)) for r in results)
            else:
                columns[name] = Coded(column.codes, values), bool(results)
        lists = [name for name, (column, _) in columns.items() if any(map(_is_path, column.values))]
        questions = {}
        for name, (column, marked) in columns.items():
            said = cells_of(self._flat_ticks(name, v) for v in column.values).take(column.codes)
            kind = Kind.BOXES if marked else _unmarked_kind(said, tasks)
            # Beside regions, the task's data must not pass for their choices.
            questions[name] = Question(said, Kind.OTHER if drawn and kind is Kind.CHOICE else kind)
            if _several_results(column.values) or (name in lists and (drawn or lists[1:])):
                questions[name].problem = (
                    "may hold results for several images or regions of a task, and this form does "
                    "not say which is which. Export as JSON."
                )
        return questions

    def _flat_ticks(self, control: str, value: Any) -> list[Any] | None:
        if is_blank(value):
            return None
        results = [value] if _is_path(value) else _entries(value)
        results = [
            result if isinstance(result, dict) else {"choices": [result]} for result in results
        ]
        return [label for result in results for label in self._ticks(control, result)]


def _is_path(value: Any) -> bool:
    """A flat export lists a control's results if there are several, and a lone tick stands for its
    result. So a list of names is one tick among nested choices, or a tick on each image or region.
    """
    names = isinstance(value, list) and not any(isinstance(part, dict | list) for part in value)
    return bool(names and value)


def _several_results(values: Any) -> bool:
    """Whether a cell lists results. Paths form a tree, in which no root is a step further down."""
    roots = {_entries(v)[0] for v in values if _is_path(v) or isinstance(v, str)}
    lists = (value for value in values if isinstance(value, list) and value[1:])
    return any(not _is_path(value) or not roots.isdisjoint(value[1:]) for value in lists)


def _images(data: dict[str, Any], results: list[dict[Any, Any]], control: str) -> Iterable[int]:
    """All the images of a task if its data has one list, and else those that someone ticked."""
    seen = {at for found in results for name, at in found if name == control and at is not None}
    sizes = [len(value) for value in data.values() if isinstance(value, list)]
    return sorted(seen.union(range(sizes[0]) if len(set(sizes)) == 1 else ()))


def _person(user: Any, annotation: Any) -> Any:
    """The annotations of deleted users name nobody, so each counts as another person's."""
    if isinstance(user, dict):
        user = user.get("email") or user.get("id")
    if user not in (None, "None"):
        return user
    return None if is_blank(annotation) else f"unknown (annotation {annotation})"


def _reason_to_leave_out(annotation: dict[str, Any]) -> str | None:
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return "cancelled"
    reviews = sorted(annotation.get("reviews") or (), key=lambda r: r.get("created_at") or "")
    return "rejected" if reviews and reviews[-1].get("accepted") is False else None


def _value(cell: str, control: str) -> Any:
    """What a cell of text stands for: Label Studio writes JSON, and pandas saves it as Python."""
    if cell.startswith(('{"choices"', '[{"', '{"taxonomy"')):
        return json_cell(cell, control)
    with suppress(ValueError, SyntaxError, RecursionError):  # then it is the task's own text
        if cell.startswith(('["', '[["', '{"')):
            return json.loads(cell)
        if cell.startswith(("{'", "[{'", "['", "[['")):
            return ast.literal_eval(cell)
    return cell


def _entries(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _unmarked_kind(said: Coded, tasks: Coded) -> Kind:
    """Data is the same for all of a task's annotations, and free text seldom recurs."""
    n_said = sum(cell is not None for cell in said.values)
    if len(combinations([tasks.codes, said.codes])[1]) == len(tasks.values):
        return Kind.OTHER if n_said == len(tasks.values) else Kind.CHOICE
    return Kind.BOXES if 2 * n_said <= (~said.blank()).sum() else Kind.CHOICE
