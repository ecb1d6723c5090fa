"""From a file to a table: finding the delimiter, the sheet and the header."""

from __future__ import annotations

import csv
import re
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice
from statistics import median_low
from typing import Any

import pandas as pd

from crowdsets._annotations.dialects import aliases
from crowdsets._annotations.ids import shown
from crowdsets._annotations.options import warn
from crowdsets._annotations.table import InputTable, header_key
from crowdsets.io._files import PARQUET, File, json_records, record_table

HEADER_WITHIN = 100  # rows
_HEAD_LENGTH = 2_000_000  # characters
_DELIMITERS = (",", "\t", ";", "|")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
NOT_TEXT = (*_EXCEL, *PARQUET)
_JSON = (".json", ".jsonl", ".ndjson")


def read_table(
    file: File, wanted: Iterable[Any], delimiter: str | None = None, sheet: Any = None
) -> InputTable:
    """A table in any format. The `wanted` column names help to find the header."""
    if file.kind in PARQUET:
        table = InputTable.of(pd.read_parquet(file.data(), dtype_backend="numpy_nullable"))
        table.source = file.name
        return table
    if file.kind in _EXCEL:
        return _excel_table(file, set(map(header_key, wanted)), sheet)
    if file.kind in _JSON:
        return _json_table(json_records(file.text(), file.name), file.name)
    return text_table(file, wanted, delimiter)


def _json_table(records: list[dict[str, Any]], name: str) -> InputTable:
    if len(records) == 1 and all(isinstance(v, list | dict) for v in records[0].values()):
        raise ValueError(
            f"{name} must hold a JSON object for each row, not one for the whole table. With "
            "pandas, save it with to_json(orient='records')."
        )
    # A key that changes its name from line to line would read as blank cells.
    defaults = {header_key(alias): name for name, found in aliases().items() for alias in found}
    shapes = set(map(frozenset, records))
    table, first = record_table(records, name), dict[str, str]()
    for key in table.names:
        other = first.setdefault(defaults.get(header_key(key), header_key(key)), key)
        if not any(key in shape and other in shape for shape in shapes):
            raise ValueError(
                f"Some rows of {name} have {other!r} and others {key!r}. Use one name."
            )
    return table


def text_table(file: File, wanted: Iterable[Any], delimiter: str | None = None) -> InputTable:
    """A table from a CSV file. Every cell stays text."""
    if delimiter is not None and not (isinstance(delimiter, str) and len(delimiter) == 1):
        raise ValueError(f"delimiter must be one character, not {delimiter!r}.")
    text, name = file.text(_HEAD_LENGTH), file.name
    if not text or text.isspace():
        raise ValueError(f"There are no answers: {name} is empty.")
    keys = set(map(header_key, wanted))
    heads = {mark: _head(text, mark) for mark in ([delimiter] if delimiter else _DELIMITERS)}
    headers = {mark: _find_header(rows, keys) for mark, rows in heads.items()}

    def fit(mark: str) -> tuple[int, int, int]:
        (at, n_known), rows = headers[mark], heads[mark]
        width = len(rows[at]) if rows else 0
        return n_known, sum(len(row) == width > 1 for row in rows[at:]), width

    delimiter, quoted = max(heads, key=fit), file.has_quotes()
    try:
        grid = pd.read_csv(
            file.data(),
            sep=delimiter,
            encoding=file.encoding,
            compression=None,
            header=None,
            names=range(max([1, *map(len, heads[delimiter])])),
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
            f"Cannot read {name} as a table split at {delimiter!r}: {str(error).strip()}. Put "
            "quotes around cells that hold this character and close every quote, or pass "
            "delimiter=."
        ) from None
    if quoted and grid.shape[1] > 3:  # of three columns all are read, and the labels checked
        _check_quotes(grid, delimiter, name)
    return _grid_table(grid, headers[delimiter][0], name)


def _check_quotes(grid: pd.DataFrame, delimiter: str, name: str) -> None:
    """Catch a stray quote, whose cell swallows the rows down to the next one in its column."""
    last = grid.shape[1] - 1
    for at, column in grid.items():
        for row, cell in column[column.str.contains("\n", regex=False)].items():
            marks = [line.count(delimiter) for line in cell.split("\n")]
            if marks == [last - at, *[last] * (len(marks) - 2), at]:
                warn(
                    f"The cell {shown([cell])} in row {row + 1} of {name} looks like whole rows "
                    "between two stray quotes. If so, those rows are not read: remove the quotes."
                )
                return


def _head(text: str, delimiter: str) -> list[list[str]]:
    lines = (line[0] for line in _LINE.finditer(text))
    rows: list[list[str]] = []
    with suppress(csv.Error):  # a very long cell; the rows before it will do
        rows.extend(
            islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), HEADER_WITHIN)
        )
    return rows


def _filled(row: Iterable[str]) -> list[int]:
    return [at for at, cell in enumerate(row) if cell.strip()]


def _find_header(rows: list[list[str]], keys: set[str]) -> tuple[int, int]:
    """The header's row and the number of wanted names in it.

    It is the first row with the most wanted names, or else the first that is as wide as the
    usual row or has more cells than a title has.
    """
    filled = [_filled(row) for row in rows]
    several = [at for at, cells in enumerate(filled) if len(cells) > 1]
    if not several:
        return next((at for at, cells in enumerate(filled) if cells), 0), 0
    known = {at: len(keys.intersection(map(header_key, set(rows[at])))) for at in several}
    best = max(several, key=known.__getitem__)
    if not known[best]:
        usual = median_low(filled[at][-1] for at in several)
        best = next(at for at in several if filled[at][-1] >= usual or len(filled[at]) > 2)
    return best, known[best]


def _grid_table(grid: pd.DataFrame, header: int, name: str) -> InputTable:
    """The part of a grid of text below its header."""
    names = [cell.strip() for cell in grid.iloc[header]]
    named = _filled(names) or [0]
    body = [grid[column].iloc[header + 1 :] for column in grid]
    kept = [at for at, cells in enumerate(body) if names[at] or "".join(cells.unique()).strip()]
    if kept and kept[-1] > named[-1]:
        raise ValueError(
            f"Row {_filled(body[kept[-1]])[0] + header + 2} of {name} has more cells than the "
            f"header ({shown(filter(None, names))}) has names. Put quotes around a cell that "
            "holds several labels, name the column, or remove what stands above the header."
        )
    names, body = [names[at] for at in kept], [body[at] for at in kept]
    table = InputTable(
        names, body.__getitem__, len(grid) - header - 1, None, name, header + 2, as_typed=True
    )
    above = sum(len(_filled(row)) >= len(named) for row in grid.iloc[:header].to_numpy())
    if above > 1:
        raise ValueError(
            f"{name} has {above} full rows above its header, which is in row {header + 1}. "
            "Move the header to the top, or remove those rows."
        )
    table.left_out["rows above the header"] = above
    return table


def _excel_table(file: File, keys: set[str], sheet: Any) -> InputTable:
    try:
        book = pd.read_excel(
            file.data(), sheet_name=None, header=None, dtype=object, na_filter=False
        )
    except (ValueError, KeyError, zipfile.BadZipFile) as error:
        raise ValueError(f"Cannot read {file.name} as a workbook: {error}") from None
    if sheet is not None:
        title = list(book)[sheet] if sheet in range(len(book)) else sheet
        if not isinstance(title, str) or title not in book:
            raise ValueError(f"{file.name} has no sheet {sheet!r}. Choose one of {shown(book)}.")
        book = {title: book[title]}
    # Only cells that hold an error are missing; they must not pass for blanks.
    grids = {
        title: grid.fillna("#N/A").map(_excel_text).astype(object)
        for title, grid in book.items()
        if grid.size
    }
    if not grids:
        raise ValueError(f"There are no answers: {file.name} is empty.")
    headers = {
        title: _find_header(grid.iloc[:HEADER_WITHIN].to_numpy().tolist(), keys)
        for title, grid in grids.items()
    }
    fits = {title: (headers[title][1], grid.shape[1] > 1) for title, grid in grids.items()}
    titles = [title for title in fits if fits[title] == max(fits.values())]
    if len(titles) > 1:
        raise ValueError(
            f"Several sheets of {file.name} could hold the answers: {shown(titles)}. Choose one "
            "with sheet=; Annotations.concat joins several."
        )
    table = _grid_table(grids[titles[0]], headers[titles[0]][0], file.name)
    table.left_out["other sheets"] = len(grids) - 1
    return table


def _excel_text(cell: Any) -> str:
    return str(cell).replace("_x000D_", "\r")  # as workbooks store a carriage return
