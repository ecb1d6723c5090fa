"""Writing a table so that a spreadsheet shows the user's text as text."""

import csv
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any
from uuid import UUID

import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype, is_numeric_dtype

from crowdsets._annotations.ids import ERROR_CELLS, plain, shown
from crowdsets.io._files import PARQUET

# What a spreadsheet would take for a formula, also behind apostrophes, so that adding one more
# can be undone. A negative number is no formula, but an error's name is.
_ERROR = "|".join(map(re.escape, sorted(ERROR_CELLS)))
_FORMULA = rf"(?!-\d+(?:\.\d+)?\Z)[\s']*(?:[=+\-@]|(?:{_ERROR})\Z)"
_NEEDS_MARK = re.compile(rf"\A(?={_FORMULA})")
_MARKED = re.compile(f"'{_FORMULA}")
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_TEXT, _EXCEL_DIGITS = 1_048_576, 16_384, 32_767, 15
_WIDTHS = 14, 70  # of a review sheet's columns, in characters


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path with the same name, whose file replaces `path` if the block succeeds."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if target.is_symlink():
        raise OSError(f"Cannot write {path}: its links form a loop. Name another file.")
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
    A `review_sheet` needs no index, and as a workbook gets a drop-down and instructions.

    Parameters
    ----------
    frame : DataFrame
    path : path
        Its ending gives the format: ``.csv``, ``.tsv``, ``.xlsx`` or ``.parquet``.
    """
    write = table_writer(path)
    numbered = "item" in frame.columns and frame.index.names == [None]
    with atomic_path(path) as temporary:
        write(frame.reset_index(drop=numbered, allow_duplicates=True), temporary)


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


def _texts(column: pd.Series) -> list[str]:
    cells = column.astype(object).where(column.notna(), "").tolist()
    return [cell if type(cell) is str else str(plain(cell)) for cell in cells]


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    marked = partial(_NEEDS_MARK.sub, "'")
    header, columns = [marked(str(name)) for name in frame.columns], []
    text = "".join(header)
    for _, column in frame.items():
        if is_float_dtype(column) or is_integer_dtype(column):
            columns.append(column.to_numpy(object, na_value=None).tolist())
        else:
            columns.append(list(map(marked, _texts(column))))
            text += "".join(columns[-1])
    # Text is also quoted for spreadsheets that split at another delimiter.
    rule: Any = csv.QUOTE_NONNUMERIC if re.search('[,;\t"\r\n]', text) else csv.QUOTE_MINIMAL
    # Without a byte-order mark, Excel garbles all but ASCII.
    with path.open("w", encoding="utf-8" if text.isascii() else "utf-8-sig", newline="") as file:
        sep = "\t" if path.suffix.lower() == ".tsv" else ","
        writer = csv.writer(file, delimiter=sep, lineterminator="\n", quoting=rule)
        writer.writerows([header, *zip(*columns, strict=True)])


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    """A column of Parquet has one type, so ids of several types become text, as UUIDs do."""
    import pyarrow

    for at, (_, column) in enumerate(frame.items()):
        with suppress(pyarrow.ArrowException, OverflowError):
            if column.dtype != object or (UUID not in map(type, column) and pyarrow.array(column)):
                continue
        frame.isetitem(at, _texts(column))
    frame.rename(columns=str).to_parquet(path, index=False)


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment

    if len(frame) >= _EXCEL_ROWS or frame.shape[1] > _EXCEL_COLUMNS:
        limit = f"Excel holds {_EXCEL_ROWS - 1:,} rows and {_EXCEL_COLUMNS:,} columns"
        raise ValueError(f"{limit}, and the table is {frame.shape}. Write it as .csv or .parquet.")
    header = [_workbook_text(str(name)) for name in frame.columns]
    columns = [_workbook_values(column) for _, column in frame.items()]
    book, guide = Workbook(write_only=True), frame.attrs.get("review_sheet")
    sheet = book.create_sheet("review" if guide else None)
    sheet.freeze_panes = "B2"
    wrapped = Alignment(wrap_text=True, vertical="top")

    def typed(value: Any) -> Any:
        risky = isinstance(value, str) and (value[:1] == "#" or _NEEDS_MARK.match(value))
        if not (risky or guide):
            return value
        cell = WriteOnlyCell(sheet, value)
        if risky:
            cell.data_type, cell.quotePrefix = "s", True  # text, also after someone has edited it
        if guide:  # what the expert types, such as 1-2, stays text too
            cell.alignment, cell.number_format = wrapped, "@" if value is None else "General"
        return cell

    if guide and "labels" in header:
        _lay_out(sheet, header, columns, guide)
        for title in ("instructions", "classes"):
            (other := book.create_sheet(title)).column_dimensions["A"].width = _WIDTHS[1]
            for line in guide[title]:
                other.append([typed(_workbook_text(line))])
    for row in chain([header], zip(*columns, strict=True)):
        sheet.append(list(map(typed, row)))
    book.save(path)


def _lay_out(sheet: Any, header: list[str], columns: list[list[Any]], guide: Any) -> None:
    """Give a review sheet columns as wide as their text, and a drop-down of the classes."""
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    for at, (name, cells) in enumerate(zip(header, columns, strict=True), 1):
        entries = guide["classes"] if name == "labels" else cells
        longest = max(len(str(entry)) for entry in [name, *entries])
        sheet.column_dimensions[get_column_letter(at)].width = sorted([*_WIDTHS, longest + 4])[1]
    letter = get_column_letter(header.index("labels") + 1)
    choice = DataValidation("list", f"classes!$A$1:$A${len(guide['classes'])}", allowBlank=True)
    choice.add(f"{letter}2:{letter}{max(len(columns[0]), 1) + 1}")
    choice.showErrorMessage, choice.errorStyle = guide["one_class"], "warning"
    choice.error = "That is not one of the classes."
    sheet.data_validations.append(choice)


def _workbook_values(column: pd.Series) -> list[Any]:
    rounded = is_integer_dtype(column) and (column.astype(float).abs() >= 10**_EXCEL_DIGITS).any()
    if is_numeric_dtype(column) and not rounded:
        return column.astype(object).where(column.notna(), None).tolist()
    return [_workbook_text(text) or None for text in _texts(column)]


def _workbook_text(text: str) -> str:
    # `read_gold` removes the apostrophe here too, since a CSV file may be saved as a workbook.
    text = f"'{text}" if _MARKED.match(text) else text
    if len(text := _NOT_XML.sub(lambda odd: f"_x{ord(odd[0]):04X}_", text)) > _EXCEL_TEXT:
        raise ValueError(f"{shown([text])} exceeds Excel's {_EXCEL_TEXT:,} characters. Write CSV.")
    return text
