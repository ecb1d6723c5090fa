"""CSV and TSV files: finding the delimiter, and reading every cell as text."""

from __future__ import annotations

import csv
import re
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice

import pandas as pd

from crowdsets._annotations.ids import shown
from crowdsets._annotations.options import warn
from crowdsets._annotations.table import InputTable
from crowdsets.io._files import HEADER_WITHIN, File
from crowdsets.io._grids import find_header, grid_table

_HEAD_LENGTH = 2_000_000  # characters
_DELIMITERS = (",", "\t", ";", "|")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def csv_table(file: File, keys: set[str]) -> InputTable:
    """`keys` help to find the header."""
    delimiter, head, header = _find_delimiter(file, keys)
    width, quoted = max([1, *map(len, head)]), file.has_quotes()
    try:
        grid = pd.read_csv(
            file.source(),
            sep=delimiter,
            encoding=file.encoding,
            compression=None,
            header=None,
            names=range(width),
            # Arrow's text is several times faster to read and to code than Python's.
            dtype="large_string[pyarrow]" if find_spec("pyarrow") else object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=quoted,  # slow, and only needed before a quote
        )
    except UnicodeError as error:
        raise file.wrong_encoding(error) from None
    except pd.errors.ParserError as error:
        raise ValueError(
            f"Cannot read {file.name} as a table split at {delimiter!r}: {str(error).strip()}. Put "
            "quotes around cells that hold this character and close every quote, or pass "
            "delimiter=."
        ) from None
    if quoted and width > 3:  # of three columns all are read, and the labels checked
        _check_quotes(grid, width - 1, delimiter, file.name)
    return grid_table(grid, header, file)


def _find_delimiter(file: File, keys: set[str]) -> tuple[str, list[list[str]], int]:
    """The delimiter, the first rows as it splits them, and the header's place among those."""
    given = file.delimiter
    if given is not None and not (isinstance(given, str) and len(given) == 1):
        raise ValueError(f"delimiter must be one character, not {given!r}.")
    text = file.text(_HEAD_LENGTH)
    if not text or text.isspace():
        raise file.is_empty()
    heads = {mark: _head(text, mark) for mark in ([given] if given else _DELIMITERS)}
    headers = {mark: find_header(rows, keys) for mark, rows in heads.items()}

    def fit(mark: str) -> tuple[int, int, int]:
        (at, n_known), rows = headers[mark], heads[mark]
        width = len(rows[at]) if rows else 0
        return n_known, sum(len(row) == width > 1 for row in rows[at:]), width

    best = max(heads, key=fit)
    return best, heads[best], headers[best][0]


def _head(text: str, delimiter: str) -> list[list[str]]:
    lines = (line[0] for line in _LINE.finditer(text))
    rows: list[list[str]] = []
    with suppress(csv.Error):  # a very long cell; the rows before it will do
        rows.extend(
            islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), HEADER_WITHIN)
        )
    return rows


def _check_quotes(grid: pd.DataFrame, last: int, delimiter: str, name: str) -> None:
    """Catch a stray quote, whose cell swallows the rows down to the next one in its column."""
    for at, column in grid.items():
        for row, cell in column[column.str.contains("\n", regex=False)].items():
            marks = [line.count(delimiter) for line in cell.split("\n")]
            if marks == [last - at, *[last] * (len(marks) - 2), at]:
                warn(
                    f"The cell {shown([cell])} in row {row + 1} of {name} looks like whole rows "
                    "between two stray quotes. If so, those rows are not read: remove the quotes."
                )
                return
