"""The one call that reads any file of answers, and whose refusals give a call that works."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from crowdsets._annotations import Annotations
from crowdsets.io._files import files, in_format
from crowdsets.io._inspect import readings
from crowdsets.io._tables import given_only, read_files

_LONGEST_CALL = 700  # characters in a message


def read_annotations(
    path: Any,
    *,
    layout: str = "auto",
    item: Any = "item",
    annotator: Any = "annotator",
    labels: Any = "labels",
    annotators: Any = None,
    items: Any = None,
    time: Any = None,
    annotator_from_file: bool = False,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    sheet: Any = None,
    header: Any = "auto",
    **options: Any,
) -> Annotations:
    """Read answers from a table on disk, or from a labelling platform's export.

    The name's ending gives the format: ``.parquet``, ``.jsonl``, ``.json``, ``.xlsx``, or else
    CSV, each also as ``.gz``, ``.bz2``, ``.xz`` or ``.zip``. Cells of CSV and Excel files are
    text. The delimiter and a header below a title are found. An export is known by its columns and
    goes to its own reader in `crowdsets.io`, unless `layout`, or `labels` with the other columns,
    says to read it as a table. For any other file, `inspect` finds the keywords.

    Parameters
    ----------
    path : path, open file, or a list of them
    layout : {"auto", "long", "wide", "indicators"}, default="auto"
        Read as `Annotations.from_long`, `from_wide` or `from_indicators` does. "auto" is "long",
        unless the other arguments or the columns of a form or of tick boxes show otherwise.
    item, annotator, labels, annotators, items, time
        The columns, as in those methods. In a wide file the ids default to the first column.
    annotator_from_file : bool, default=False
        Each file holds one person's answers, and its name is the annotator's id.
    encoding : str, default="utf-8"
    delimiter : str, optional
        What separates the columns of a CSV file; not to be confused with `sep`.
    sheet : str, int or a list of them, optional
        The sheet of a workbook, needed if several could hold the answers. A list of sheets is read
        as a list of files is, so each may be one annotator's.
    header : int or None, default="auto"
        The header's row, from 1. With None, the columns are called "1", "2" and so on.
    **options
        `offered`, `confidence`, `answer`, `sep`, `classes`, `repeats`, `none`, `blank` and
        `spellings`, as in `Annotations.from_long`. For an export, also its reader's keywords, such
        as `question`.

    Returns
    -------
    Annotations

    Examples
    --------
    >>> from io import StringIO
    >>> read_annotations(StringIO("Task;Worker;Label\\n007;A;cat|dog\\n007;B;\\n"))
    Annotations: 1 item, 2 annotators, 2 classes, 2 answers (1 empty)
      classes: 'cat', 'dog'
    """
    keywords = {"layout": layout, "item": item, "annotator": annotator, "labels": labels}
    keywords |= {"annotators": annotators, "items": items, "time": time}
    keywords |= {"annotator_from_file": annotator_from_file, **options}
    form = {"delimiter": delimiter, "sheet": sheet, "header": header}
    sources = in_format(opened := files(path, encoding), **form)
    try:
        return read_files(sources, given_only(keywords))
    except ValueError as error:
        with suppress(ValueError):  # then the file itself is at fault, as the error says
            found = readings(opened, given_only(keywords | form | {"encoding": encoding}))
            cause = getattr(error, "cause", str(error)) if found or found.obstacle else str(error)
            advice = f"crowdsets.io.inspect finds no other reading that works. {found.obstacle}"
            for best in found[:1]:
                call = f"The likeliest reading that works is {best.call}, with {best.sizes}. "
                advice = call * (len(call) <= _LONGEST_CALL) + "See crowdsets.io.inspect for all."
            error.args = (f"{cause}\n{advice.strip()}",)
            vars(error).update(cause=cause, readings=found)  # for the command to print
        raise
