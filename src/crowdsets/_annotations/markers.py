"""The words and codes that stand in the gaps of a wide table, such as NA and -99."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from crowdsets._annotations.ids import COLLECTIONS, Coded, is_blank, objects, shown, spelling
from crowdsets._annotations.options import Options, Refusal

# What R, pandas, spreadsheets, databases and SAS write for a missing value.
_TOOLS_MARKERS = ("NA", "N/A", "n/a", "<NA>", "nan", "NaN", "NaT", "null", "NULL", "\\N", ".", "-")
GAP_MARKERS = frozenset([*map(spelling, _TOOLS_MARKERS), "n.a.", "--", "\u2013", "\u2014"])
# These often mark a gap too, but are as often a class.
_DOUBTFUL_MARKERS = re.compile(
    r"[-\u2013\u2014_./?]+|\(blank\)|\W*(n\W?a|nan|null|nil|missing|undefined|skip(ped)?)\W*"
)
_DOUBTFUL_CODES = re.compile(r"-1|-9|-?9{2,}|-?9+[78]|-?88+")


def without_markers(
    columns: list[Coded], options: Options, source: str = "", *, by_tool: bool = True
) -> tuple[list[Coded], Counter[str]]:
    """Columns with blanks for the cells that mark a gap, and a count of those.

    `by_tool` is False for a form, whose cells are all options that somebody chose.
    """
    cells = Coded.join(columns).used()
    labels = {spelling(v): v for v in cells.values if not isinstance(v, COLLECTIONS)}
    labels = {key: label for key, label in labels.items() if not is_blank(label)}
    declared = options.classes is not None
    known = set(map(spelling, [*options.none, *(options.classes if declared else ())]))
    others = {key: v for key, v in labels.items() if key not in GAP_MARKERS}
    in_every_gap = by_tool and not cells.blank().any()
    markers = set()
    for key, label in labels.items():
        if key in known or not (_may_mark_gaps(key, others) or (by_tool and label == "None")):
            continue
        sure = str(label).strip() in _TOOLS_MARKERS and not _looks_like(label, others.values())
        if not declared and not (sure and in_every_gap):
            rest = [v for k, v in others.items() if k != key and not _may_mark_gaps(k, others)]
            raise Refusal(
                f"{shown([label])} in {source} may be a class, or mark a gap where there is no "
                "answer. If it is a class, list it with the others in classes=. If it marks a "
                "gap, list only the others in classes=, or make those cells blank.",
                *({"classes": _parts(own)} for own in (rest, labels.values())),
            )
        markers.add(key)
    counts: Counter[str] = Counter()
    return [_blanked(column, markers, counts) for column in columns] if markers else columns, counts


def _parts(cells: Iterable[Any]) -> list[Any]:
    parts = (p for cell in cells for p in (cell.split("|") if isinstance(cell, str) else [cell]))
    return sorted({spelling(part): part for part in parts}.values(), key=str)


def _may_mark_gaps(key: str, labels: Iterable[str]) -> bool:
    """Whether a label is a word for a gap, or a code that lies outside the other numbers."""
    if not _DOUBTFUL_CODES.fullmatch(str(key)):
        return key in GAP_MARKERS or bool(_DOUBTFUL_MARKERS.fullmatch(str(key)))
    code = int(key)
    rest = [int(k) for k in labels if k != key and re.fullmatch(r"-?\d+", str(k))]
    if code == -1:  # -1 and 1 are a usual pair of classes, and -2 to 2 a usual scale
        return rest != [1] and -2 not in rest
    rest = [number for number in rest if not _DOUBTFUL_CODES.fullmatch(str(number))]
    return all(2 * abs(number) < abs(code) for number in rest)


def _looks_like(marker: Any, labels: Iterable[Any]) -> bool:
    """As NA does among EU and AS, and - beside +."""

    def shape(label: Any) -> str:
        return re.sub(r"[^\w\s]", "-", re.sub(r"[A-Z]", "A", str(label)))

    return shape(marker) in map(shape, labels)


def _blanked(column: Coded, markers: set[str], counts: Counter[str]) -> Coded:
    values, uses = column.values.copy(), np.bincount(column.codes, minlength=len(column.values))
    for at, value in enumerate(values):
        if not isinstance(value, COLLECTIONS) and spelling(value) in markers:
            counts[f"cells of {shown([value])} read as blank"] += int(uses[at])
            values[at] = None
    return Coded(column.codes, objects(values))
