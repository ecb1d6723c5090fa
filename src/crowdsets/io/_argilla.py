"""Argilla 2: records exported flat or nested."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from crowdsets._annotations import Annotations
from crowdsets._annotations.options import check_choice, warn
from crowdsets.io import _exports
from crowdsets.io._exports import Export
from crowdsets.io._files import File, record_table

_STATUSES = ("submitted", "draft", "discarded")
_USERS = ".responses.users"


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
    """Read Argilla records saved as JSON or JSON Lines.

    Drafts and discarded responses are left out, and suggestions are not answers. Only the flat
    form, ``records.to_list(flatten=True)``, holds each response's status; the nested form is
    read with a warning. Responses have no times, so later files count as later.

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
    answers: list[dict[str, Any]] = []
    rows, left_out, lists, unknown = [], Counter[str](), set(), False
    for record in file.records:
        by_user: dict[Any, dict[str, Any]] = {}
        unfinished = {}
        for name, user, value, status in _responses(record):
            unknown |= status is None
            if status is not None and (status := status.strip().lower()) != "submitted":
                check_choice(f"In {file.name}, a response's status", status, _STATUSES)
                unfinished[user] = status
            elif isinstance(value, list) and not any(isinstance(part, dict) for part in value):
                lists.add(name)
                by_user.setdefault(user, {})[name] = value
            elif isinstance(value, str | int):
                by_user.setdefault(user, {})[name] = [value]
        left_out.update(unfinished.values())
        left_out["records without responses"] += not (by_user or unfinished)
        nested = {
            f"{part}.{key}": value
            for part in ("fields", "metadata")
            for key, value in (record.get(part) or {}).items()
        }
        rows += [{**record, **nested, "user_id": user} for user in by_user]
        answers += by_user.values()
    if unknown:
        warn(
            f"{file.name} does not hold the status of its responses, so drafts and discarded ones "
            "cannot be told from answers. Export with flatten=True to leave them out."
        )
    table = record_table(rows, file.name, ("id", "user_id"), left_out)
    return Export(table, _exports.questions_of(answers, lists), None, ("fields.", "metadata."))
