"""The tools whose exports are plain tables: Google and Microsoft Forms, Toloka and CrowdFlower.

Their rules hold for a frame as they do for a file.
"""

from __future__ import annotations

import json
import re
from typing import Any

from crowdsets._annotations.ids import Coded, shown
from crowdsets._annotations.table import InputTable

TIMES = ("ASSIGNMENT:submitted", "ASSIGNMENT:started", "_created_at")  # the best first
FORM_TIMES = ("Completion time", "Timestamp")
FORM_PEOPLE = ("Email Address", "Username", "Email", "Name")
_FORM_EXTRAS = ("ID", "Start time", "Last modified time", "Language")
_QUIZ_TOTALS = ("Score", "Total score", "Total points", "Quiz feedback", "Grade posted time")
# What a quiz adds for each question: Google's way, and Microsoft's.
_QUIZ_COLUMN = re.compile(r"(?is).*\[(score|feedback)\]\s*|\s*(points|feedback) - .*")
OUTPUT = re.compile(r"^output:", re.IGNORECASE)  # how Toloka marks what the annotators entered
_TOLOKA = re.compile(r"(output|assignment|golden):", re.IGNORECASE)
_BOX_GROUP = re.compile(r'\{\s*"[^"]*"\s*:\s*(true|false|null)')


def form_columns(table: InputTable) -> list[int]:
    """The columns that a form adds to its questions. A table that is no form has none."""
    if not table.matches(*FORM_TIMES) or table.lookup("item"):
        return []
    names = [*FORM_TIMES, *FORM_PEOPLE, *_FORM_EXTRAS, *_QUIZ_TOTALS]
    if table.matches(*_QUIZ_TOTALS):
        names += filter(_QUIZ_COLUMN.fullmatch, map(str, table.names))
    return [at for name in names for at in table.matches(name)]


def respondent(table: InputTable) -> Any:
    """The column that names a form's respondents, or None if they are anonymous."""
    for at in (at for name in FORM_PEOPLE for at in table.matches(name)):
        if not (table.column(at).blank() | table.holds(at, {"anonymous"})).all():
            return table.names[at]
    return None


def is_crowdflower(table: InputTable) -> bool:
    return bool(table.matches("_unit_id", "_worker_id", "_tainted", "_created_at"))


def output_columns(table: InputTable) -> list[int]:
    """Toloka's columns of answers. A group of check boxes goes before the rest."""
    found = [at for at, name in enumerate(table.names) if OUTPUT.match(str(name))]
    cells = {at: map(str, table.column(at).values) for at in found}
    return [at for at in found if any(map(_BOX_GROUP.match, cells[at]))] or found


def label_cells(table: InputTable, at: int) -> Coded:
    """A column of labels. In Toloka's, a group of check boxes is a JSON object."""
    toloka = any(map(_TOLOKA.match, map(str, table.names)))
    return table.column(at).map(_ticked) if toloka else table.column(at)


def json_cell(text: str, column: Any) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"The cell {shown([text])} in column {column!r} is not valid JSON ({error}). "
            "Spreadsheets cut long cells: read the file as it was exported."
        ) from None


def _ticked(cell: Any) -> Any:
    if isinstance(cell, str) and _BOX_GROUP.match(cell):
        cell = json_cell(cell.replace("\\,", ","), "OUTPUT")  # Toloka may escape the commas
    if not isinstance(cell, dict):
        return cell
    if not all(ticked is None or isinstance(ticked, bool) for ticked in cell.values()):
        raise ValueError(f"{shown([cell])} is no group of check boxes. Name another with labels=.")
    return [label for label, ticked in cell.items() if ticked]
