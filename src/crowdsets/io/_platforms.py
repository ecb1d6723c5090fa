"""Telling which platform wrote a file, so that one call reads them all."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from crowdsets._annotations import Annotations
from crowdsets._annotations.options import listed
from crowdsets._annotations.table import InputTable
from crowdsets.io import (
    _argilla,
    _doccano,
    _label_studio,
    _mturk,
    _prodigy,
    _qualtrics,
    _zooniverse,
)
from crowdsets.io._files import File

# Names that show where an export's header is, and that are nobody's label.
COLUMNS = ("subject_ids", "annotation_id", "ResponseId")
_KEYS = ("item", "annotator", "labels")


class Platform(NamedTuple):
    name: str
    recognises: Callable[[InputTable], bool]
    reader: Callable[..., Annotations]

    def read(self, sources: list[File], given: dict[str, Any], options: Any) -> Annotations:
        """Call the reader with the arguments that `read_annotations` was given."""
        own, given = inspect.signature(self.reader).parameters, dict(given)
        given.pop("layout", None)
        if "labels" in given and "question" in own:
            given["question"] = given.pop("labels")
        if self is _DOCCANO:
            given.pop("annotator_from_file", None)
        if foreign := [keyword for keyword in given if keyword not in own]:
            raise ValueError(
                f"{sources[0].name} is an export of {self.name}, to which {foreign[0]}= does not "
                f"apply. Leave it out: see crowdsets.io.{self.reader.__name__}."
            )
        return self.reader(sources, **given | options)


_DOCCANO = Platform("doccano", _doccano.recognises, _doccano.read_doccano)
_QUALTRICS = Platform("Qualtrics", _qualtrics.recognises, _qualtrics.read_qualtrics)
_PLATFORMS = (
    Platform("Zooniverse", _zooniverse.recognises, _zooniverse.read_zooniverse),
    Platform("Label Studio", _label_studio.recognises, _label_studio.read_label_studio),
    Platform("Prodigy", _prodigy.recognises, _prodigy.read_prodigy),
    Platform("Argilla", _argilla.recognises, _argilla.read_argilla),
    Platform("MTurk", _mturk.recognises, _mturk.read_mturk),
    _QUALTRICS,
    _DOCCANO,
)


def platform_of(table: InputTable, given: dict[str, Any]) -> Platform | None:
    """The platform whose reader should have the table, unless the arguments say how to read it."""
    platform = next((platform for platform in _PLATFORMS if platform.recognises(table)), None)
    if platform in (None, _QUALTRICS):  # its further header rows must never pass for answers
        return platform
    keys = [key for key in _KEYS if key != "annotator" or "annotator_from_file" not in given]
    complete = all(table.lookup(name) for key in keys for name in listed(given.get(key, key)))
    if platform is _DOCCANO:  # any table may have its columns
        return None if complete or given.keys() - {"item", "annotator_from_file"} else platform
    laid_out = not given.keys().isdisjoint(("layout", "annotators", "items"))
    named = "labels" in given or all(table.matches(key) for key in keys)  # and not by aliases
    return None if laid_out or (complete and named) else platform
