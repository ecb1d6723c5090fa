"""Label Studio: JSON, JSON-MIN and CSV."""

import ast
import json
import re
from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from crowdsets._annotations import Annotations
from crowdsets._annotations.dialects import json_cell
from crowdsets._annotations.ids import Coded, is_blank, objects
from crowdsets._annotations.options import Refusal, check_choice, listed
from crowdsets._annotations.table import InputTable, header_key, varies_within
from crowdsets.io._exports import Entries, Export, Exports, Kind, Question, cells_of, documented
from crowdsets.io._files import File

_OWN = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
_TICKS = {"choices", "taxonomy"}
_SEVERAL = "may hold results for several images or regions of a task. Export as JSON."
_UPLOAD = re.compile(r"^.*/upload/\d+/[0-9a-f]{8}-")  # what a server puts before a file's name


@documented
def read_label_studio(
    path: Any, *, question: Any = None, item: Any = None, taxonomy: str = "path", **options: Any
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
    """
    check_choice("taxonomy", taxonomy, ("path", "leaf"))
    parse = partial(_parse, per_image=(per_image := set[str]()), split=None)
    exports = Exports("Label Studio", path, parse, options)
    keys, question = listed(item or "id"), exports.choose(question)
    if question in per_image:
        exports = Exports("Label Studio", exports.sources, partial(parse, split=question), options)
        keys.append("item_index")
    labels = partial(_labels, leaves={} if taxonomy == "leaf" else None)
    for export in (export for export in exports if question in export.questions):
        asked = export.questions[question]
        asked.cells, empty = asked.cells.map(labels), asked.cells.blank()
        # Label Studio may add an empty annotation beside a person's real one.
        pair = cells_of(export.rows("id", "annotator", "item_index")).codes
        asked.left_out = empty & np.isin(pair, pair[~empty]), "empty annotations beside a real one"
    if exports[1:]:
        fields = {name for export in exports for name in _data_fields(export, question)}
        exports.check_item_ids([] if item else sorted(fields))
        if not exports.from_file and "repeats" not in options:
            _check_one_server(exports, keys)
    return exports.answers(question, keys, "annotator")


def _labels(ticks: list[Any] | None, leaves: dict[str, str] | None) -> list[Any] | None:
    """A tick in a taxonomy or among nested choices is a path. `leaves` holds the paths so far."""
    labels = list(ticks or ())
    for at, steps in (pair for pair in enumerate(labels) if isinstance(pair[1], list)):
        path = " > ".join(map(str, steps))
        if leaves is not None and (other := leaves.setdefault(steps[-1], path)) != path:
            raise ValueError(f"{other!r} and {path!r} end in the same name. Pass taxonomy='path'.")
        labels[at] = path if leaves is None else steps[-1]
    return ticks and labels


def _data_fields(export: Export, question: Any) -> list[Any]:
    """The fields of the tasks' data. Uploads lose their prefixes, unless two would be one."""
    others = [n for n, q in export.questions.items() if q.kind is Kind.OTHER and n != question]
    fields = [name for name in export.table.names if name in others or str(name)[:5] == "data."]
    for at in map(export.table.names.index, fields):
        column = export.table.column(at).used()
        bare = column.map(lambda value: _UPLOAD.sub("", value) if type(value) is str else value)
        if len(set(map(repr, bare.values))) == len(set(map(repr, column.values))):
            export.table = export.table.with_column(at, bare)
    return fields


def _check_one_server(exports: Exports, item: list[Any]) -> None:
    """On a server of one's own, everyone is user 1. Two exports of one project have equal times."""
    rows = ((e.table.source, e.rows("created_at", "annotator", *item)) for e in exports)
    made = [(name, {tuple(map(str, row)) for row in own}) for name, own in rows]
    for (name, one), (other, two) in combinations(made, 2):
        if ({row[1:] for row in one} & {row[1:] for row in two}) - {row[1:] for row in one & two}:
            cause = f"A user has other annotations of an item in {name} than in {other}."
            advice = "For people's own servers pass annotator_from_file=True, else repeats='last'."
            raise Refusal(f"{cause} {advice}", {"annotator_from_file": True}, {"repeats": "last"})


def _parse(file: File, table: InputTable, per_image: set[str], split: str | None) -> Export:
    """Note the controls that are answered `per_image`. For that in `split`, each gets a row."""
    if table.matches("annotations", "completions") and file.is_json:
        entries = (entry for task in file.records for entry in _entries(task, per_image, split))
        return Export.of(file, entries, "updated_at")
    task, marks = table.matches("id"), table.matches("annotator") + table.matches("annotation_id")
    if not task or not marks:
        raise KeyError("annotator" if task else "id")
    unseen = np.all([table.column(at).blank() for at in marks], axis=0)
    table.leave_out(unseen, "tasks without annotations")
    if len(marks) == 2 and table.holds(marks[0], {"none"}).any():
        users, numbers = (table.column(at).at(...) for at in marks)
        table = table.with_column(marks[0], Coded.of(objects(map(_person, users, numbers))))
    questions = _flat_questions(table, table.column(task[0]).distinct().codes)
    return Export(table, questions, table.first_of("updated_at", "created_at"))


def _entries(task: dict[str, Any], per_image: set[str], split: str | None) -> Entries:
    if not (annotations := task.get("annotations") or task.get("completions") or []):
        yield "tasks without annotations", {}
    ticked: list[dict[Any, list[Any]]] = [defaultdict(list) for _ in annotations]
    for one, found in zip(annotations, ticked, strict=True):
        results = [(result, result.get("value") or {}) for result in one["result"] or ()]
        regions = {result.get("id") for result, value in results if value.keys() - _TICKS} - {None}
        for result, value in (pair for pair in results if pair[1].keys() & _TICKS):
            if value.keys() - _TICKS or result.get("id") in regions or result.get("parentID"):
                yield "choices on regions", {}
            else:
                found[result.get("from_name"), result.get("item_index")] += _ticks(value)
    places = {(name, at) for found in ticked for name, at in found if at is not None}
    per_image.update(name for name, _ in places)
    # All the images of a task if its data has one list, and else those that someone ticked.
    sizes = {len(value) for value in (task.get("data") or {}).values() if isinstance(value, list)}
    images = {at for name, at in places if name == split} | {*range(sum(sizes) * (len(sizes) == 1))}
    for one, found in zip(annotations, ticked, strict=True):
        person, made = _person(one.get("completed_by"), one.get("id")), one.get("created_at")
        row = {"id": task.get("id"), "data": task.get("data"), "annotator": person}
        row |= {"created_at": made, "updated_at": one.get("updated_at") or made}
        reviews = sorted(one.get("reviews") or (), key=lambda r: r.get("created_at") or "")
        reason = "rejected" if reviews and reviews[-1].get("accepted") is False else None
        reason = "cancelled" if one.get("was_cancelled") or one.get("skipped") else reason
        for image in sorted(images) if split and not reason else [None]:
            said = {name: ticks for (name, at), ticks in found.items() if image in (None, at)}
            yield reason or row | {"item_index": image}, said


def _ticks(result: Any) -> list[Any]:
    """In a flat export, a lone tick stands for its result."""
    return [t for own in result.values() for t in listed(own)] if type(result) is dict else [result]


def _person(user: Any, annotation: Any) -> Any:
    """The annotations of deleted users name nobody, so each counts as another person's."""
    user = user.get("email") or user.get("id") if isinstance(user, dict) else user
    unknown = None if is_blank(annotation) else f"unknown (annotation {annotation})"
    return unknown if user in (None, "None") else user


def _flat_questions(table: InputTable, tasks: Any) -> dict[Any, Question]:
    """JSON-MIN and CSV do not say which columns are controls and which are data."""
    questions, lists, drawn = {}, set(), False
    for at, name in enumerate(table.names):
        if header_key(name) in map(header_key, ("", *_OWN)) or table.column(at).blank().all():
            continue
        cells = table.column(at).map(partial(_results, control=name))
        results = [result for cell in cells.values for result in cell or ()]
        marked = [result for result in results if isinstance(result, dict)]
        if other := {key for result in marked for key in result} - _TICKS:
            drawn |= other != {"text"}
            table.left_out["choices on regions"] += sum(bool(_TICKS & set(r)) for r in marked)
            continue
        ticks = (cell and [t for result in cell for t in _ticks(result)] for cell in cells.values)
        said = cells_of(ticks).take(cells.codes)
        # Data is the same for all of a task's annotations, and free text seldom recurs.
        n_said, varies = sum(c is not None for c in said.values), varies_within(tasks, said.codes)
        kind = Kind.OTHER if not varies and n_said == tasks.max() + 1 else Kind.CHOICE
        boxes = marked or (varies and 2 * n_said <= (~said.blank()).sum())
        questions[name] = Question(said, Kind.BOXES if boxes else kind)
        # A list of names is a tick among nested choices, or one on each image or region. Paths form
        # a tree, in which no root is a step further down.
        paths = [listed(result) for result in results if isinstance(result, list | str)]
        lists.update([name] * (list in map(type, results)))
        mixed = {path[0] for path in paths} & {step for path in paths for step in path[1:]}
        questions[name].problem = _SEVERAL * bool(mixed or any(c and c[1:] for c in cells.values))
    for name, question in questions.items():
        question.problem = question.problem or _SEVERAL * (name in lists and len(lists) + drawn > 1)
        question.kind = Kind.OTHER if drawn and question.kind is Kind.CHOICE else question.kind
    return questions


def _results(cell: Any, control: str) -> list[Any] | None:
    """The results in a flat cell. Label Studio writes JSON, and pandas saves it as Python."""
    if isinstance(cell, str) and cell.startswith(('{"choices"', '[{"', '{"taxonomy"')):
        cell = json_cell(cell, control)
    elif isinstance(cell, str) and re.match(r"""[\[{]+["']""", cell):
        with suppress(ValueError, SyntaxError, RecursionError):  # then it is the task's own text
            cell = (json.loads if cell.lstrip("[{")[0] == '"' else ast.literal_eval)(cell)
    several = isinstance(cell, list) and (not cell or {dict, list} & set(map(type, cell)))
    return None if is_blank(cell) else cell if several else [cell]
