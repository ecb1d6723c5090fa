"""Workbooks: choosing the sheet, and reading its cells as text."""

from __future__ import annotations

import datetime
import io
import re
import zipfile
from dataclasses import replace
from functools import reduce
from importlib.util import find_spec
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from crowdsets._annotations.ids import shown
from crowdsets._annotations.options import Refusal
from crowdsets._annotations.table import ALIASES, InputTable, header_key
from crowdsets._engine.answers import Array
from crowdsets.io._files import HEADER_WITHIN, File
from crowdsets.io._grids import filled, find_header, grid_table

# calamine allocates every cell up to the last filled one, and ends the process if it cannot.
# These limits keep it under 1 GB, and are checked before it starts.
MAX_CELLS = 10_000_000
MAX_UNPACKED = 200_000_000  # bytes of a sheet and the workbook's texts: 4 million filled cells

_UNSAVED = "a formula without a saved result"
_FILLED_CELL = re.compile(rb'\br="([A-Z]+)(\d+)"[^<>]*+(?<!/)><(?!/)')
# A formula whose result is not text, and what is saved of the result.
_FORMULA = re.compile(
    rb'<c (?![^>]*t="str")[^>]*?r="([A-Z]+)(\d+)"[^>]*><f[^>]*>(?:[^<]*</f>)?(?:<v>([^<]*))?'
)
# A date, perhaps with a time, in any way but the plain 2025-03-01.
_RETYPED = re.compile(r"\s*+(?!\d{4}-\d\d-\d\d\s*$)\d{1,4}([-/.]\d{1,4}){2}([ T][\d:]{4,8})?\s*")
# A cell's format, where its number is too large for the date or duration that this may make it.
_OVERFLOW = re.compile(rb' s="\d+"(?=[^<>]*>(<f[^>]*>([^<]*</f>)?)?<v>-?(\d{9}|[\d.]+[eE]\+?\d))')
_ADVICE = "Save the sheet as CSV"


class _Sheet(NamedTuple):
    cells: Any  # calamine's sheet
    merged: list[Any]  # the first and the last cell of each merged range
    unsaved: list[tuple[int, int]]  # the row and column of each formula without a result


class _Book:
    def __init__(self, file: File) -> None:
        from python_calamine import CalamineWorkbook

        self.name = file.name
        self.parts: dict[str, str] = {}
        if file.kind != ".xls":
            self.archive = zipfile.ZipFile(file.source())
            sheets = "xl/worksheets/"
            self.shared = sum(
                part.file_size
                for part in self.archive.infolist()
                if part.filename.endswith(".xml") and not part.filename.startswith(sheets)
            )
            self._check_size(self.shared)
            self.parts = {} if file.kind == ".ods" else self._sheet_parts()
        self.book = CalamineWorkbook.from_object(file.source())
        self.titles: list[str] = self.book.sheet_names
        self.merges = file.kind != ".ods"

    def _sheet_parts(self) -> dict[str, str]:
        """Where the archive keeps each sheet."""
        book, links = (
            ElementTree.fromstring(self.archive.read(part))
            for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
        # Libraries that write formulas save 0 for each, and ask Excel to work them out.
        pending = book.find("{*}calcPr[@fullCalcOnLoad]") is not None
        self.no_result = (b"", b"0") if pending else (b"",)
        targets = {link.get("Id"): link.attrib["Target"].removeprefix("/xl/") for link in links}
        return {
            sheet.attrib["name"]: f"xl/{targets[link]}"
            for sheet in book.iterfind("{*}sheets/*")
            for key, link in sheet.items()
            if key.endswith("}id")
        }

    def _check_size(self, size: int) -> None:
        if size > MAX_UNPACKED:
            raise ValueError(
                f"{self.name} unpacks to {size / 1e6:,.0f} MB; the limit for a sheet is "
                f"{MAX_UNPACKED / 1e6:,.0f} MB. {_ADVICE}, or choose a smaller one with sheet=."
            )

    def unformatted(self) -> bytes | None:
        """The workbook without the formats that Python's dates cannot hold, if it has any."""
        n_changed = 0
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as copy:
            for name in self.archive.namelist():
                self._check_size(self.archive.getinfo(name).file_size)
                xml, n_cells = _OVERFLOW.subn(b"", self.archive.read(name))
                copy.writestr(name, xml)
                n_changed += n_cells
        return packed.getvalue() if n_changed else None

    def load(self, title: str) -> _Sheet:
        unsaved = self._inspect(title) if self.parts else []
        cells = self.book.get_sheet_by_name(title, load_merged_cells=self.merges)
        return _Sheet(cells, cells.merged_cell_ranges if self.merges and cells.end else [], unsaved)

    def _inspect(self, title: str) -> list[tuple[int, int]]:
        """Refuse a sheet that is too large, and find the formulas that calamine reads as blank."""
        self._check_size(self.shared + self.archive.getinfo(self.parts[title]).file_size)
        xml = self.archive.read(self.parts[title])
        last_rows = {cell[1]: cell[2] for cell in _FILLED_CELL.finditer(xml)}
        if last_rows:
            column, row = max(last_rows, key=_column), max(map(int, last_rows.values()))
            if (_column(column) + 1) * row > MAX_CELLS:
                raise ValueError(
                    f"Sheet {title!r} of {self.name} is filled as far as column {column.decode()} "
                    f"and row {row:,}; the limit is {MAX_CELLS:,} cells. Delete stray cells far "
                    f"from the table. {_ADVICE} if it is that large, or choose another with sheet=."
                )
        formulas = (cell.groups(b"") for cell in _FORMULA.finditer(xml)) if b"<f" in xml else ()
        return [(int(row) - 1, _column(at)) for at, row, said in formulas if said in self.no_result]


def _column(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0) - 1


def workbook_table(file: File, keys: set[str]) -> InputTable:
    """The sheet that the user named, or the only one that could hold answers."""
    if not find_spec("python_calamine"):
        raise ImportError("Reading a workbook needs the extra: pip install 'crowdsets[excel]'.")
    from python_calamine import CalamineError

    try:
        book = _Book(file)
        title, n_others = _choose_sheet(book, file.sheet, keys)
        grid, faults, header = _grid(book.load(title), keys, file.header)
    except (
        CalamineError,
        KeyError,
        OverflowError,
        zipfile.BadZipFile,
        ElementTree.ParseError,
    ) as error:
        if isinstance(error, OverflowError) and book.parts and (plain := book.unformatted()):
            return workbook_table(replace(file, content=plain), keys)
        raise ValueError(f"Cannot read {file.name} as a workbook: {error}.") from None
    if not grid.size:
        raise file.is_empty()
    table = grid_table(pd.DataFrame(grid, dtype=object, copy=False), header, file)
    table.left_out["other sheets"] = n_others
    table.leave_out((grid[header + 1 :] == "").all(axis=1), None)
    places = {table.fetch(at).name: at for at in range(len(table.names))}
    table.faults = {places[column]: fault for column, fault in faults.items() if column in places}
    return table


def _choose_sheet(book: _Book, sheet: Any, keys: set[str]) -> tuple[str, int]:
    """The sheet's title, and how many filled ones are passed over unasked."""
    if sheet is not None:
        title = book.titles[sheet] if sheet in range(len(book.titles)) else sheet
        if not isinstance(title, str) or title not in book.titles:
            raise ValueError(
                f"{book.name} has no sheet {sheet!r}. Choose one of {shown(book.titles)}."
            )
        return title, 0
    heads = {}
    for title in book.titles if len(book.titles) > 1 else ():
        rows = book.load(title).cells.to_python(nrows=HEADER_WITHIN)
        if rows := [row for row in ([_text(cell) for cell in row] for row in rows) if filled(row)]:
            heads[title] = {header_key(cell) for cell in rows[find_header(rows, keys)[0]]} - {""}
    if not heads:
        return book.titles[0], 0
    fits = {title: (len(names & keys), len(names) > 1) for title, names in heads.items()}
    best = max(fits, key=fits.__getitem__)
    # An example for the annotators has the usual names too; other names single a sheet out.
    usual = {header_key(alias) for name, others in ALIASES.items() for alias in (name, *others)}
    open_choice = heads[best] & keys <= usual
    titles = [t for t in heads if fits[t] == fits[best] or (open_choice and len(heads[t]) > 2)]
    if len(titles) > 1:
        alike = max(([t for t in titles if heads[t] == heads[one]] for one in titles), key=len)
        raise Refusal(
            f"Several sheets of {book.name} could hold the answers: {shown(titles)}. Choose one "
            "with sheet=, or list several.",
            *({"sheet": choice} for choice in [alike] * (len(alike) > 1) + titles),
        )
    return best, len(heads) - 1


def _text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _grid(sheet: _Sheet, keys: set[str], given: Any) -> tuple[Array, dict[int, str], int]:
    """The cells as text, what is wrong with each column that has a fault, and the header's row."""
    from python_calamine import CellError

    cells = sheet.cells
    ends = [cells.end or (-1, -1), *sheet.unsaved]
    grid = np.full(np.max(ends, axis=0) + 1, "", dtype=object)
    errors = dict.fromkeys(sheet.unsaved, _UNSAVED)
    dates: dict[int, set[str]] = {}
    rounded: dict[int, str] = {}
    texts: dict[str, str] = {}  # each is kept once
    for row, values in enumerate(cells.iter_rows(preserve_errors=True) if cells.end else ()):
        for column, value in enumerate(values, cells.start[1]):
            if value == "":
                continue
            if isinstance(value, CellError):
                errors[row, column] = f"the error {value.value}"
            elif isinstance(value, float | int) and abs(value) >= 1e15:
                rounded.setdefault(column, f"{value:.0f} in row {row + 1}")
            elif isinstance(value, datetime.date):
                dates.setdefault(column, set()).add(str(value))
            text = value if type(value) is str else _text(value)
            grid[row, column] = texts.setdefault(text, text)
    for place, error in errors.items():
        grid[place] = error
    header = find_header(grid[:HEADER_WITHIN].tolist(), keys)[0]
    header = header if given == "auto" else min(given or 0, len(grid)) - 1
    _fill_merged(grid, sheet.merged, header)
    faults = {at: fault for at in dates if (fault := _retyped_date(grid[:, at], dates[at]))}
    for column, number in rounded.items():
        faults[column] = (
            f"the number {number}. A workbook keeps only 15 digits, so long ids may have become "
            "one. Read the original file, or enter them again as text."
        )
    for (row, column), error in sorted(errors.items(), reverse=True):
        if row >= header:
            faults[column] = f"{error} in row {row + 1}. Mend it, or save the workbook in Excel."
    return grid, faults, header


def _fill_merged(grid: Array, ranges: Any, header: int) -> None:
    """A merged range shows its value in all its cells, unless it is a title or a footnote."""
    first = min(filled(grid[header]), default=0) if grid.size else 0
    for (top, left), (bottom, right) in ranges:
        if header < top < len(grid) and left < grid.shape[1] and not left <= first < right:
            grid[top : bottom + 1, left : right + 1] = grid[top, left]


def _retyped_date(column: Array, dates: set[str]) -> str | None:
    """A date cell reads as 2025-03-01, and must have no twin in text that is spelled otherwise."""

    def numbers(text: str) -> tuple[int, ...]:
        return tuple(sorted(filter(None, map(int, re.findall(r"\d+", text)))))

    known = {numbers(date): date for date in dates}
    for text in filter(_RETYPED.fullmatch, set(column) - dates):
        if twin := known.get(numbers(text)):
            return f"both the date {twin} and the text {text!r}. Write all as dates."
    return None
