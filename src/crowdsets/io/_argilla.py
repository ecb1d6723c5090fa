"""Argilla 2: records exported flat or nested."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from typing import Any

from crowdsets._annotations import Annotations
from crowdsets._annotations.options import check_choice, listed, warn
from crowdsets._annotations.table import InputTable
from crowdsets.io import _exports
from crowdsets.io._files import PARQUET, File, record_table
from crowdsets.io._formats import read_table
from crowdsets.io._questions import Export, Kind, Question, cells_of

_STATUSES = ("submitted", "draft", "discarded")
_USERS = ".responses.users"


def is_argilla(table: InputTable) -> bool:
    nested = {"id", "fields", "responses"}.issubset(table.names)
    return nested or any(str(name).endswith(_USERS) for name in table.names)


@_exports.documented
def read_argilla(
    path: Any,
    *,
    question: str | None = None,
    item: Any = "id",
    annotator_from_file: bool = False,
    encoding: str = "utf-8",
    **options: Any,
) -> Annotations:
    """Read Argilla records saved as JSON, JSON Lines or CSV, or as the Hub's Parquet.

    Drafts and discarded responses are left out, and suggestions are not answers. Someone who
    submitted a record without a multi-label question ticked nothing in it. Only the flat form,
    ``records.to_list(flatten=True)``, holds each response's status; the nested form is read with
    a warning. Responses have no times, so later files count as later.

    Parameters
    ----------
    path : path or list of paths
    question : str, optional
        The question's name, needed if there are several multi-label questions.
    item : str or list of str, default="id"
        The record's id, or a field or metadata entry that names the item.
    {keywords}

    Returns
    -------
    Annotations
    """
    exports = _exports.parse_exports("Argilla", path, _parse, encoding, annotator_from_file)
    return _exports.answers_of(exports, question, item, "user_id", "skip", **options)


def _records(file: File) -> list[dict[str, Any]]:
    if file.kind in PARQUET:
        import pyarrow.parquet

        return pyarrow.parquet.read_table(file.source()).to_pylist()
    if file.is_json:
        return file.records
    table = read_table(file, ["id"])
    table.drop_non_answers([])
    columns = [table.column(at) for at in range(len(table.names))]
    for at, name in enumerate(table.names):
        if "responses" in name.split("."):  # pandas writes these lists as Python does
            columns[at] = columns[at].map(lambda cell: ast.literal_eval(cell or "None"))
    rows = zip(*(column.at(...) for column in columns), strict=True)
    return [dict(zip(table.names, row, strict=True)) for row in rows]


def _responses(record: dict[str, Any]) -> Iterator[tuple[str, Any, Any, str | None]]:
    """Question, user, value and status of each response."""
    for name, responses in (record.get("responses") or {}).items():
        for response in responses or ():
            yield name, response["user_id"], response.get("value"), response.get("status")
    for key, users in record.items():
        if key.endswith(_USERS) and users:
            name = key.removesuffix(_USERS)
            values = record[f"{name}.responses"]
            statuses = record.get(f"{name}.responses.status") or [None] * len(users)
            if not len(users) == len(values) == len(statuses):
                raise TypeError(f"record {record.get('id')!r} has lists of unequal length")
            for user, value, status in zip(users, values, statuses, strict=True):
                yield name, user, value, status


def _parse(file: File) -> Export:
    if not is_argilla(read_table(file, ["id"])):
        raise KeyError("responses")
    answers: list[dict[str, Any]] = []
    rows, left_out, unknown = [], Counter[str](), False
    for record in _records(file):
        by_user: dict[Any, dict[str, Any]] = {}
        unfinished = {}
        for name, user, value, status in _responses(record):
            unknown |= status is None
            if status is not None and (status := status.strip().lower()) != "submitted":
                check_choice(f"In {file.name}, a response's status", status, _STATUSES)
                unfinished[user] = status
            else:
                by_user.setdefault(user, {})[name] = value
        left_out.update(unfinished.values())
        left_out["records without responses"] += not (by_user or unfinished)
        nested = {
            f"{part}.{key}": value
            for part in ("fields", "metadata")
            if isinstance(record.get(part), dict)
            for key, value in record[part].items()
        }
        rows += [{**record, **nested, "user_id": user} for user in by_user]
        answers += by_user.values()
    if unknown:
        warn(
            f"{file.name} does not hold the status of its responses, so drafts and discarded ones "
            "cannot be told from answers. Export with flatten=True to leave them out."
        )
    names = dict.fromkeys(name for answer in answers for name in answer)
    found = {name: _question([answer.get(name) for answer in answers]) for name in names}
    table = record_table(rows, file.name, ("id", "user_id"), left_out)
    return Export(table, {n: q for n, q in found.items() if q}, None, ("fields.", "metadata."))


def _question(values: list[Any]) -> Question | None:
    """None for spans, and for a ranking that gives its ranks."""
    lists = [value for value in values if isinstance(value, list)]
    if any(isinstance(part, dict) for value in lists for part in value):
        return None
    if not lists:
        cells = cells_of(None if value is None else [value] for value in values)
        return Question(cells, Kind.CHOICE) if not cells.blank().all() else None
    kind = Kind.BOXES
    if len(lists[0]) > 1 and len(set(map(frozenset, lists))) == 1:  # as in a ranking
        kind = Kind.OTHER if len(set(map(tuple, lists))) > 1 else Kind.UNCLEAR
    # Argilla sends nothing for a question in which no box is ticked.
    return Question(cells_of(map(listed, values)), kind)
