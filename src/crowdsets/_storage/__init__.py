"""The file of a saved model. docs/saving.md describes it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, ZipFile

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._storage import format1, format2
from crowdsets._storage.format2 import FORMAT
from crowdsets._storage.pickles import VERSION
from crowdsets._storage.values import Saved
from crowdsets.io._writing import atomic_path

__all__ = ["Saved", "read", "write"]


def write(saved: Saved, path: str | os.PathLike[str]) -> None:
    manifest, arrays = format2.flatten(saved)
    manifest = {"format": FORMAT, "written_by": VERSION, **manifest}
    text = np.frombuffer(json.dumps(manifest).encode(), dtype=np.uint8)
    members: dict[str, Any] = {"crowdsets": text, **arrays}
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **members)


def _contents(file: Any) -> tuple[dict[str, Any], dict[str, Array]]:
    """Reading them takes no more time or memory than the file's own size."""
    with ZipFile(file) as archive:
        members = archive.infolist()
        if any(member.compress_type != ZIP_STORED for member in members):
            raise ValueError("it is compressed")
        repeats = len({member.filename for member in members}) < len(members)
        if repeats or sum(member.file_size for member in members) > os.fstat(file.fileno()).st_size:
            raise ValueError("its members overlap")
        if archive.testzip():
            raise ValueError("a checksum is wrong")
    file.seek(0)
    with np.load(file, allow_pickle=False) as stored:
        arrays = dict(stored)
    return json.loads(arrays.pop("crowdsets").tobytes()), arrays


def read(path: str | os.PathLike[str], kinds: Mapping[str, bool]) -> Saved:
    """`kinds` says for each kind of aggregator whether several labels can be true."""
    with Path(path).expanduser().open("rb") as file:
        try:
            manifest, arrays = _contents(file)
            if (number := manifest["format"]) == 1:  # converted, it is checked in the same way
                manifest, arrays = format2.flatten(format1.convert(manifest, arrays))
            if number <= FORMAT:
                return format2.build(manifest, arrays, kinds[manifest["aggregator"]])
        except Exception as error:  # zipfile, NumPy and json have many ways to say so
            raise ValueError(
                f"{str(path)!r} is damaged, or is no model that crowdsets saved "
                f"({str(error)[:100]}). Copy the file again, or fit and save the model again."
            ) from error
    raise ValueError(
        f"{str(path)!r} was saved by crowdsets {manifest.get('written_by')} in format "
        f"{manifest['format']}, but {VERSION} reads formats up to {FORMAT}. "
        "Upgrade crowdsets."
    )
