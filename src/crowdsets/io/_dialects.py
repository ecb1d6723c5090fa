"""The platforms whose exports are plain tables, with their own names and statuses."""

from __future__ import annotations

import re
from typing import Any, ClassVar

from crowdsets._annotations.dialects import Dialect, register
from crowdsets._annotations.ids import Coded, objects, shown
from crowdsets._annotations.strays import is_notes
from crowdsets._annotations.table import InputTable
from crowdsets.io._exports import json_cell
from crowdsets.io._forms import Form

_TOLOKA_OUTPUT = re.compile(r"^output:", re.IGNORECASE)
_BOX_GROUP = re.compile(r'\{\s*"[^"]*"\s*:\s*(true|false|null)')
_TOLOKA_COLUMN = re.compile(r"(output|assignment):", re.IGNORECASE)


class Toloka(Dialect):
    aliases: ClassVar = {"item": ("ASSIGNMENT:task_id",), "annotator": ("ASSIGNMENT:worker_id",)}
    times = ("ASSIGNMENT:submitted", "ASSIGNMENT:started")
    not_answers: ClassVar = {
        "ASSIGNMENT:status": {s: s for s in ("rejected", "skipped", "expired", "active")}
    }

    def recognises(self, table: InputTable) -> bool:
        return any(_TOLOKA_COLUMN.match(str(name)) for name in table.names)

    def answer_columns(self, table: InputTable) -> list[int]:
        """A group of check boxes goes before the rest, and a comment comes last."""
        found = [at for at, name in enumerate(table.names) if _TOLOKA_OUTPUT.match(str(name))]
        groups = [at for at in found if any(map(_is_group, table.column(at).values))]
        notes = [
            at
            for at in found
            if is_notes(table.names[at]) and not table.holds(at, {"true", "false"}).any()
        ]
        return groups or [at for at in found if at not in notes] or found

    def label_cells(self, column: Coded) -> Coded:
        """A group of check boxes is a JSON object, which leaves out those that are not ticked."""
        column = column.used()
        return Coded(column.codes, objects(map(_ticked, column.values)))

    def class_name(self, column: Any) -> Any:
        return _TOLOKA_OUTPUT.sub("", column) if isinstance(column, str) else column


def _is_group(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_BOX_GROUP.match(cell))


def _ticked(cell: Any) -> Any:
    if _is_group(cell):
        cell = json_cell(cell.replace("\\,", ","), "OUTPUT")  # Toloka may escape the commas
    if not isinstance(cell, dict):
        return cell
    if not all(ticked is None or isinstance(ticked, bool) for ticked in cell.values()):
        raise ValueError(
            f"The cell {shown([cell])} is not a group of check boxes, which are true or false. "
            "Name the column of the answers with labels=."
        )
    return [label for label, ticked in cell.items() if ticked]


class CrowdFlower(Dialect):
    aliases: ClassVar = {"item": ("_unit_id",), "annotator": ("_worker_id",)}
    times = ("_created_at",)
    not_answers: ClassVar = {"_tainted": {"true": "tainted"}}
    separators = ("|", "\n")

    def recognises(self, table: InputTable) -> bool:
        return bool(table.matches("_unit_id", "_worker_id", "_tainted", "_created_at"))


class MTurkTable(Dialect):
    """A batch file read as a table, and not by `read_mturk`."""

    aliases: ClassVar = {"item": ("HITId",)}
    not_answers: ClassVar = {"AssignmentStatus": {"rejected": "rejected"}}

    def recognises(self, table: InputTable) -> bool:
        return bool(table.matches("HITId", "AssignmentStatus"))


register(Toloka(), CrowdFlower(), MTurkTable(), Form())
