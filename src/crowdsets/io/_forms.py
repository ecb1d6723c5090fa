"""Google Forms and Microsoft Forms: a row per respondent and a column per item."""

from __future__ import annotations

from typing import Any

from crowdsets._annotations.dialects import Dialect, FormColumns
from crowdsets._annotations.table import InputTable

FORM_TIMES = ("Completion time", "Timestamp")
FORM_PEOPLE = ("Email Address", "Username", "Email", "Name")
_FORM_EXTRAS = ("ID", "Start time", "Last modified time", "Score", "Total score", "Total points")


class Form(Dialect):
    def recognises(self, table: InputTable) -> bool:
        return bool(table.matches(*FORM_TIMES)) and not table.lookup("item")

    def form_columns(self, table: InputTable) -> FormColumns:
        names = (*FORM_TIMES, *FORM_PEOPLE, *_FORM_EXTRAS)
        return FormColumns(
            _respondent(table),
            table.names[table.matches(*FORM_TIMES)[0]],
            [at for name in names for at in table.matches(name)],
            (";", "|", ","),
        )


def _respondent(table: InputTable) -> Any:
    """The column that names the respondents, or None if they are anonymous."""
    for name in FORM_PEOPLE:
        for at in table.matches(name):
            if not (table.column(at).blank() | table.holds(at, {"anonymous"})).all():
                return table.names[at]
    return None
