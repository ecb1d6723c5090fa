"""The platforms whose exports are plain tables, with their own names and statuses."""

from __future__ import annotations

import re
from typing import Any, ClassVar

from crowdsets._annotations.dialects import Dialect, register
from crowdsets._annotations.table import InputTable
from crowdsets.io._forms import Form

_TOLOKA_OUTPUT = re.compile(r"^output:", re.IGNORECASE)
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
        return [at for at, name in enumerate(table.names) if _TOLOKA_OUTPUT.match(str(name))]

    def class_name(self, column: Any) -> Any:
        return _TOLOKA_OUTPUT.sub("", column) if isinstance(column, str) else column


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
