"""From a grid of text to a table: finding the header, as CSV files and workbooks both need."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from statistics import median_low

import pandas as pd

from crowdsets._annotations.ids import shown
from crowdsets._annotations.options import Refusal
from crowdsets._annotations.table import InputTable, header_key
from crowdsets.io._files import File

Rows = Sequence[Sequence[str]]


def filled(row: Iterable[str]) -> list[int]:
    return [at for at, cell in enumerate(row) if cell.strip()]


def find_header(rows: Rows, keys: set[str]) -> tuple[int, int]:
    """The header's row and the number of wanted names in it.

    It is the first row with the most wanted names, or else the first that is as wide as the
    usual row or has more cells than a title has.
    """
    cells = [filled(row) for row in rows]
    several = [at for at, row in enumerate(cells) if len(row) > 1]
    if not several:
        return next((at for at, row in enumerate(cells) if row), 0), 0
    known = {at: len(keys.intersection(map(header_key, set(rows[at])))) for at in several}
    best = max(several, key=known.__getitem__)
    if not known[best]:
        usual = median_low(cells[at][-1] for at in several)
        title = max(2, usual / 2)  # its commas may cut it into this many cells
        best = next(at for at in several if cells[at][-1] >= usual or len(cells[at]) > title)
    return best, known[best]


def grid_table(grid: pd.DataFrame, header: int, file: File) -> InputTable:
    """The part of a grid of text below its header, which the user gave or else is `header`."""
    name = file.name
    header = header if file.header == "auto" else min(file.header or 0, len(grid)) - 1
    numbers = [str(at + 1) for at in range(grid.shape[1])]
    names = numbers if header < 0 else [cell.strip() for cell in grid.iloc[header]]
    named = filled(names) or [0]
    body = [grid[column].iloc[header + 1 :] for column in grid]
    kept = [at for at, cells in enumerate(body) if names[at] or "".join(cells.unique()).strip()]
    if kept and kept[-1] > named[-1]:
        raise ValueError(
            f"Row {filled(body[kept[-1]])[0] + header + 2} of {name} has more cells than the "
            f"header ({shown(filter(None, names))}) has names. Put quotes around a cell that "
            "holds several labels, name the column, or remove what stands above the header."
        )
    names, body = [names[at] for at in kept], [body[at] for at in kept]
    table = InputTable(
        names, body.__getitem__, len(grid) - header - 1, None, name, header + 2, as_typed=True
    )
    above = sum(len(filled(row)) >= len(named) for row in grid.iloc[: max(header, 0)].to_numpy())
    if above > 1 and file.header == "auto":
        raise Refusal(
            f"{name} has {above} full rows above its header, which is in row {header + 1}. "
            f"Move the header to the top, or pass header={header + 1} to leave them out.",
            {"header": header + 1},
        )
    table.left_out["rows above the header"] = above
    return table
