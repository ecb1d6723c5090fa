"""doccano: a file for each member of the project."""

from __future__ import annotations

from typing import Any

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import Coded, objects, shown
from crowdsets._annotations.strays import is_notes
from crowdsets._annotations.table import InputTable
from crowdsets.io import _exports
from crowdsets.io._files import File
from crowdsets.io._formats import read_table
from crowdsets.io._questions import Export, Kind, Question

_DATA = ("text", "data", "filename")
_LABELS = ("label", "cats")  # the second in projects that also mark spans


def recognises(table: InputTable) -> bool:
    """Any further column could name the annotator, unless doccano's own "Comments" is there."""
    own = [table.matches(*names) for names in (["id"], _DATA, _LABELS)]
    others = (name for at, name in enumerate(table.names) if not any(at in found for found in own))
    plain = "Comments" in table.names or all(not name or is_notes(name) for name in others)
    return all(own) and plain and not table.lookup("annotator")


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
    exports = _exports.parse_exports("doccano", path, _parse, encoding, from_file=True)
    if item is None:
        _exports.check_item_ids([export.table for export in exports], _DATA.__contains__)
    options = {"blank": "skip", **options}
    for export in exports if options.get("classes") is None else ():
        _check_joined(export.questions["label"].cells, export.table.source)
    return _exports.answers_of(exports, "label", item or "id", None, "empty", **options)


def _parse(file: File) -> Export:
    table = read_table(file, ("id", *_DATA, *_LABELS))
    if (name := table.first_of(*_LABELS)) is None or not table.matches("id"):
        raise KeyError("id" if name else "label")
    table.drop_non_answers(table.matches("id"))
    column = table.column(table.locate(name, "labels")).used()
    cells = objects(None if cell in ([], "[]") else cell for cell in column.values)
    question = Question(Coded(column.codes, cells), Kind.BOXES)
    if len(table.column(table.locate("id", "item")).distinct().values) < len(table):
        question.problem = "has several rows for an id. Name the columns with item= and annotator=."
    if any(isinstance(p, list | dict) for cell in cells if isinstance(cell, list) for p in cell):
        question.problem = "marks spans or boxes. Only labels of whole examples can be read."
    return Export(table, {"label": question}, separators=("#", "|"))


def _check_joined(cells: Coded, source: str) -> None:
    if odd := [c for c in cells.values if isinstance(c, str) and c and "" in c.split("#")]:
        raise ValueError(
            f"doccano joins labels with '#', and a label in the cell {shown(odd[:1])} of {source} "
            "holds one itself. Export as JSONL."
        )
