"""From files to text and JSON. Every reader comes through here."""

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
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Any

from crowdsets._annotations.ids import objects, shown
from crowdsets._annotations.table import InputTable


def _unzip(data: bytes) -> tuple[str, bytes]:
    """The name and the content of the one file in an archive."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files, not one")
        return names[0], archive.read(names[0])


PARQUET = (".parquet", ".pq")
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
        """The ending that tells the format; for a zip archive, that of the file in it."""
        return Path(self._content[0]).suffix.lower()

    @cached_property
    def _content(self) -> tuple[str | Path, Path | bytes]:
        """A name and the bytes, or the path itself: pandas reads a path on several cores."""
        name = self.plain_name
        if hasattr(self.source, "read"):
            try:
                data = self.source.read()
            except UnicodeError as error:
                raise ValueError(
                    f"{self.name} was opened with the wrong encoding ({error}). Pass its path, "
                    "and encoding= such as 'cp1252'."
                ) from None
            if isinstance(data, str):
                data, self.encoding = data.encode(), "utf-8"
            return name, data
        path = Path(self.source).expanduser()
        ending = path.suffix.lower()
        if (path.is_file() and ending not in _UNPACK) or (path.is_dir() and ending in PARQUET):
            return name, path
        if path.is_dir() or ("*" in self.name and not path.exists()):
            raise ValueError(
                f"{self.name} is not a file. Pass several files as a list, such as "
                "sorted(Path('answers').glob('*.csv'))."
            )
        data = path.read_bytes()
        try:
            return _unzip(data) if ending == ".zip" else (name, _UNPACK.get(ending, bytes)(data))
        except (OSError, EOFError, ValueError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as e:
            raise ValueError(f"Cannot unpack {self.name}: {e}. Unpack or export it again.") from e

    def data(self) -> Path | io.BytesIO:
        content = self._content[1]
        return content if isinstance(content, Path) else io.BytesIO(content)

    def _open(self) -> IO[bytes]:
        data = self.data()
        return data.open("rb") if isinstance(data, Path) else data

    def has_quotes(self) -> bool:
        with self._open() as stream:
            return any(b'"' in block for block in iter(lambda: stream.read(2**18), b""))

    def text(self, length: int = -1) -> str:
        """The whole text, or its start."""
        with self._open() as stream:
            try:
                with io.TextIOWrapper(stream, self.encoding, newline="") as reader:
                    text = reader.read(length)
            except (UnicodeError, LookupError) as error:
                raise self.wrong_encoding(error) from None
        if "\0" in text:
            raise self.wrong_encoding("it holds NUL characters")
        return text.removeprefix("\ufeff")

    def wrong_encoding(self, evidence: Any) -> ValueError:
        return ValueError(
            f"{self.name} is not text in the encoding {self.encoding!r} ({evidence}). Pass the one "
            "it was saved in, such as encoding='cp1252' or encoding='utf-16'. A workbook, a "
            "Parquet file or a packed file needs a path with its usual ending."
        )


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
) -> InputTable:
    """A table of JSON objects, which has at least `columns`."""
    names = list(dict.fromkeys(chain(columns, chain.from_iterable(records))))

    def fetch(at: int) -> Any:
        return objects(record.get(names[at]) for record in records)

    table = InputTable(names, fetch, len(records), source=name, first_row=1)
    table.left_out.update(left_out)
    return table
