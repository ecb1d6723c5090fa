"""Grids of text, as CSV files and workbooks hold them: finding the delimiter and the header."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice
from statistics import median_low
from typing import TYPE_CHECKING, Any

import pandas as pd

from crowdsets._annotations.ids import shown
from crowdsets._annotations.options import Refusal, warn
from crowdsets._annotations.table import InputTable, header_key

if TYPE_CHECKING:
    from crowdsets.io._files import File

HEADER_WITHIN = 100  # rows
_HEAD_LENGTH = 2_000_000  # bytes


def filled(row: Iterable[str]) -> list[int]:
    return [at for at, cell in enumerate(row) if cell.strip()]


def find_header(rows: list[list[str]], keys: set[str]) -> tuple[int, int]:
    """The header's row and the number of wanted names in it.

    It is the first row with the most wanted names, or else the first that is as wide as the
    usual row or has more cells than a title has.
    """
    cells = [filled(row) for row in rows]
    several = [at for at, row in enumerate(cells) if len(row) > 1]
    if not several:
        return next((at for at, row in enumerate(cells) if row), 0), 0
    known = {at: len(keys.intersection(map(header_key, set(rows[at])))) for at in several}
    best = max(several, key=known.__getitem__)
    if not known[best]:
        usual = median_low(cells[at][-1] for at in several)
        title = max(2, usual / 2)  # its commas may cut it into this many cells
        best = next(at for at in several if cells[at][-1] >= usual or len(cells[at]) > title)
    return best, known[best]


def grid_table(grid: pd.DataFrame, header: int, file: File) -> InputTable:
    """The part of a grid of text below its header, which the user gave or else is `header`."""
    header = header if file.header == "auto" else min(file.header or 0, len(grid)) - 1
    names = [str(at + 1) if header < 0 else grid.iat[header, at].strip() for at in grid]
    named, body = filled(names) or [0], [grid[at].iloc[header + 1 :] for at in grid]
    kept = [at for at, cells in enumerate(body) if names[at] or "".join(cells.unique()).strip()]
    if kept and kept[-1] > named[-1]:
        raise ValueError(
            f"Row {filled(body[kept[-1]])[0] + header + 2} of {file.name} has more cells than the "
            f"header ({shown(filter(None, names))}). Quote joined labels, or name the column."
        )
    above = sum(len(filled(row)) >= len(named) for row in grid.iloc[: max(header, 0)].to_numpy())
    if above > 1 and file.header == "auto":
        cause = f"{file.name} has {above} full rows above its header. To leave them out, pass"
        raise Refusal(f"{cause} header={header + 1}.", {"header": header + 1})
    names, fetch = [names[at] for at in kept], [body[at] for at in kept].__getitem__
    table = InputTable(names, fetch, len(body[0]), None, file.name, header + 2, as_typed=True)
    table.left_out["rows above the header"] = above
    return table


def csv_table(file: File, keys: set[str]) -> InputTable:
    if not (text := file.text(_HEAD_LENGTH)).strip():
        raise ValueError(f"There are no answers: {file.name} is empty.")
    splits = {mark: _split(text, mark, keys) for mark in file.delimiter or ",\t;|"}
    delimiter = max(splits, key=lambda mark: splits[mark][0])
    (_, header, width), quoted = splits[delimiter], b'"' in file.content
    try:
        grid = pd.read_csv(
            file.source(),
            sep=delimiter,
            encoding=file.encoding,
            names=range(width),
            # Arrow's text is several times faster to read and to code than Python's.
            dtype="large_string[pyarrow]" if find_spec("pyarrow") else object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=quoted,  # slow, and only needed before a quote
        )
    except (pd.errors.ParserError, UnicodeError) as error:
        file.text()  # names a wrong encoding
        raise ValueError(
            f"Cannot read {file.name} as a table split at {delimiter!r}: {str(error).strip()}. Put "
            "quotes around cells that hold it and close every quote, or pass delimiter=."
        ) from None
    # A stray quote swallows the rows down to the next one. Of three columns, all get checked later.
    for at, column in grid.items() if quoted and width > 3 else ():
        for row, cell in column[column.str.contains("\n", regex=False)].items():
            marks = [line.count(delimiter) for line in cell.split("\n")]
            if marks == [width - 1 - at, *[width - 1] * (len(marks) - 2), at]:
                place = f"The cell {shown([cell])} in row {row + 1} of {file.name}"
                warn(f"{place} looks like rows between stray quotes. Remove those to read them.")
                break
    return grid_table(grid, header, file)


def _split(text: str, delimiter: str, keys: set[str]) -> tuple[Any, int, int]:
    """How well a delimiter fits the first rows, the header's place among them, and their width."""
    rows, lines = list[list[str]](), (line[0] for line in re.finditer(r"[^\r\n]*(\r\n?|\n?)", text))
    with suppress(csv.Error):  # a very long cell; the rows before it will do
        rows += islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), HEADER_WITHIN)
    (at, n_known), widths = find_header(rows, keys), list(map(len, rows)) or [0]
    n_full = widths[at:].count(widths[at]) * (widths[at] > 1)
    return (n_known, n_full, widths[at]), at, max(1, *widths)
