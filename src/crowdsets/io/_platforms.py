"""Telling which platform wrote a file, so that one call reads them all."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from crowdsets._annotations import Annotations
from crowdsets._annotations.options import listed
from crowdsets._annotations.table import InputTable
from crowdsets.io._argilla import is_argilla, read_argilla
from crowdsets.io._doccano import is_doccano, read_doccano
from crowdsets.io._label_studio import is_label_studio, read_label_studio
from crowdsets.io._mturk import is_mturk, read_mturk
from crowdsets.io._prodigy import is_prodigy, read_prodigy
from crowdsets.io._qualtrics import is_qualtrics, read_qualtrics
from crowdsets.io._zooniverse import is_zooniverse, read_zooniverse

# Names that show where an export's header is, and that are nobody's label.
COLUMNS = ("subject_ids", "annotation_id", "ResponseId")
_READERS: dict[Callable[[InputTable], bool], Callable[..., Annotations]] = {
    is_zooniverse: read_zooniverse,
    is_label_studio: read_label_studio,
    is_prodigy: read_prodigy,
    is_argilla: read_argilla,
    is_mturk: read_mturk,
    is_qualtrics: read_qualtrics,
    is_doccano: read_doccano,
}


def reader_of(table: InputTable, given: dict[str, Any]) -> Callable[..., Annotations] | None:
    """The reader of the platform that wrote the table, unless the arguments say how to read it."""
    reader = next((reader for wrote, reader in _READERS.items() if wrote(table)), None)
    if reader in (None, read_qualtrics):  # its further header rows must never pass for answers
        return reader
    keys = ["item", "labels"] + ["annotator"] * ("annotator_from_file" not in given)
    complete = all(table.lookup(name) for key in keys for name in listed(given.get(key, key)))
    if reader is read_doccano:  # any table may have its columns
        return None if complete or given.keys() - {"item", "annotator_from_file"} else reader
    laid_out = not given.keys().isdisjoint(("layout", "annotators", "items"))
    named = "labels" in given or all(table.matches(key) for key in keys)  # and not by aliases
    return None if laid_out or (complete and named) else reader
