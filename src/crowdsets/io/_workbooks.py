"""Workbooks: choosing the sheet, and reading its cells as text."""

from __future__ import annotations

import datetime
import io
import re
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd

from crowdsets._annotations.ids import shown
from crowdsets._annotations.options import Refusal
from crowdsets._annotations.table import ALIASES, InputTable, header_key
from crowdsets.io._grids import HEADER_WITHIN, filled, find_header, grid_table

if TYPE_CHECKING:
    from crowdsets.io._files import File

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


def workbook_table(file: File, keys: set[str]) -> InputTable:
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
    except (CalamineError, KeyError, OverflowError, BadZipFile, ElementTree.ParseError) as error:
        if isinstance(error, OverflowError) and parts and (plain := _unformatted(file)):
            return workbook_table(replace(file, content=plain), keys)
        raise ValueError(f"Cannot read {file.name} as a workbook: {error}.") from None
    table.left_out["other sheets"] = n_others
    return table


def _unformatted(file: File) -> bytes | None:
    """The workbook without the formats that Python's dates cannot hold, if it has any."""
    with ZipFile(file.source()) as book, ZipFile(packed := io.BytesIO(), "w") as copy:
        parts = {n: book.read(n) for n in book.namelist() if n.endswith((".xml", ".rels"))}
        for name, xml in parts.items():
            copy.writestr(name, _OVERFLOW.sub(b"", xml))
    return packed.getvalue() if any(map(_OVERFLOW.search, parts.values())) else None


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
        if rows := [row for row in ([_text(cell) for cell in row] for row in rows) if filled(row)]:
            heads[title] = {header_key(cell) for cell in rows[find_header(rows, keys)[0]]} - {""}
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
    header = find_header(grid[:HEADER_WITHIN].tolist(), keys)[0]
    header = header if file.header == "auto" else min(file.header or 0, len(grid)) - 1
    # A merged range shows its value in all its cells, unless it is a title or a footnote.
    first = min(filled(grid[header]), default=0)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        if header < top < len(grid) and left < grid.shape[1] and not left <= first < right:
            grid[top : bottom + 1, left : right + 1] = grid[top, left]
    table = grid_table(pd.DataFrame(grid, dtype=object, copy=False), header, file)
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
