"""Known truth from a table, such as a delivered file that an expert has corrected."""

import re
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from crowdsets._annotations import Annotations
from crowdsets._annotations.build import Records, build
from crowdsets._annotations.dialects import label_cells
from crowdsets._annotations.ids import Coded, is_blank, objects, positions, shown, spelling
from crowdsets._annotations.marks import BLANK, NO, YES, box_states, checked_states, name_cells
from crowdsets._annotations.options import Options, listed, warn
from crowdsets._annotations.table import InputTable
from crowdsets._engine.answers import Array
from crowdsets.io._files import WORKBOOK, files, read_table
from crowdsets.io._writing import unmarked

DRAWN, RANDOM, PICKED, NO_LABEL = "drawn", "random", "picked", "(none)"
_GOLDEN = re.compile("golden:", re.IGNORECASE)  # Toloka's known answers
_WRITTEN_LIST = ("[", "(", "{", "set(", "frozenset(")
_REPORT_COLUMNS = ("vote_tie", "differs_from_vote", "least_sure")
_ROUNDING = 0.005  # of a probability that a spreadsheet saved with two decimals


def read_gold(
    path: Any,
    *,
    item: Any = "item",
    labels: Any = "labels",
    checked: Any = "checked",
    encoding: str = "utf-8",
    delimiter: str | None = None,
    sheet: str | int | None = None,
    **options: Any,
) -> pd.Series | pd.DataFrame:
    """Read known truth from a table of `item` and `labels`, in any format of `read_annotations`.

    In a table with a column `drawn`, such as a filled `review_sheet`, a blank is "not checked" and
    ``(none)`` is "no label". Elsewhere a blank is "no label" too. Where there is a `checked`
    column, as in a saved ``to_frame`` or ``item_report``, only the rows that it marks count. A
    model's output that has lost that column is refused, and so is an edited row without a mark.
    Of a Toloka export, the ``GOLDEN:`` columns of the control tasks are read.

    Parameters
    ----------
    path : path, open file, or a list of them
    item : str or list of str, default="item"
    labels : str, default="labels"
        By default also ``label``, or the only other column.
    checked : str or None, default="checked"
        The column that marks a row with ``TRUE``, ``x``, ``yes`` or ``1``. None counts every row.
    encoding, delimiter, sheet
        As in `read_annotations`.
    **options
        `sep`, `classes`, `repeats`, `none` and `blank`, as in `Annotations.from_long`.

    Returns
    -------
    Series or DataFrame
        A frozenset of labels for each item, indexed by its id: what ``fit`` takes as gold. If a
        table has `drawn`, a frame of ``labels`` and ``drawn``, where a random item that was left
        blank has None. An item is random if any table says so. A table without `drawn` counts as
        picked beside random items, and otherwise as random.

    Examples
    --------
    >>> from io import StringIO
    >>> read_gold(StringIO("item,labels,checked\\n007,cat,x\\n008,dog,\\n009,,x\\n")).to_dict()
    {'007': frozenset({'cat'}), '009': frozenset()}
    """
    wanted = [*listed(item), labels, *listed(checked)]
    tables = [(read_table(f, wanted), f.kind) for f in files(path, encoding, delimiter, sheet)]
    return gold_in(tables, item, labels, checked, options)


def gold_in(
    tables: list[tuple[InputTable, str]], item: Any, labels: Any, checked: Any, options: Any
) -> pd.Series | pd.DataFrame:
    """`read_gold` of tables, each with its file's ending."""
    # Ids and labels are matched to those of the answers later, whatever their letter case.
    settings = Options.of({"blank": "empty", "spellings": "keep", **options})
    parts = [_rows(*table, item, labels, checked, settings) for table in tables]
    records = Records.join([records for records, _ in parts])
    ids, cells = objects([]), objects([])
    if len(records.item):
        table = Annotations(*build(records, settings)).to_long()
        ids, cells = objects(table["item"]), objects(map(frozenset, table["labels"]))
    gold = pd.Series(cells, pd.Index(ids.tolist(), name="item", tupleize_cols=False), name="labels")
    if all(random is None for _, random in parts):
        return gold
    drawn = np.concatenate([random for _, random in parts if random is not None])
    if not len(drawn):
        drawn = np.concatenate([drawn, *(own.item.at(...) for own, r in parts if r is None)])
    blank = Coded.of(drawn[positions(drawn, ids) < 0]).distinct().values
    index = pd.Index([*ids, *blank], name="item", tupleize_cols=False)
    how = np.where(positions(index, drawn) >= 0, RANDOM, PICKED)
    return pd.DataFrame({"labels": objects([*cells, *[None] * len(blank)]), DRAWN: how}, index)


def _rows(
    table: InputTable, kind: str, item: Any, labels: Any, checked: Any, settings: Options
) -> tuple[Records, Array | None]:
    """The rows that were checked, and the ids of those drawn at random if the table says."""
    keys = table.locate_all(item, "item")
    named = table.first_of("checked", "checked?") if checked == "checked" else checked
    marks = [] if named is None else [table.locate(named, "checked")]
    others = [at for at in range(len(table.names)) if at not in (*keys, *marks)]
    others = [at for at in others if not table.is_unnamed(at)]
    golden = [at for at in others if _GOLDEN.match(str(table.names[at]))]
    found = (golden or others * (len(others) == 1)) if labels == "labels" else []
    found = found or [table.locate(labels, "labels")]
    table.drop_non_answers(keys)
    is_sheet, from_toloka = bool(table.matches(DRAWN)), found[0] in golden
    cells = label_cells(table, found[0]) if from_toloka else table.column(found[0])
    if found[1:]:  # each of Toloka's columns is a tick box
        states = checked_states(table, found, ", or name the column of the labels with labels=")
        names = [_GOLDEN.sub("", table.names[at]) for at in found]
        cells = name_cells(states == YES, names, (states != BLANK).any(axis=0))
    filled = ~cells.blank() if is_sheet or from_toloka else np.ones(len(table), dtype=bool)
    if marks:
        filled = marked_rows(table, marks[0])
    elif checked is not None and (not is_sheet or table.matches("confidence")):
        _check_not_guessed(table, found[0])
    if not filled.any():
        warn(f"There is no gold in {table.source}." + " Mark checked rows with an x." * bool(marks))
    random = np.zeros(len(table), dtype=bool)
    if is_sheet:  # a row that someone added, and so has no entry, was picked
        random = table.holds(at := table.locate(DRAWN, DRAWN), {RANDOM})
        odd = ~(random | table.holds(at, {PICKED}) | table.column(at).blank())
        _check_cells(table, at, odd, f"It must say {RANDOM} or {PICKED}. Restore it, or rename it")
    table.leave_out(~(needed := filled | random), None)
    # A workbook tells the text #N/A from the error, which is refused as a fault of its column.
    ids = replace(table, as_typed=table.as_typed and kind not in WORKBOOK).ids(keys, "item")
    if table.as_typed:
        ids, cells = (Coded(c.codes, objects(map(unmarked, c.values))) for c in (ids, cells))
    # A delivered file has a column for each class, and a report of single labels has the vote.
    votes = table.matches("vote") if table.names[found[0]] == "label" else []
    headers = chain(table.names, *(table.column(at).values for at in votes))
    classes = {unmarked(str(name)).removeprefix("p_") for name in headers}
    at_pipes = is_sheet and settings.sep == "auto" and settings.classes is None
    cells = Coded(cells.codes, objects(_split(cell, classes, at_pipes) for cell in cells.values))
    gold = Coded.constant("gold", int(filled.sum()))
    records = Records(ids.take(filled[needed]), gold, cells.take(filled))
    return records, ids.at(random[needed]) if is_sheet else None


def _check_cells(table: InputTable, at: int, odd: Array, advice: str) -> None:
    for row in np.flatnonzero(odd)[:1]:
        name, cell = table.names[at], shown([table.column(at).at(row)])
        raise ValueError(f"Column {name!r} holds {cell} in {table.place(row)}. {advice}.")


def _split(cell: Any, classes: set[Any], at_pipes: bool) -> Any:
    """The name of a known class is one label, whatever it holds.

    So is all between the pipes of a sheet, which is filled from a list of the classes.
    """
    if not isinstance(cell, str) or not cell:
        return cell
    if spelling(cell) == NO_LABEL and cell not in classes:
        return []
    other = cell.split("|") if at_pipes and not cell.startswith(_WRITTEN_LIST) else cell
    return next((part for part in ([cell], cell.split("|")) if classes.issuperset(part)), other)


def marked_rows(table: InputTable, at: int) -> Array:
    """The rows that the column `at` marks as checked."""
    states = np.where(table.holds(at, {"ok", "done"}), YES, box_states(table.column(at)))
    _check_cells(table, at, ~np.isin(states, (YES, NO, BLANK)), "Mark a checked row with x or TRUE")
    if (edited := (states != YES) & _edited(table)).any():
        items = table.lookup("item")
        ids = f", of the items {shown(table.column(items[0]).at(edited))}" if items else ""
        raise ValueError(
            f"The labels were edited in rows that are not marked as checked: {edited.sum():,} from "
            f"{table.place(edited.argmax())} on{ids}. Mark them under {table.names[at]!r} too."
        )
    return states == YES


def _edited(table: InputTable) -> Array:
    """The rows of a `to_frame` or an `item_report` whose labels belie their other columns."""
    names, unedited = table.names, np.zeros(len(table), dtype=bool)
    classes = {str(n)[2:]: at for at, n in enumerate(names) if str(n).startswith("p_")}
    if len(labels := table.lookup("labels")) != 1:
        return unedited
    cells = table.column(labels[0])
    if {"vote", "vote_tie", "differs_from_vote"}.issubset(names):
        vote, tie, differs = (table.column(names.index(n)) for n in ("vote", *_REPORT_COLUMNS[:2]))
        said, voted = (objects(map(_label_set, c.values))[c.codes] for c in (cells, vote))
        return (box_states(tie) == NO) & ((said != voted) != (box_states(differs) == YES))
    if not classes or "confidence" not in names:
        return unedited
    proba = np.column_stack([_numbers(table.column(at)) for at in classes.values()])
    keys = [_label_set(name) for name in classes]
    sets = list(map(_label_set, cells.values))
    # A class that holds the separator is given only whole.
    given = np.array([[key == s or (len(key) == 1 and key <= s) for key in keys] for s in sets])
    strange = np.array([len(s) for s in sets]) > given @ np.array([len(key) for key in keys])
    given = given.reshape(-1, len(keys))[cells.codes]
    lowest, highest = np.where(given, proba, 1).min(axis=1), np.where(given, 0, proba).max(axis=1)
    whole = np.where(given, proba, 1 - proba).prod(axis=1)
    one_class = np.nanmax(np.abs(proba.sum(axis=1) - 1), initial=0) < _ROUNDING * len(keys)
    likeliest = one_class & (given.sum(axis=1) == 1) & (lowest >= highest - 1e-9)
    at_half = (lowest >= 0.5) & (highest <= 0.5 + 1e-9)
    claimed = np.isclose(whole, _numbers(table.column(names.index("confidence"))), 1e-3, 0)
    return (strange[cells.codes] | ~(likeliest | at_half | claimed)) & ~np.isnan(whole)


def _label_set(cell: Any) -> frozenset[Any]:
    text = unmarked(cell) if isinstance(cell, str) else None
    parts = [cell] if np.isscalar(cell) else listed(cell)
    parts = parts if text is None else text.split("|")
    return frozenset(spelling(part) for part in parts if not is_blank(part))


def _numbers(column: Coded) -> Array:
    """NaN for a cell that holds none. A decimal comma is a point."""
    texts = pd.Series(column.values).astype(str).str.replace(",", ".")
    return pd.to_numeric(texts, errors="coerce").to_numpy(float)[column.codes]


def _check_not_guessed(table: InputTable, labels: int) -> None:
    """A model's output is known by its report's columns, or by its probabilities."""
    ticked = set().union(*map(_label_set, table.column(labels).used().values))
    names, confidence = enumerate(map(str, table.names)), table.matches("confidence")
    classes = [at for at, n in names if n[:2] == "p_" or spelling(unmarked(n)) in ticked]
    # A person may type a confidence, but not one of five decimals.
    shapes = dict.fromkeys(confidence, r"0?[.,]\d{5}") | dict.fromkeys(classes, r"0?[.,]\d")
    cells = ((at, str(cell)) for at in shapes for cell in table.column(at).used().values[:1000])
    shares = (re.fullmatch(rf"{shapes[at]}\d*|\d([.,]\d+)?e-\d+", cell) for at, cell in cells)
    if table.matches(*_REPORT_COLUMNS) or (confidence and classes) or any(shares):
        raise ValueError(
            f"{table.source} looks like a model's own output, and has no column 'checked'. Add it "
            "with an x in each row that someone has checked, or pass checked=None if all were."
        )
