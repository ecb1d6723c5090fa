"""From paths to bytes, text and JSON. Every reader comes through here."""

from __future__ import annotations

import bz2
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
from typing import IO, Any

from crowdsets._annotations.ids import objects, shown
from crowdsets._annotations.options import listed
from crowdsets._annotations.table import InputTable

HEADER_WITHIN = 100  # rows
PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_PACKED: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_DAMAGED = (OSError, EOFError, ValueError, lzma.LZMAError, zlib.error, zipfile.BadZipFile)
_EMPTY_MEMBER = len("[]\r\n")  # bytes: what an archive holds for someone who has no answers


@dataclass
class File:
    """One file's content, wherever it is kept, and how the user said to read it."""

    name: str
    content: Path | bytes  # the path if it lies on disk as it is
    encoding: str = "utf-8"
    label: str = ""  # short, and unlike that of the other files read with it
    delimiter: str | None = None
    sheet: str | int | None = None
    header: Any = "auto"
    origin: Any = None  # what the names of one file on disk share
    sampled: bool = False  # whether only some of its rows are read
    table: InputTable | None = None  # once it has been read

    @property
    def plain_name(self) -> Path:
        name = Path(self.name)
        return name.with_suffix("") if name.suffix.lower() in _PACKED else name

    @property
    def kind(self) -> str:
        """The ending that tells the format."""
        return self.plain_name.suffix.lower()

    def source(self) -> Path | io.BytesIO:
        """What the libraries for each format take."""
        return self.content if isinstance(self.content, Path) else io.BytesIO(self.content)

    def open(self) -> IO[bytes]:
        return source.open("rb") if isinstance(source := self.source(), Path) else source

    def has_quotes(self) -> bool:
        with self.open() as stream:
            return any(b'"' in block for block in iter(lambda: stream.read(2**18), b""))

    def text(self, length: int = -1) -> str:
        """The whole text, or its start."""
        try:
            with (
                self.open() as stream,
                io.TextIOWrapper(stream, self.encoding, newline="") as reader,
            ):
                text = reader.read(length)
        except (UnicodeError, LookupError) as error:
            raise self.wrong_encoding(error) from None
        if "\0" in text:
            raise self.wrong_encoding("it holds NUL characters")
        return text.removeprefix("\ufeff")

    @cached_property
    def is_json(self) -> bool:
        if self.kind in (*_JSON, *PARQUET, *WORKBOOK):
            return self.kind in _JSON
        return bool(_JSON_START.match(self.text(1000)))

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The objects in a JSON list or in JSON Lines."""
        text, decoder, gap = self.text(), json.JSONDecoder(), re.compile(r"\s*")
        records: list[Any] = []
        at = 0
        while (at := gap.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            try:
                value, at = decoder.raw_decode(text, at)
            except (ValueError, RecursionError) as error:
                raise ValueError(
                    f"{self.name} is not valid JSON ({error}). Export it again."
                ) from None
            records += value if isinstance(value, list) else [value]
        if not records:
            raise self.is_empty()
        if odd := [record for record in records if not isinstance(record, dict)]:
            raise ValueError(
                f"{self.name} must hold a JSON object for each row, not {shown(odd, 1)}."
            )
        return records

    def is_empty(self) -> ValueError:
        return ValueError(f"There are no answers: {self.name} is empty.")

    def wrong_encoding(self, evidence: Any) -> ValueError:
        return ValueError(
            f"{self.name} is not text in the encoding {self.encoding!r} ({evidence}). Pass the one "
            "it was saved in, such as encoding='cp1252' or encoding='utf-16'. A workbook, a "
            "Parquet file or a packed file needs a path with its usual ending."
        )


def files(paths: Any, encoding: str, delimiter: str | None = None, sheet: Any = None) -> list[File]:
    """One path or several as files. A zip archive stands for the files in it."""
    single = isinstance(paths, str | bytes) or hasattr(paths, "read") or hasattr(paths, "columns")
    sources = [paths] if single or not isinstance(paths, Iterable) else list(paths)
    if not sources:
        raise ValueError("There are no answers: the list of files is empty.")
    if isinstance(sources[0], File):  # handed on by another reader
        return sources
    found = []
    for at, source in enumerate(sources):
        if isinstance(source, str | os.PathLike):
            found += (own := _on_disk(name := os.fspath(source), encoding))
            status = os.stat(os.path.expanduser(name))
            for file in own if status.st_ino else ():
                file.origin = status.st_dev, status.st_ino, file.name.removeprefix(name)
        elif hasattr(source, "read"):
            found.append(_opened(source, str(getattr(source, "name", f"file {at + 1}")), encoding))
        else:
            raise ValueError(
                f"Expected a path or a list of paths, not {type(source).__name__}. "
                "For a data frame use Annotations.from_long."
            )
    labels = [file.label or file.plain_name.stem for file in found]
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
    for file in sources:
        if (
            file.origin
            and (other := first.setdefault((file.origin, file.sheet), file)).label != file.label
        ):
            raise ValueError(f"{other.name} and {file.name} are one file. Leave one of them out.")


def _opened(source: Any, name: str, encoding: str) -> File:
    try:
        data = source.read()
    except UnicodeError as error:
        raise ValueError(
            f"{name} was opened with the wrong encoding ({error}). Pass its path, and encoding= "
            "such as 'cp1252'."
        ) from None
    return File(name, data.encode()) if isinstance(data, str) else File(name, data, encoding)


def _on_disk(name: str, encoding: str) -> list[File]:
    path = Path(os.path.expanduser(name))
    ending = path.suffix.lower()
    if (path.is_dir() and ending not in PARQUET) or ("*" in name and not path.exists()):
        raise ValueError(
            f"{name} is not a file. Pass several files as a list, such as "
            "sorted(Path('answers').glob('*.csv'))."
        )
    if ending not in (".zip", *_PACKED):  # a pipe can be read only once
        return [
            File(name, path if path.is_file() or path.is_dir() else path.read_bytes(), encoding)
        ]
    data = path.read_bytes()
    try:
        if ending in _PACKED:
            return [File(name, _PACKED[ending].decompress(data), encoding)]
        archive = zipfile.ZipFile(io.BytesIO(data))
        found = [
            File(f"{name}/{member.filename}", archive.read(member), encoding)
            for member in archive.infolist()
            if member.file_size > _EMPTY_MEMBER and not Path(member.filename).name.startswith(".")
        ]
    except _DAMAGED as error:
        raise ValueError(f"Cannot unpack {name}: {error}. Unpack or export it again.") from None
    if not found:
        raise File(name, data).is_empty()
    if len(found) == 1:
        found[0].label = Path(path.stem).stem
    return found


def record_table(
    records: list[dict[str, Any]], name: str, columns: Iterable[str] = (), left_out: Any = None
) -> InputTable:
    """A table of JSON objects, which has at least `columns`."""
    names = list(dict.fromkeys(chain(columns, chain.from_iterable(records))))

    def fetch(at: int) -> Any:
        return objects(record.get(names[at]) for record in records)

    table = InputTable(names, fetch, len(records), source=name, first_row=1)
    table.left_out.update(left_out)
    return table
