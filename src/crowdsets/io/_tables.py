"""The one call that reads tables on disk, and hands exports on to their own readers."""

from __future__ import annotations

from typing import Any

import pandas as pd

from crowdsets._annotations import Annotations, layouts, wide
from crowdsets._annotations.build import build
from crowdsets._annotations.dialects import aliases
from crowdsets._annotations.ids import shown
from crowdsets._annotations.options import Options, check_choice, listed, warn
from crowdsets._annotations.records import Records
from crowdsets._annotations.table import InputTable
from crowdsets.io import _platforms
from crowdsets.io._files import files
from crowdsets.io._formats import read_table
from crowdsets.io._forms import FORM_PEOPLE, FORM_TIMES, Form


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
    sheet: str | int | None = None,
    **options: Any,
) -> Annotations:
    """Read answers from a table on disk, or from a labelling platform's export.

    The name's ending gives the format: ``.parquet``, ``.jsonl``, ``.json``, ``.xlsx``, or else
    CSV, each also as ``.gz``, ``.bz2``, ``.xz`` or ``.zip``. Cells of CSV and Excel files are
    text. The delimiter and a header below a title are found. An export is known by its columns and
    goes to its own reader in `crowdsets.io`, unless `layout`, or `labels` with the other columns,
    says to read it as a table.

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
    sheet : str or int, optional
        The sheet of a workbook, needed if several could hold the answers.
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
    check_choice("layout", layout, ("auto", "long", "wide", "indicators"))
    arguments = {"layout": layout, "item": item, "annotator": annotator, "labels": labels}
    arguments |= {"annotators": annotators, "items": items, "time": time}
    arguments["annotator_from_file"] = annotator_from_file or None
    given = {key: value for key, value in arguments.items() if not _is_default(key, value)}
    if annotators is not None or items is not None:
        check_choice("With annotators= or items=, layout", layout, ("auto", "wide"))
        layout = "wide"
    if layout == "wide" and labels != "labels":
        raise ValueError(
            "A wide table has no labels=. List its columns with annotators= or items=."
        )
    wanted = [n for names in (item, annotator, labels, annotators, items) for n in listed(names)]
    if layout == "wide":  # a label could be mistaken for a name that the user did not give
        wanted = [name for name in wanted if name not in aliases()]
    wanted += [*FORM_TIMES, *_platforms.COLUMNS]

    sources = files(path, encoding, delimiter, sheet)
    if platform := _platforms.platform_of(read_table(sources[0], wanted), given):
        return platform.read(sources, given, options)
    settings, parts = Options.of(options), []
    for file in sources:
        table = read_table(file, wanted)
        if annotator_from_file:
            _check_one_person(table, annotator)
            table.author = file.label
        if layout == "auto":
            layout = _layout(table, item, annotator, labels)
        if layout == "long":
            parts.append(layouts.long_records(table, item, annotator, labels, time, settings))
        elif layout == "indicators":
            boxes = None if labels == "labels" else labels
            parts.append(layouts.indicator_records(table, item, annotator, boxes, time, settings))
        elif annotator_from_file:
            raise ValueError("A wide table names its annotators; leave out annotator_from_file.")
        else:
            if len(sources) > 1 and table.first_row:  # rows without ids differ between files
                numbers = range(table.first_row, table.first_row + table.n_rows)
                table.index = pd.Index([f"{file.label}:{number}" for number in numbers])
            person = None if annotator == "annotator" else annotator
            parts.append(wide.wide_records(table, item, annotators, person, items, time, settings))
    return Annotations(*build(Records.join(parts), settings))


def _is_default(keyword: str, value: Any) -> bool:
    return value is None or (isinstance(value, str) and value in (keyword, "auto"))


def _check_one_person(table: InputTable, annotator: Any) -> None:
    for at in (at for name in listed(annotator) for at in table.lookup(name)):
        column = table.column(at)
        if len(people := column.take(~column.blank()).distinct().values) > 1:
            warn(
                f"{table.source} is read as one annotator's, but its column {table.names[at]!r} "
                f"names {shown(people, 3)}. Leave out annotator_from_file to keep them apart."
            )


def _layout(table: InputTable, item: Any, annotator: Any, labels: Any) -> str:
    crowdflower = table.matches("_created_at")  # its flags and offsets would pass for tick boxes
    if labels != "labels" or layouts.label_column(table, labels) or crowdflower:
        return "long"
    if item == "item" and isinstance(table.dialect, Form):
        named = annotator != "annotator" or table.matches(*FORM_PEOPLE)
        return "wide" if named else "long"
    keys = [at for name in (*listed(item), *listed(annotator)) for at in table.lookup(name)]
    return "indicators" if layouts.holds_boxes(table, keys) else "long"
