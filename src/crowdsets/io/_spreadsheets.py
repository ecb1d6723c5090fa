"""Spreadsheets, saved as CSV or as workbooks: finding the table, and reading its cells as text."""

from __future__ import annotations

import csv
import datetime
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from statistics import median_low
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd

from crowdsets._annotations.ids import shown
from crowdsets._annotations.options import Refusal, warn
from crowdsets._annotations.table import ALIASES, InputTable, header_key

if TYPE_CHECKING:
    from crowdsets.io._files import File

HEADER_WITHIN = 100  # rows
_HEAD_LENGTH = 2_000_000  # bytes
# calamine allocates every cell up to the last filled one, and ends the process if it cannot.
# These limits keep it under 1 GB, and are checked before it starts.
MAX_CELLS = 10_000_000
MAX_UNPACKED = 200_000_000  # bytes: 4 million filled cells

_FILLED_CELL = re.compile(rb'\br="([A-Z]+)(\d+)"[^<>]*+(?<!/)><(?!/)')
# A formula whose result is not text, and what is saved of the result.
_FORMULA = re.compile(
    rb'<c (?![^>]*t="str")[^>]*?r="([A-Z]+)(\d+)"[^>]*><f[^>]*>(?:[^<]*</f>)?(?:<v>([^<]*))?'
)
# A date, perhaps with a time, in any way but the plain 2025-03-01.
_RETYPED = re.compile(r"\s*+(?!\d{4}-\d\d-\d\d\s*$)\d{1,4}([-/.]\d{1,4}){2}([ T][\d:]{4,8})?\s*")
# A cell's format, where its number is too large for the date or duration that this may make it.
_OVERFLOW = re.compile(rb' s="\d+"(?=[^<>]*>(<f[^>]*>([^<]*</f>)?)?<v>-?(\d{9}|[\d.]+[eE]\+?\d))')
_MEND = "{} in row {}. Mend it, or save the workbook in Excel."
_ROUNDED = "{} in row {}. A workbook keeps only 15 digits, so enter long ids again as text."


def _filled(row: Iterable[str]) -> list[int]:
    return [at for at, cell in enumerate(row) if cell.strip()]


def _find_header(rows: list[list[str]], keys: set[str]) -> tuple[int, int]:
    """The header's row and the number of wanted names in it.

    It is the first row with the most wanted names, or else the first that is as wide as the
    usual row or has more cells than a title has.
    """
    cells = [_filled(row) for row in rows]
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


def _grid_table(grid: pd.DataFrame, header: int, file: File) -> InputTable:
    """The part of a grid of text below its header, which the user gave or else is `header`."""
    header = header if file.header == "auto" else min(file.header or 0, len(grid)) - 1
    names = [str(at + 1) if header < 0 else grid.iat[header, at].strip() for at in grid]
    named, body = _filled(names) or [0], [grid[at].iloc[header + 1 :] for at in grid]
    kept = [at for at, cells in enumerate(body) if names[at] or "".join(cells.unique()).strip()]
    if kept and kept[-1] > named[-1]:
        raise ValueError(
            f"Row {_filled(body[kept[-1]])[0] + header + 2} of {file.name} has more cells than the "
            f"header ({shown(filter(None, names))}). Quote joined labels, or name the column."
        )
    above = sum(len(_filled(row)) >= len(named) for row in grid.iloc[: max(header, 0)].to_numpy())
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
    return _grid_table(grid, header, file)


def _split(text: str, delimiter: str, keys: set[str]) -> tuple[Any, int, int]:
    """How well a delimiter fits the first rows, the header's place among them, and their width."""
    rows, lines = list[list[str]](), (line[0] for line in re.finditer(r"[^\r\n]*(\r\n?|\n?)", text))
    with suppress(csv.Error):  # a very long cell; the rows before it will do
        rows += islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), HEADER_WITHIN)
    (at, n_known), widths = _find_header(rows, keys), list(map(len, rows)) or [0]
    n_full = widths[at:].count(widths[at]) * (widths[at] > 1)
    return (n_known, n_full, widths[at]), at, max(1, *widths)


def workbook_table(file: File, keys: set[str], again: bool = False) -> InputTable:
    """The sheet that the user named, or the only one that could hold answers."""
    if not find_spec("python_calamine"):
        raise ImportError("Reading a workbook needs the extra: pip install 'crowdsets[excel]'.")
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        parts = ZipFile(file.source()).infolist() if file.kind != ".xls" else []
        if (size := sum(p.file_size for p in parts if p.filename.endswith(".xml"))) > MAX_UNPACKED:
            cause = f"{file.name} unpacks to {size:,} bytes; the limit is {MAX_UNPACKED:,}"
            raise ValueError(f"{cause}. Save the sheet as CSV.")
        book = CalamineWorkbook.from_object(file.source())
        title, n_others = _choose_sheet(book, file, keys)
        table = _sheet_table(book, title, file, keys)
        table.left_out["other sheets"] = n_others
        return table
    except (CalamineError, KeyError, OverflowError, BadZipFile, ElementTree.ParseError) as error:
        if again or not (isinstance(error, OverflowError) and parts):
            raise ValueError(f"Cannot read {file.name} as a workbook: {error}.") from None
        # Try it without the formats that Python's dates cannot hold.
        with ZipFile(file.source()) as archive, ZipFile(packed := io.BytesIO(), "w") as copy:
            for name in (p.filename for p in parts if p.filename.endswith((".xml", ".rels"))):
                copy.writestr(name, _OVERFLOW.sub(b"", archive.read(name)))
        return workbook_table(replace(file, content=packed.getvalue()), keys, again=True)


def _scan(file: File, title: str) -> list[tuple[int, int]]:
    """Refuse a sheet that is too large, and find the formulas that calamine reads as blank."""
    if file.kind in (".xls", ".ods"):
        return []
    archive = ZipFile(file.source())
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheet = {sheet.get("name"): sheet for sheet in book.iterfind("{*}sheets/*")}[title]
    parts = {link.get("Id"): link.attrib["Target"].removeprefix("/xl/") for link in links}
    xml = archive.read("xl/" + "".join(parts[v] for key, v in sheet.items() if key.endswith("}id")))
    last_rows = {cell[1]: cell[2] for cell in _FILLED_CELL.finditer(xml)} or {b"A": b"0"}
    column, row = max(last_rows, key=_column), max(map(int, last_rows.values()))
    if (_column(column) + 1) * row > MAX_CELLS:
        raise ValueError(
            f"Sheet {title!r} of {file.name} is filled as far as column {column.decode()} and row "
            f"{row:,}; the limit is {MAX_CELLS:,} cells. Delete stray cells, or save it as CSV."
        )
    # Libraries that write formulas save 0 for each, and ask Excel to work them out.
    no_result = (b"",) if book.find("{*}calcPr[@fullCalcOnLoad]") is None else (b"", b"0")
    formulas = _FORMULA.findall(xml) if b"<f" in xml else ()
    return [(int(row) - 1, _column(at)) for at, row, said in formulas if said in no_result]


def _column(letters: bytes) -> int:
    return sum(26**place * (letter - ord("@")) for place, letter in enumerate(letters[::-1])) - 1


def _choose_sheet(book: Any, file: File, keys: set[str]) -> tuple[Any, int]:
    """The sheet's title, and how many filled ones are passed over unasked."""
    titles, heads = book.sheet_names, {}
    if file.sheet is not None:
        title = titles[file.sheet] if file.sheet in range(len(titles)) else file.sheet
        if title not in titles:
            raise ValueError(f"{file.name} has no sheet {title!r}. Choose one of {shown(titles)}.")
        return title, 0
    for title in titles if titles[1:] else ():
        _scan(file, title)
        rows = book.get_sheet_by_name(title, load_merged_cells=False).to_python(nrows=HEADER_WITHIN)
        if rows := [row for row in ([_text(cell) for cell in row] for row in rows) if _filled(row)]:
            heads[title] = {header_key(cell) for cell in rows[_find_header(rows, keys)[0]]} - {""}
    if not heads:
        return titles[0], 0
    fits = {title: (len(names & keys), len(names) > 1) for title, names in heads.items()}
    best = max(fits, key=fits.__getitem__)
    # An example for the annotators has the usual names too; other names single a sheet out.
    usual = {header_key(alias) for name, others in ALIASES.items() for alias in (name, *others)}
    open_choice = heads[best] & keys <= usual
    titles = [t for t in heads if fits[t] == fits[best] or (open_choice and len(heads[t]) > 2)]
    if len(titles) > 1:
        alike = max(([t for t in titles if heads[t] == heads[one]] for one in titles), key=len)
        cause = f"Several sheets of {file.name} could hold the answers: {shown(titles)}."
        choices = ({"sheet": choice} for choice in [alike] * (len(alike) > 1) + titles)
        raise Refusal(f"{cause} Name one or more with sheet=.", *choices)
    return best, len(heads) - 1


def _text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _sheet_table(book: Any, title: str, file: File, keys: set[str]) -> InputTable:
    """The cells as text. One whose value is lost bars its column from being read."""
    from python_calamine import CellError

    unsaved, merges = _scan(file, title), file.kind != ".ods"
    sheet = book.get_sheet_by_name(title, load_merged_cells=merges)
    if not sheet.end:
        raise ValueError(f"There are no answers: {file.name} is empty.")
    grid = np.full(np.max([sheet.end, *unsaved], axis=0) + 1, "", dtype=object)
    lost, dates, texts = {}, dict[int, set[str]](), dict[str, str]()
    for row, values in enumerate(sheet.iter_rows(preserve_errors=True)):
        for column, value in enumerate(values, sheet.start[1]):
            text = value if type(value) is str else _text(value)
            if isinstance(value, CellError):
                text, lost[row, column] = f"the error {value.value}", _MEND
            elif isinstance(value, float | int) and abs(value) >= 1e15:
                lost[row, column] = _ROUNDED
            elif isinstance(value, datetime.date):
                dates.setdefault(column, set()).add(text)
            grid[row, column] = texts.setdefault(text, text)  # each is kept once
    for place in unsaved:
        grid[place], lost[place] = "a formula without a saved result", _MEND
    header = _find_header(grid[:HEADER_WITHIN].tolist(), keys)[0]
    header = header if file.header == "auto" else min(file.header or 0, len(grid)) - 1
    # A merged range shows its value in all its cells, unless it is a title or a footnote.
    first = min(_filled(grid[header]), default=0)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        if header < top < len(grid) and left < grid.shape[1] and not left <= first < right:
            grid[top : bottom + 1, left : right + 1] = grid[top, left]
    table = _grid_table(pd.DataFrame(grid, dtype=object, copy=False), header, file)
    table.leave_out((grid[header + 1 :] == "").all(axis=1), None)
    faults = {
        column: f"both the date {min(own)} and the text {text!r}. Write all as dates."
        for column, own in dates.items()
        for text in filter(_RETYPED.fullmatch, sorted(set(grid[header + 1 :, column]) - own))
    }
    for row, column in sorted((place for place in lost if place[0] >= header), reverse=True):
        faults[column] = lost[row, column].format(grid[row, column], row + 1)
    columns = (table.fetch(at).name for at in range(len(table.names)))
    table.faults = {at: faults[column] for at, column in enumerate(columns) if column in faults}
    return table
