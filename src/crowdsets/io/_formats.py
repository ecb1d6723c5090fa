"""A table from a file in any format."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd

from crowdsets._annotations.table import ALIASES, InputTable, header_key
from crowdsets.io._csv import csv_table
from crowdsets.io._files import PARQUET, WORKBOOK, File, record_table
from crowdsets.io._workbooks import workbook_table


def read_table(file: File, wanted: Iterable[Any]) -> InputTable:
    """The file's table, read once. The `wanted` column names help to find the header."""
    if file.table is None:
        keys = {header_key(key) for name in wanted for key in (name, *ALIASES.get(name, ()))}
        if file.kind in PARQUET:
            file.table = _parquet_table(file)
        elif file.kind in WORKBOOK:
            file.table = workbook_table(file, keys)
        elif file.is_json:
            file.table = _json_table(file.records, file.name)
        else:
            file.table = csv_table(file, keys)
    return file.table.copy()


def _parquet_table(file: File) -> InputTable:
    try:
        table = InputTable.of(pd.read_parquet(file.source(), dtype_backend="pyarrow"))
    except ValueError as error:
        raise ValueError(f"Cannot read {file.name} as Parquet: {error}") from None
    table.source = file.name
    return table


def _json_table(records: list[dict[str, Any]], name: str) -> InputTable:
    if len(records) == 1 and all(isinstance(v, list | dict) for v in records[0].values()):
        raise ValueError(
            f"{name} must hold a JSON object for each row, not one for the whole table. With "
            "pandas, save it with to_json(orient='records')."
        )
    # A key that changes its name from line to line would read as blank cells.
    defaults = {header_key(alias): name for name, found in ALIASES.items() for alias in found}
    shapes = set(map(frozenset, records))
    table, first = record_table(records, name), dict[str, str]()
    for key in table.names:
        other = first.setdefault(defaults.get(header_key(key), header_key(key)), key)
        if not any(key in shape and other in shape for shape in shapes):
            raise ValueError(
                f"Some rows of {name} have {other!r} and others {key!r}. Use one name."
            )
    return table
