"""doccano: a file for each member of the project."""

from functools import partial
from typing import Any

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import shown
from crowdsets._annotations.table import InputTable
from crowdsets.io._exports import Export, Exports, Kind, Question, documented
from crowdsets.io._files import File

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


@documented
def read_doccano(path: Any, *, item: Any = None, **options: Any) -> Annotations:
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
    """
    options = {"blank": "skip", "sep": "#", **options, "annotator_from_file": True}
    parse = partial(_parse, split=options["sep"] == "#" and options.get("classes") is None)
    exports = Exports("doccano", path, parse, options)
    exports.check_item_ids([] if item else [n for n in _DATA if n in exports[0].table.names])
    return exports.answers("label", item or "id", None)


def _parse(file: File, table: InputTable, split: bool) -> Export:
    if (name := table.first_of(*_LABELS)) is None or not table.matches("id"):
        raise KeyError("id" if name else "label")
    column = table.column(table.locate(name, "labels")).map(partial(_labels, split=split))
    if len(table.column(table.locate("id", "item")).distinct().values) < len(table):
        raise ValueError(f"{file.name} has several rows for an id. Pass item= and annotator=.")
    if any(isinstance(p, list | dict) for c in column.values if isinstance(c, list) for p in c):
        raise ValueError(f"{file.name} marks spans or boxes. Export labels of whole examples.")
    return Export(table, {"label": Question(column, Kind.BOXES)})


def _labels(cell: Any, split: bool) -> Any:
    """In a CSV file doccano joins labels with "#", and with nothing else."""
    if cell in ([], "[]", ""):
        return None
    if not (split and isinstance(cell, str)) or cell.startswith("["):
        return cell
    if "" in (labels := cell.split("#")):
        raise ValueError(f"A label in {shown([cell])} holds doccano's '#' itself. Export as JSONL.")
    return labels
