"""From files to text, JSON and tables. Every reader comes through here."""

from __future__ import annotations

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import median_low
from typing import Any

import pandas as pd

from crowdsets._annotations.ids import objects, shown
from crowdsets._annotations.table import Table, header_key

HEADER_WITHIN = 100  # rows
_DELIMITERS = (",", "\t", ";", "|")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")


def _unzip(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files, not one")
        return archive.read(names[0])


_UNPACK: dict[str, Any] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zip": _unzip,
}


@dataclass
class File:
    """A path or an open file."""

    source: Any
    name: str
    encoding: str
    label: str = ""  # short, and unlike that of the other files read with it

    @property
    def plain_name(self) -> Path:
        """The name without the ending of its compression."""
        name = Path(self.name)
        return name.with_suffix("") if name.suffix.lower() in _UNPACK else name

    @property
    def kind(self) -> str:
        return self.plain_name.suffix.lower()

    def _content(self) -> Any:
        if hasattr(self.source, "read"):
            return self.source.read()
        path = Path(self.source).expanduser()
        data = path.read_bytes()
        try:
            return _UNPACK.get(path.suffix.lower(), bytes)(data)
        except (OSError, EOFError, ValueError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as e:
            raise ValueError(f"Cannot unpack {self.name}: {e}. Unpack or export it again.") from e

    def binary(self) -> io.BytesIO:
        return io.BytesIO(self._content())

    def text(self) -> str:
        content = self._content()
        problem = (
            f"{self.name} is not text in the encoding {self.encoding!r}. Pass the one it was "
            "saved in, such as encoding='cp1252' or encoding='utf-16'."
        )
        try:
            text = content if isinstance(content, str) else content.decode(self.encoding)
        except (UnicodeError, LookupError) as error:
            raise ValueError(f"{problem} ({error})") from None
        if "\0" in text:
            raise ValueError(f"{problem} (It holds NUL characters.)")
        return text.removeprefix("\ufeff")


def files(paths: Any, encoding: str) -> list[File]:
    """One path or several as files."""
    single = isinstance(paths, str | bytes) or hasattr(paths, "read") or hasattr(paths, "columns")
    found = []
    for at, source in enumerate([paths] if single or not isinstance(paths, Iterable) else paths):
        if isinstance(source, str | os.PathLike):
            found.append(File(source, os.fspath(source), encoding))
        elif hasattr(source, "read"):
            found.append(File(source, str(getattr(source, "name", f"file {at + 1}")), encoding))
        else:
            raise ValueError(
                f"Expected a path or a list of paths, not {type(source).__name__}. "
                "For a data frame use Annotations.from_long."
            )
    if not found:
        raise ValueError("There are no answers: the list of files is empty.")
    stems = {file.name: file.plain_name.stem for file in found}
    for file in found:
        file.label = stems[file.name] if len(set(stems.values())) == len(stems) else file.name
    return found


def json_records(text: str, name: str) -> list[dict[str, Any]]:
    """The objects in a JSON list or in JSON Lines."""
    decoder, gap = json.JSONDecoder(), re.compile(r"\s*")
    records: list[Any] = []
    at = 0
    while (at := gap.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{name} is not valid JSON ({error}). Export it again.") from None
        records += value if isinstance(value, list) else [value]
    if not records:
        raise ValueError(f"There are no answers: {name} is empty.")
    if odd := [record for record in records if not isinstance(record, dict)]:
        raise ValueError(f"{name} must hold a JSON object for each row, not {shown(odd, 1)}.")
    return records


def record_table(
    records: list[dict[str, Any]], name: str, columns: Iterable[str] = (), left_out: Any = None
) -> Table:
    """A table of JSON objects, which has at least `columns`."""
    names = list(dict.fromkeys(chain(columns, chain.from_iterable(records))))

    def fetch(at: int) -> Any:
        return objects(record.get(names[at]) for record in records)

    table = Table(names, fetch, len(records), source=name, first_row=1)
    table.left_out.update(left_out)
    return table


def read_table(
    file: File, wanted: Iterable[Any], delimiter: str | None = None, sheet: Any = None
) -> Table:
    """A table in any format. The `wanted` column names help to find the header."""
    if file.kind in (".parquet", ".pq"):
        table = Table.of(pd.read_parquet(file.binary(), dtype_backend="numpy_nullable"))
        table.source = file.name
        return table
    if file.kind in _EXCEL:
        return _excel_table(file, set(map(header_key, wanted)), sheet)
    if file.kind in _JSON:
        return record_table(json_records(file.text(), file.name), file.name)
    return text_table(file.text(), file.name, wanted, delimiter)


def text_table(text: str, name: str, wanted: Iterable[Any], delimiter: str | None = None) -> Table:
    """A table from CSV text. Every cell stays text."""
    if delimiter is not None and not (isinstance(delimiter, str) and len(delimiter) == 1):
        raise ValueError(f"delimiter must be one character, not {delimiter!r}.")
    if not text or text.isspace():
        raise ValueError(f"There are no answers: {name} is empty.")
    keys = set(map(header_key, wanted))
    heads = {mark: _head(text, mark) for mark in ([delimiter] if delimiter else _DELIMITERS)}
    headers = {mark: _find_header(rows, keys) for mark, rows in heads.items()}

    def fit(mark: str) -> tuple[int, int, int]:
        (at, n_known), rows = headers[mark], heads[mark]
        width = len(rows[at]) if rows else 0
        return n_known, sum(len(row) == width > 1 for row in rows[at:]), width

    delimiter = max(heads, key=fit)
    try:
        grid = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=delimiter,
            header=None,
            names=range(max(map(len, heads[delimiter]), default=1)),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise ValueError(
            f"Cannot read {name} as a table split at {delimiter!r}: {str(error).strip()}. Put "
            "quotes around cells that hold this character and close every quote, or pass delimiter=."
        ) from None
    return _grid_table(grid, headers[delimiter][0], name)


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

    It is the first row with the most wanted names, or else the first as wide as the usual row.
    """
    filled = [_filled(row) for row in rows]
    several = [at for at, cells in enumerate(filled) if len(cells) > 1]
    if not several:
        return next((at for at, cells in enumerate(filled) if cells), 0), 0
    known = {at: len(keys.intersection(map(header_key, set(rows[at])))) for at in several}
    best = max(several, key=known.__getitem__)
    if not known[best]:
        usual = median_low(filled[at][-1] for at in several)
        best = next(at for at in several if filled[at][-1] >= usual)
    return best, known[best]


def _grid_table(grid: pd.DataFrame, header: int, name: str) -> Table:
    """The part of a grid of text below its header."""
    names = [cell.strip() for cell in grid.iloc[header]]
    named = _filled(names) or [0]
    body = [grid[column].to_numpy()[header + 1 :] for column in grid]
    kept = [at for at, cells in enumerate(body) if names[at] or "".join(cells).strip()]
    if kept and kept[-1] > named[-1]:
        raise ValueError(
            f"Row {_filled(body[kept[-1]])[0] + header + 2} of {name} has more cells than the header "
            f"({shown(filter(None, names))}) has names. Put quotes around a cell that holds several "
            "labels, or name the column."
        )
    names, body = [names[at] for at in kept], [body[at] for at in kept]
    table = Table(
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


def _excel_table(file: File, keys: set[str], sheet: Any) -> Table:
    try:
        book = pd.read_excel(
            file.binary(), sheet_name=None, header=None, dtype=object, na_filter=False
        )
    except (ValueError, KeyError, zipfile.BadZipFile) as error:
        raise ValueError(f"Cannot read {file.name} as a workbook: {error}") from None
    if sheet is not None:
        title = list(book)[sheet] if sheet in range(len(book)) else sheet
        if title not in book:
            raise ValueError(f"{file.name} has no sheet {sheet!r}. Choose among {shown(book)}.")
        book = {title: book[title]}
    grids = {
        title: grid.fillna("").map(str).astype(object) for title, grid in book.items() if grid.size
    }
    if not grids:
        raise ValueError(f"There are no answers: {file.name} is empty.")
    headers = {
        title: _find_header(grid.iloc[:HEADER_WITHIN].to_numpy().tolist(), keys)
        for title, grid in grids.items()
    }
    most = max(n_known for _, n_known in headers.values())
    titles = [title for title, (_, n_known) in headers.items() if n_known == most]
    if len(titles) > 1:
        raise ValueError(
            f"Several sheets of {file.name} could hold the answers: {shown(titles)}. Choose one "
            "with sheet=; Annotations.concat joins several."
        )
    return _grid_table(grids[titles[0]], headers[titles[0]][0], file.name)
