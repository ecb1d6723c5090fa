"""Argilla 2: records exported flat or nested."""

import ast
from collections.abc import Iterator
from typing import Any

import pandas as pd

from crowdsets._annotations import Annotations
from crowdsets._annotations.options import check_choice, listed, warn
from crowdsets._annotations.table import InputTable
from crowdsets.io._exports import Entries, Export, Exports, Kind, documented
from crowdsets.io._files import PARQUET, File

_STATUSES = ("submitted", "draft", "discarded")
USERS = ".responses.users"


@documented
def read_argilla(
    path: Any, *, question: str | None = None, item: Any = "id", **options: Any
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
    """
    return Exports("Argilla", path, _parse, options).answers(question, item, "user_id", skip=True)


def _responses(record: dict[str, Any]) -> Iterator[tuple[str, Any, Any, str | None]]:
    """Question, user, value and status of each response."""
    for name, responses in (record.get("responses") or {}).items():
        yield from ((name, r["user_id"], r.get("value"), r.get("status")) for r in responses or ())
    for name in (key.removesuffix(USERS) for key in record if key.endswith(USERS)):
        users, values = record[name + USERS] or [], record.get(f"{name}.responses") or []
        statuses = record.get(f"{name}.responses.status") or [None] * len(users)
        if not len(users) == len(values) == len(statuses):
            raise TypeError(f"record {record.get('id')!r} has lists of unequal length")
        yield from zip([name] * len(users), users, values, statuses, strict=True)


def _entries(records: list[dict[str, Any]], source: str) -> Entries:
    if any(status is None for record in records for *_, status in _responses(record)):
        warn(f"{source} has no statuses, so drafts count as answers. Export with flatten=True.")
    for record in records:
        said, unfinished = dict[Any, Any](), {}
        for name, user, value, status in _responses(record):
            if (status := (status or "submitted").strip().lower()) == "submitted":
                said.setdefault(user, {})[name] = value
            else:
                check_choice(f"In {source}, a response's status", status, _STATUSES)
                unfinished[user] = status
        reasons = unfinished.values() if said or unfinished else ["records without responses"]
        yield from ((reason, {}) for reason in reasons)
        yield from ((record | {"user_id": user}, own) for user, own in said.items())


def _parse(file: File, table: InputTable) -> Export:
    columns = {name: table.column(at) for at, name in enumerate(table.names)}
    for name in (name for name in columns if table.as_typed and "responses" in name.split(".")):
        columns[name] = columns[name].map(lambda cell: ast.literal_eval(cell or "None"))
    records = [{name: own.at(row) for name, own in columns.items()} for row in range(len(table))]
    if file.kind in PARQUET:  # for lists in place of arrays
        records = pd.read_parquet(file.source(), dtype_backend="pyarrow").to_dict("records")
    export = Export.of(file, _entries(records, file.name))
    for name, question in list(export.questions.items()):
        lists = [cell for cell in question.cells.values if cell is not None]
        if not lists or any(isinstance(part, dict) for cell in lists for part in cell):
            del export.questions[name]  # spans, or a ranking that gives its ranks
        elif question.kind is Kind.BOXES:
            # Argilla sends nothing for a question in which no box is ticked.
            question.cells = question.cells.map(listed)
            if len(lists[0]) > 1 and len(set(map(frozenset, lists))) == 1:  # as in a ranking
                question.kind = Kind.OTHER if lists[1:] else Kind.UNCLEAR
    return export
