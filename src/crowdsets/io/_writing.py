"""Writing a table so that a spreadsheet shows the user's text as text."""

from __future__ import annotations

import csv
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype, is_float_dtype, is_integer_dtype, is_numeric_dtype

from crowdsets._annotations.ids import plain, shown
from crowdsets.io._files import PARQUET

# What a spreadsheet would take for a formula, also behind apostrophes, so that adding one more
# can be undone. A negative number is no formula.
_FORMULA = r"(?!-\d+(?:\.\d+)?\Z)[\s']*[=+\-@]"
_NEEDS_MARK = re.compile(_FORMULA)
_MARKED = re.compile(f"'{_FORMULA}")
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_TEXT, _EXCEL_DIGITS = 1_048_576, 16_384, 32_767, 15


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path with the same name, whose file replaces `path` if the block succeeds."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    with tempfile.TemporaryDirectory(prefix=".crowdsets-", dir=target.parent) as folder:
        yield (temporary := Path(folder, target.name))
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a frame, such as ``model.to_frame(X)``, with its index as the first column.

    An existing file is replaced only once the new one is whole. Text that a spreadsheet would run
    as a formula stays text: a CSV file gets an apostrophe before it, which `read_gold` removes.

    Parameters
    ----------
    frame : DataFrame
    path : path
        Its ending gives the format: ``.csv``, ``.tsv``, ``.xlsx`` or ``.parquet``.
    """
    write = table_writer(path)
    with atomic_path(path) as temporary:
        write(frame.reset_index(allow_duplicates=True), temporary)


def table_writer(path: str | os.PathLike[str]) -> Callable[[pd.DataFrame, Path], None]:
    """The writer for a path. It refuses an unknown ending or a missing extra."""
    ending = Path(path).suffix.lower()
    if ending in (".csv", ".tsv"):
        return _write_csv
    if ending not in (".xlsx", *PARQUET):
        raise ValueError(f"Cannot write {path}: end its name in .csv, .tsv, .xlsx or .parquet.")
    package, extra = ("pyarrow", "parquet") if ending in PARQUET else ("openpyxl", "excel")
    if not find_spec(package):
        raise ImportError(f"Writing {path} needs the extra: pip install 'crowdsets[{extra}]'.")
    return _write_parquet if ending in PARQUET else _write_workbook


def unmarked(text: Any) -> Any:
    """Text without the apostrophe that `write_table` put before it."""
    return text[1:] if isinstance(text, str) and _MARKED.match(text) else text


def _marked(text: str) -> str:
    return f"'{text}" if _NEEDS_MARK.match(text) else text


def _texts(column: pd.Series) -> list[str]:
    cells = column.astype(object).where(column.notna(), "").tolist()
    return [cell if type(cell) is str else str(plain(cell)) for cell in cells]


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
    header = [_marked(str(name)) for name in frame.columns]
    columns: dict[str, Any] = {}
    text = ""
    for at, (_, column) in enumerate(frame.items()):
        if is_float_dtype(column) or is_integer_dtype(column):
            columns[str(at)] = column
        else:
            columns[str(at)] = cells = list(map(_marked, _texts(column)))
            text += "".join(cells)
    # Without a byte-order mark, Excel garbles all but ASCII.
    encoding = "utf-8" if text.isascii() and "".join(header).isascii() else "utf-8-sig"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator="\n").writerow(header)
    # Text is also quoted for spreadsheets that split at another delimiter.
    quoted = any(mark in text for mark in ',;\t"\r\n')
    if not find_spec("pyarrow"):
        quoting = csv.QUOTE_NONNUMERIC if quoted else csv.QUOTE_MINIMAL
        pd.DataFrame(columns).to_csv(
            path, sep=delimiter, header=False, index=False, mode="a", quoting=quoting
        )
        return
    import pyarrow.csv  # ten times as fast as pandas

    style = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=delimiter, quoting_style="needed" if quoted else "none"
    )
    with path.open("ab") as binary:
        pyarrow.csv.write_csv(pyarrow.table(columns), binary, style)


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    """A column of Parquet has one type, so ids of several types become text."""
    import pyarrow

    frame = frame.rename(columns=str)
    for at, (_, column) in enumerate(frame.items()):
        if column.dtype == object and infer_dtype(column) != "string":
            try:
                pyarrow.array(column, from_pandas=True)
            except (pyarrow.ArrowException, OverflowError):
                frame.isetitem(at, _texts(column))
    frame.to_parquet(path, index=False)


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if len(frame) >= _EXCEL_ROWS or frame.shape[1] > _EXCEL_COLUMNS:
        raise ValueError(
            f"The table has {len(frame):,} rows and {frame.shape[1]:,} columns; Excel holds "
            f"{_EXCEL_ROWS - 1:,} and {_EXCEL_COLUMNS:,}. Write it as .csv or .parquet."
        )
    header = [_workbook_text(str(name)) for name in frame.columns]
    columns = [_workbook_values(column) for _, column in frame.items()]
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "B2"

    def typed(value: Any) -> Any:
        if not (isinstance(value, str) and (value[:1] == "#" or _NEEDS_MARK.match(value))):
            return value
        cell = WriteOnlyCell(sheet, value)
        cell.data_type, cell.quotePrefix = "s", True  # text, also after someone has edited it
        return cell

    sheet.append(list(map(typed, header)))
    for row in zip(*columns, strict=True):
        sheet.append(list(map(typed, row)))
    book.save(path)


def _workbook_values(column: pd.Series) -> list[Any]:
    rounded = is_integer_dtype(column) and (column.astype(float).abs() >= 10**_EXCEL_DIGITS).any()
    if is_numeric_dtype(column) and not rounded:
        return column.astype(object).where(column.notna(), None).tolist()
    return [_workbook_text(text) or None for text in _texts(column)]


def _workbook_text(text: str) -> str:
    # `read_gold` removes the apostrophe here too, since a CSV file may be saved as a workbook.
    text = f"'{text}" if _MARKED.match(text) else text
    if len(text := _NOT_XML.sub(lambda odd: f"_x{ord(odd[0]):04X}_", text)) > _EXCEL_TEXT:
        raise ValueError(
            f"{shown([text])} is longer than the {_EXCEL_TEXT:,} characters of a cell in Excel. "
            "Write the table as .csv or .parquet."
        )
    return text
