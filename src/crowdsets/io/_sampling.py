"""A sample of a large file: its start, and stretches of rows from all over it."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from crowdsets._annotations.table import InputTable
from crowdsets.io._files import PARQUET, WORKBOOK, File

# A file within both limits is read whole. Of a larger one, a fifth of the limit is.
_MOST_ROWS, _MOST_CHARACTERS = 100_000, 10_000_000
_STRETCHES = 10
_BETWEEN_RECORDS = re.compile(r"[\s,\[]*")


def sampled_file(file: File, n_files: int) -> File:
    """The file itself if it is small, or if only its table can be sampled."""
    if file.kind in (*PARQUET, *WORKBOOK):
        return file
    text = file.text()
    excess = n_files * max(text.count("\n") / _MOST_ROWS, len(text) / _MOST_CHARACTERS)
    if excess <= 1:
        return file
    length = int(len(text) / excess / 5)
    if file.is_json and text[:100].lstrip().startswith("["):
        stop = 0
        with suppress(ValueError):
            while stop < length:
                start = _BETWEEN_RECORDS.match(text, stop).end()  # type: ignore[union-attr]
                stop = json.JSONDecoder().raw_decode(text, start)[1]
        sample = text[:stop] + "]"
    else:
        sample, stop, quote = "", 0, "\0" if file.is_json else '"'
        for start in range(0, len(text), len(text) // _STRETCHES + 1):
            start = start and _next_row(text, stop, max(start, stop), quote)
            stop = _next_row(text, start, start + length // _STRETCHES, quote)
            sample += text[start:stop]
    return replace(file, content=sample.encode(), encoding="utf-8", sampled=True)


def _next_row(text: str, row: int, at: int, quote: str) -> int:
    """Where the first row after `at` starts, given an earlier one. Quotes may hold line breaks."""
    n_quotes = text.count(quote, row, at)
    for _ in range(1000):  # a stray quote is never closed
        row, at = at, text.find("\n", at) + 1 or len(text)
        if (n_quotes := n_quotes + text.count(quote, row, at)) % 2 == 0:
            break
    return at


def sample_table(file: File, table: InputTable) -> None:
    """Let a large table of Parquet or of a workbook stand for its sample."""
    if len(table) > _MOST_ROWS and not file.sampled:
        length = _MOST_ROWS // 5 // _STRETCHES
        rows = np.flatnonzero(np.arange(len(table)) % (len(table) // _STRETCHES) < length)
        fetch, file.sampled = table.fetch, True
        file.table = replace(table, n_rows=len(rows), index=None, rows=None, _columns={})
        file.table.fetch = lambda at: fetch(at).take(rows)
