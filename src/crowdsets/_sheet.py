"""The sheet that an expert fills in. It shows the items' content, and nothing of the answers."""

import re
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import blanks, objects, shown
from crowdsets._annotations.options import listed, warn
from crowdsets._annotations.table import InputTable
from crowdsets._engine.answers import Array
from crowdsets._estimators import parameters as rules
from crowdsets._gold.forms import as_gold, as_sheet
from crowdsets._gold.matching import find
from crowdsets._table import Table
from crowdsets.io._content import content_in, read_content
from crowdsets.io._gold import DRAWN, NO_LABEL, PICKED, RANDOM

_INSTRUCTIONS = "Under 'labels' on the first sheet, for every item {}. Do the hard ones too."
_ONE = "choose its class from the list"
_SEVERAL = f"write the labels that are true, joined by | if several are, or {NO_LABEL} if none is"
_OF_ANSWERS = ("annotator", "labels", "label", "confidence", "offered")
_OF_GOLD = ("drawn", "checked", "checked?")
_TICKS = ("choices", "taxonomy")  # as Label Studio calls them
_QUOTED = re.compile(r"""["']([^"']+)["']""")


def review_sheet(
    X: Any,
    n: int = 100,
    items: Any = None,
    content: Any = None,
    gold: Any = None,
    random_state: Any = None,
    *,
    multilabel: bool | None = None,
) -> pd.DataFrame:
    """A table of items for an expert to label, with nothing of the answers or the model in it.

    Save it with `crowdsets.io.write_table`, and read it back with `read_gold`. The filled frame is
    gold as it is, too.

    Parameters
    ----------
    X : Annotations
        Or the column that `Annotations.to_column` gives.
    n : int, default=100
        How many items to draw at random; all that are left, if those are fewer.
    items : list of ids, or a frame indexed by them, optional
        These items instead of a draw, such as those of ``to_review``.
    content : frame, Series, dict, path or list of paths, optional
        What to judge by: a table with the ids as ``item``, ``id`` or its index, or an export of
        Label Studio, Prodigy or MTurk. Columns of answers are left out. For other ids, see
        `crowdsets.io.read_content`.
    gold : optional
        What has been checked, as in ``fit``. No item is drawn at random twice, and one that was
        picked before comes with its labels filled in.
    random_state : int, RandomState or Generator, optional
    multilabel : bool, optional
        Whether a workbook's instructions allow several labels or none. By default they do unless
        every answer is one tick among classes.

    Returns
    -------
    DataFrame
        ``item``, the content's columns, an empty ``labels``, and ``drawn``, which is "random", or
        "picked" for given `items`.

    Examples
    --------
    >>> from crowdsets import Annotations
    >>> answers = Annotations.from_long({"item": [1, 2], "annotator": "A", "labels": ["a", "b"]})
    >>> review_sheet(answers, items=[2], content={1: "first", 2: "second"})
       item content labels   drawn
    0     2  second   None  picked
    """
    rules.COUNT.check("n", n)
    rules.SEED.check("random_state", random_state)
    answers = X if isinstance(X, Annotations) else Annotations.from_column(X)
    ids, names = answers.item_ids, objects(map(str, objects(answers.classes)))
    if multilabel is None:
        multilabel = answers.has_offers or bool((answers._answers.sizes() != 1).any())
    labels, left = _known(answers, names, gold)
    if items is not None:
        rows = _rows_of(objects(items.index if hasattr(items, "columns") else listed(items)), ids)
    elif not left.any():
        raise ValueError("Every item has been drawn already, so there is none left to draw.")
    else:
        seeded = isinstance(random_state, np.random.Generator)
        generator = random_state if seeded else check_random_state(random_state)
        rows = generator.permutation(np.flatnonzero(left))[:n]
    sheet = Table({"item": ids[rows]})
    if content is not None and len(rows):
        sheet = sheet.join(_content_columns(content, answers, rows))
    sheet["labels"] = pd.Series(labels[rows], dtype=object)
    sheet[DRAWN] = RANDOM if items is None else PICKED
    sheet.attrs["review_sheet"] = {
        "one_class": not multilabel,
        "classes": [*names, *[NO_LABEL] * multilabel],
        "instructions": [_INSTRUCTIONS.format(_SEVERAL if multilabel else _ONE)],
    }
    return sheet


def _known(answers: Annotations, names: Array, y: Any) -> tuple[Array, Array]:
    """For each item, its checked labels as text or None, and whether it can still be drawn."""
    labels, left = np.full(len(answers), None), np.ones(len(answers), dtype=bool)
    sheet = as_sheet(y, answers.classes)
    cells = y if sheet is None else sheet["labels"].to_dict()
    if gold := as_gold(cells, answers.item_ids, answers.classes, True):
        texts = objects("|".join(names[row]) or NO_LABEL for row in gold.labels)
        labels[gold.rows] = np.where(gold.complete, texts, None)  # type: ignore[call-overload]
        left[gold.rows] = sheet is not None
    if sheet is not None:
        left[find(sheet.index[sheet[DRAWN] == RANDOM], answers.item_ids)] = False
    return labels, left


def _rows_of(items: Array, ids: Array) -> Array:
    if ((rows := find(items, ids)) < 0).any():
        raise ValueError(
            f"items holds {shown(items[rows < 0])}, which X does not. Its ids look like "
            f"{shown(ids, 3)}."
        )
    return pd.unique(rows)


def _content_columns(source: Any, answers: Annotations, rows: Array) -> pd.DataFrame:
    """A row for each of the items `rows`, with the columns that describe items and not answers."""
    fields, ids = _fields(source), answers.item_ids
    table = InputTable.of(fields)
    if table.matches("confidence") and table.matches("checked"):
        raise ValueError("The content is a model's output. Give a table of the items' own text.")
    if ((found := find(fields.index, ids)) < 0).all():
        raise ValueError(
            f"The content has none of the items: its ids are [{shown(fields.index, 3)}], and "
            f"theirs [{shown(ids, 3)}]. Name its column of ids, with read_content's item= or "
            "with --content-item."
        )
    fields = fields.set_axis(found)[found >= 0]
    fields = fields.drop(
        columns=[table.names[at] for name in _OF_ANSWERS + _OF_GOLD for at in table.lookup(name)]
    )
    kept, unfit = {}, []
    for name, column in fields.items():
        column = column[~blanks(objects(column))]
        repeated = column[column.index.duplicated(keep=False)].map(str)
        cells = column[~column.index.duplicated()].reindex(rows)
        if repeated.groupby(level=0).nunique().max() > 1 or _is_unfit(cells, answers.classes):
            unfit.append(name)
        elif len(column):
            kept[name] = cells.to_numpy()
    reason = "they differ within an item, name classes or hold whole files"
    if not kept:
        lost = f" Left out are {shown(unfit)}: {reason}." * bool(unfit)
        raise ValueError(f"The content has nothing to judge by.{lost} Give texts or addresses.")
    if unfit:
        warn(f"The sheet leaves out the content's columns {shown(unfit)}: {reason}.")
    if len(lacking := ids[rows[~np.isin(rows, found)]]):
        warn(f"The content lacks {len(lacking):,} of the sheet's items: {shown(lacking)}.")
    return pd.DataFrame(kept).infer_objects()


def _fields(source: Any) -> pd.DataFrame:
    if isinstance(source, dict):
        source = pd.Series(objects(source.values()), pd.Index(objects(source), tupleize_cols=False))
    if isinstance(source, pd.Series):
        source = source.to_frame(source.name or "content")
    if not hasattr(source, "columns"):
        return read_content(source)
    if isinstance(source, pd.DataFrame) and not {"item", "item_id", "id"} & set(source.columns):
        by_index = source.set_axis(source.index.to_flat_index().rename("item"))
        numbered = isinstance(source.index, pd.RangeIndex) and InputTable.of(source).lookup("item")
        source = source if numbered else by_index
    return content_in(InputTable.of(source))


def _is_unfit(column: pd.Series, classes: Array) -> bool:
    """Whether a column names classes, which would sway the expert, or holds whole files."""
    cells = [str(cell) for cell in column.dropna()]
    named = find(cells, classes) >= 0
    for at, cell in enumerate(cells):  # an export's own notation for ticks
        quoted = _QUOTED.findall(cell) if cell.startswith(("[", "{")) else []
        named[at] |= bool(quoted) and (quoted[0] in _TICKS or (find(quoted, classes) >= 0).any())
    embedded = any(cell.startswith("data:") and ";base64," in cell[:100] for cell in cells)
    return embedded or bool(cells and named.all())
