"""The hooks by which a platform's rules reach the general readers of tables.

The rules themselves are in `crowdsets.io`, which registers them when the package is imported, so
that they hold for a frame given to `Annotations.from_long` as they do for a file.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

if TYPE_CHECKING:
    from crowdsets._annotations.ids import Coded
    from crowdsets._annotations.table import InputTable


class FormColumns(NamedTuple):
    """What a table with a row per respondent has beside its questions."""

    respondent: Any  # the name of the column, or None if the respondents are anonymous
    time: Any  # the name of the column, or None
    bookkeeping: list[int]  # all the columns that are no questions
    separators: tuple[str, ...]  # those that may join labels, the likeliest first


class Dialect:
    """How one tool writes its tables. This base class is a plain table."""

    # What "item", "annotator" and "labels" are called.
    aliases: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    # Columns that order repeated answers, the best first.
    times: ClassVar[tuple[str, ...]] = ()
    # Column -> status -> why such a row is no answer.
    not_answers: ClassVar[Mapping[str, Mapping[str, str]]] = {}
    # What may join labels in a long table, the likeliest first.
    separators: ClassVar[tuple[str, ...]] = ("|",)

    def recognises(self, table: InputTable) -> bool:
        """Whether the names of the columns show that this tool wrote the table."""
        return True

    def answer_columns(self, table: InputTable) -> list[int]:
        """The columns that the tool marks as the annotators' own entries, if it marks any."""
        return []

    def label_cells(self, column: Coded) -> Coded:
        """The column of labels, with the tool's own notation turned into lists."""
        return column

    def class_name(self, column: Any) -> Any:
        """The class that a column of tick boxes stands for."""
        return column

    def form_columns(self, table: InputTable) -> FormColumns | None:
        """None unless the tool writes a row per respondent and a column per item."""
        return None

    def item_columns(self, table: InputTable, columns: list[int], classes: Any) -> list[int]:
        """Those of a form's questions that are items. It counts the others in `table.left_out`."""
        return columns


_PLAIN_ALIASES = {
    "item": ("task", "item_id", "task_id"),
    "annotator": ("worker", "rater", "annotator_id", "worker_id"),
    "labels": ("label",),
}
_REGISTERED: list[Dialect] = []


def register(*dialects: Dialect) -> None:
    """Add dialects. Of those that recognise a table, the earliest is used."""
    _REGISTERED.extend(dialects)


def dialect_of(table: InputTable) -> Dialect:
    return next((dialect for dialect in _REGISTERED if dialect.recognises(table)), Dialect())


def aliases() -> dict[str, tuple[str, ...]]:
    """What the three default column names also stand for, in any dialect."""
    return {
        name: (*plain, *(alias for d in _REGISTERED for alias in d.aliases.get(name, ())))
        for name, plain in _PLAIN_ALIASES.items()
    }
