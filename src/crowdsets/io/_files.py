"""From paths to tables. Every reader comes through here."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from crowdsets._annotations.ids import objects
from crowdsets._annotations.options import listed
from crowdsets._annotations.table import ALIASES, InputTable, header_key
from crowdsets.io._spreadsheets import HEADER_WITHIN, csv_table, workbook_table

PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_JSON_LINE_END = re.compile(r"}(?=[ \t]*[\r\n]\s*{)")
_NO_ROWS = "must hold a JSON object for each row, as pandas' to_json(orient='records') writes."
_PACKED: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_EMPTY_MEMBER = len("[]\r\n")  # bytes: what an archive holds for someone who has no answers


@dataclass
class File:
    """One file's content, and how the user said to read it."""

    name: str
    content: bytes  # none for a folder of Parquet files
    encoding: str
    path: str = ""  # on disk: its own, or its archive's
    label: str = ""  # short, and unlike that of the other files read with it
    delimiter: str | None = None
    sheet: str | int | None = None
    header: Any = "auto"
    table: InputTable | None = None  # once it has been read

    @property
    def kind(self) -> str:
        """The ending that tells the format."""
        return _unpacked(self.name).suffix.lower()

    def source(self) -> io.BytesIO | str:
        """What the libraries for each format take."""
        return io.BytesIO(self.content) if self.content else self.path

    def text(self, length: int | None = None) -> str:
        """The whole text, or that of the first bytes."""
        try:
            decoder = codecs.getincrementaldecoder(self.encoding)()
            if "\0" in (text := decoder.decode(self.content[:length], final=not length)):
                raise UnicodeError("it holds NUL characters")
        except (UnicodeError, LookupError) as error:
            raise ValueError(
                f"{self.name} is not text in {self.encoding!r} ({error}). Pass its own, such as "
                "encoding='cp1252' or 'utf-16'. Other formats need a path with the usual ending."
            ) from None
        return text.removeprefix("\ufeff")

    @property
    def is_json(self) -> bool:
        known = self.kind in (*_JSON, *PARQUET, *WORKBOOK)
        return self.kind in _JSON if known else bool(_JSON_START.match(self.text(4000)))

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The objects in a JSON list or in JSON Lines."""
        lines = not re.match(r"\s*\[", text := self.text())
        try:
            records = json.loads(f"[{_JSON_LINE_END.sub('},', text)}]" if lines else text)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{self.name} is not valid JSON ({error}). Export it again.") from None
        if set(map(type, records)) != {dict}:
            raise ValueError(f"{self.name} {_NO_ROWS if records else 'is empty.'}")
        return records


def read_table(file: File, wanted: Iterable[Any]) -> InputTable:
    """The file's table, read once. The `wanted` column names help to find the header."""
    keys = {header_key(key) for name in wanted for key in (name, *ALIASES.get(name, ()))}
    if file.table is None and file.kind in PARQUET:
        try:
            frame = pd.read_parquet(file.source(), dtype_backend="pyarrow")
        except ValueError as error:
            raise ValueError(f"Cannot read {file.name} as Parquet: {error}") from None
        file.table = replace(InputTable.of(frame), source=file.name)
    elif file.table is None:
        parse = workbook_table if file.kind in WORKBOOK else csv_table
        file.table = _json_table(file.records, file.name) if file.is_json else parse(file, keys)
    return file.table.copy()


def record_table(rows: list[dict[str, Any]], name: str) -> InputTable:
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    table = InputTable(keys, lambda at: objects(row.get(keys[at]) for row in rows), len(rows))
    return replace(table, source=name, first_row=1)


def _json_table(records: list[dict[str, Any]], name: str) -> InputTable:
    if len(records) == 1 and all(isinstance(v, list | dict) for v in records[0].values()):
        raise ValueError(f"{name} {_NO_ROWS}")
    # A key that changes its name from line to line would read as blank cells.
    defaults = {header_key(alias): key for key, found in ALIASES.items() for alias in found}
    table, first = record_table(records, name), dict[str, str]()
    for key in table.names:
        other = first.setdefault(defaults.get(header_key(key), header_key(key)), key)
        if other != key and not any(key in record and other in record for record in records):
            raise ValueError(f"Some rows of {name} have {other!r} and others {key!r}. Use one.")
    return table


def _unpacked(name: str) -> Path:
    return Path(name).with_suffix("") if Path(name).suffix.lower() in _PACKED else Path(name)


def files(paths: Any, encoding: str, delimiter: str | None = None, sheet: Any = None) -> list[File]:
    """One path or several as files. A zip archive stands for the files in it."""
    single = isinstance(paths, str | bytes) or hasattr(paths, "read") or hasattr(paths, "columns")
    sources = [paths] if single or not isinstance(paths, Iterable) else list(paths)
    if not sources:
        raise ValueError("There are no answers: the list of files is empty.")
    if isinstance(sources[0], File):  # handed on by another reader
        return sources
    found = [file for at, one in enumerate(sources, 1) for file in _opened(one, at, encoding)]
    labels = [file.label or _unpacked(file.name).stem for file in found]
    alike = len(set(labels)) < len({file.name for file in found})
    for file, label in zip(found, labels, strict=True):
        file.label = file.name if alike else label
    return in_format(found, delimiter, sheet)


def in_format(
    sources: list[File], delimiter: str | None = None, sheet: Any = None, header: Any = "auto"
) -> list[File]:
    """The files as these keywords read them. Each of a list of sheets is a file of its own."""
    if header not in ("auto", None, *range(1, HEADER_WITHIN + 1)):
        raise ValueError(f"header must be None or a row from 1 to {HEADER_WITHIN}, not {header!r}.")
    if delimiter is not None and not (isinstance(delimiter, str) and len(delimiter) == 1):
        raise ValueError(f"delimiter must be one character, not {delimiter!r}.")
    sheets = listed(sheet) or [None]
    return [
        replace(file, delimiter=delimiter, sheet=one, header=header, label=label)
        for file in sources
        for one in sheets
        for label in [f"{file.label}:" * bool(sources[1:]) + str(one) if sheets[1:] else file.label]
    ]


def check_one_name_each(sources: list[File]) -> None:
    """Where each file is an annotator, one file under two names would count as two."""
    first: dict[Any, File] = {}
    for file in (file for file in sources if file.path):
        status = os.stat(os.path.expanduser(file.path))
        key = status.st_dev, status.st_ino or file.path, file.name[len(file.path) :], file.sheet
        if (other := first.setdefault(key, file)).label != file.label:
            raise ValueError(f"{other.name} and {file.name} are one file. Leave one of them out.")


def _opened(source: Any, number: int, encoding: str) -> list[File]:
    if hasattr(source, "read"):
        name = str(getattr(source, "name", f"file {number}"))
        try:
            data = source.read()
        except UnicodeError as error:
            raise ValueError(f"{name} is open in the wrong encoding: {error}. Change it.") from None
        return [File(name, *((data.encode(), "utf-8") if type(data) is str else (data, encoding)))]
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"Expected paths, not {type(source).__name__}. Frames go to Annotations.")
    path = Path(os.path.expanduser(name := os.fspath(source)))
    ending = path.suffix.lower()
    if (path.is_dir() and ending not in PARQUET) or ("*" in name and not path.exists()):
        raise ValueError(f"{name} is not a file. Pass several as a list, or as Path.glob(...).")
    data = b"" if path.is_dir() else path.read_bytes()
    try:
        if ending != ".zip":
            data = _PACKED[ending].decompress(data) if ending in _PACKED else data
            return [File(name, data, encoding, name)]
        archive = zipfile.ZipFile(io.BytesIO(data))
        found = [
            File(f"{name}/{member.filename}", archive.read(member), encoding, name)
            for member in archive.infolist()
            if member.file_size > _EMPTY_MEMBER and not Path(member.filename).name.startswith(".")
        ]
    except (OSError, EOFError, ValueError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        raise ValueError(f"Cannot unpack {name}: {error}. Unpack or export it again.") from None
    if not found:
        raise ValueError(f"There are no answers: {name} is empty.")
    return found if found[1:] else [replace(found[0], label=Path(path.stem).stem)]
