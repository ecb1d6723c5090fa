"""doccano: a file for each member of the project."""

from __future__ import annotations

from functools import partial
from typing import Any

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import shown
from crowdsets._annotations.table import InputTable
from crowdsets.io import _exports
from crowdsets.io._files import File
from crowdsets.io._formats import read_table
from crowdsets.io._questions import Export, Kind, Question

_DATA = ("text", "data", "filename")
_LABELS = ("label", "cats")  # the second in projects that also mark spans


def is_doccano(table: InputTable) -> bool:
    """Any further column could name the annotator, unless more than the names is doccano's."""
    own = [table.matches(*names) for names in (["id"], _DATA, _LABELS)]
    if not all(own) or table.lookup("annotator"):
        return False
    lists = all(isinstance(cell, list) for cell in table.column(own[2][0]).values)
    plain = len(list(filter(None, table.names))) == len(own)
    return plain or lists or ".zip/" in table.source or bool(table.matches("Comments"))


def read_doccano(
    path: Any, *, item: Any = None, encoding: str = "utf-8", **options: Any
) -> Annotations:
    """Read doccano's export of a classification project: its zip archive, or the files in it.

    Each file's name is the annotator's id. doccano lists every example for every member, seen or
    not, so an example without labels is left out. If only approved examples were exported, pass
    ``blank="empty"`` to count those as answers.

    Parameters
    ----------
    path : path or list of paths
        CSV, JSON or JSON Lines.
    item : str or list of str, optional
        The field that names the item; the example's id by default. Ids differ between projects,
        so pass ``"text"`` to join several.
    encoding : str, default="utf-8"
    **options
        `classes`, `repeats`, `none`, `blank` and `spellings`, as in `Annotations.from_long`.

    Returns
    -------
    Annotations
    """
    options = {"blank": "skip", "sep": "#", **options}
    parse = partial(_parse, split=options["sep"] == "#" and options.get("classes") is None)
    exports = _exports.parse_exports("doccano", path, parse, encoding, from_file=True)
    if item is None:
        _exports.check_item_ids([export.table for export in exports], _DATA.__contains__)
    return _exports.answers_of(exports, "label", item or "id", None, "empty", **options)


def _parse(file: File, split: bool) -> Export:
    table = read_table(file, ("id", *_DATA, *_LABELS))
    if (name := table.first_of(*_LABELS)) is None or not table.matches("id"):
        raise KeyError("id" if name else "label")
    table.drop_non_answers(table.matches("id"))
    column = table.column(table.locate(name, "labels")).map(partial(_labels, split=split))
    question, cells = Question(column, Kind.BOXES), column.values
    if len(table.column(table.locate("id", "item")).distinct().values) < len(table):
        question.problem = "has several rows for an id. Name the columns with item= and annotator=."
    if any(isinstance(p, list | dict) for cell in cells if isinstance(cell, list) for p in cell):
        question.problem = "marks spans or boxes. Only labels of whole examples can be read."
    return Export(table, {"label": question})


def _labels(cell: Any, split: bool) -> Any:
    """In a CSV file doccano joins labels with "#", and with nothing else."""
    if cell in ([], "[]", ""):
        return None
    if not (split and isinstance(cell, str)) or cell.startswith("["):
        return cell
    if "" in (labels := cell.split("#")):
        raise ValueError(
            f"doccano joins labels with '#', and a label in the cell {shown([cell])} holds one "
            "itself. Export as JSONL."
        )
    return labels
