"""Noticing that cells are joined by another separator than the one they were split at."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from crowdsets._annotations.ids import shown, spelling
from crowdsets._annotations.options import Options, Refusal, warn

SEPARATORS = ("|", ";", "\n", "\t", ",")  # the usual ones, which are suspect on little evidence
_WORDS = (" and ", " or ", " - ")
_WITHIN_LABELS = (*_WORDS, *" -\u2013_/&+.:'\u2019()")  # these are also common within a label
_PATH = re.compile(r"[>\u2192\u203a\u00bb]")  # as in "pet > cat"
_NUMBER = re.compile(r"[-+]?\d+([-\u2013.:]\d+)+")  # 1.5, the range 1-2, the time 1:30


def telling_cells(cells: Iterable[list[str]]) -> list[list[str]]:
    """The split cells that show a label's first two neighbours on either side.

    `check_separator` asks no more, so it judges these as it would all the cells.
    """
    neighbours: defaultdict[Any, set[Any]] = defaultdict(set)
    kept, settled = [], set[str]()
    for cell in cells:
        if settled.issuperset(cell):
            continue
        new = False
        for left, label, right in zip([None, *cell], cell, [*cell[1:], None], strict=False):
            sides = neighbours[label, 0], neighbours[label, 1]
            for seen, other in zip(sides, (left, right), strict=True):
                if len(seen) < 2 and other not in seen:
                    seen.add(other)
                    new = True
            if len(sides[0]) == len(sides[1]) == 2:
                settled.add(label)
        if new:
            kept.append(cell)
    return kept


def check_separator(
    cells: list[list[str]], sep: str | None, labels: Iterable[Any], options: Options
) -> None:
    """With no declared classes to go by, refuse or flag a separator that looks wrong."""
    if sep is None:
        return
    texts = [t for t in dict.fromkeys(t for cell in cells for t in cell) if t not in options.none]
    beside_others = {label for cell in cells if len(cell) > 1 for label in cell}
    known = set(map(spelling, [*labels, *options.none]))
    holding = defaultdict(list)
    for label in texts:
        for other in _joiners(label):
            holding[other].append(label)
    for other in sorted(holding, key=lambda other: (other not in SEPARATORS, -len(other))):
        if other in SEPARATORS:
            _check_usual(holding[other], other, known, beside_others)
        elif options.sep == "auto" and not (beside_others and other in _WITHIN_LABELS):
            _check_unusual(holding[other], other, known)
    if sep not in "|;\n\t":
        _warn_inseparable(cells, sep)


def _joiners(label: str) -> list[str]:
    """What in a label could join others: any character that is no part of a word."""
    marks = [c for c in dict.fromkeys(label) if unicodedata.category(c)[0] not in "LMN"]
    if _PATH.search(label) or _NUMBER.fullmatch(label):
        return [mark for mark in marks if mark in SEPARATORS]
    return [word for word in _WORDS if word in label] + marks


def _parts(label: str, sep: str) -> list[str]:
    return [spelling(part.strip("[]{}'\" ")) for part in label.split(sep) if part.strip()]


def _recurring(suspects: list[str], other: str) -> set[str]:
    """The parts that turn up in several labels."""
    seen = Counter(part for label in suspects for part in set(_parts(label, other)))
    return {part for part, count in seen.items() if count > 1}


def _check_usual(suspects: list[str], other: str, known: set[str], beside_others: set[str]) -> None:
    """Judge labels that hold one of `SEPARATORS` by whether their parts turn up elsewhere.

    `beside_others` are the labels that the separator in use was seen to cut out of a cell.
    """
    elsewhere, doubtful = known | _recurring(suspects, other), []
    for label in suspects:
        parts = _parts(label, other)
        signs = [other != ",", not beside_others, not known.isdisjoint(parts)]
        if sum(signs) > 1 or elsewhere.issuperset(parts):
            raise _looks_joined(label, other)
        doubtful += [label] * (any(signs) or label not in beside_others)
    if doubtful:
        warn(str(_looks_joined(doubtful[0], other)))


def _check_unusual(suspects: list[str], other: str, known: set[str]) -> None:
    """Refuse a label that is made of other labels and `other`.

    If labels seldom hold that character, two of the parts are evidence enough.
    """
    elsewhere = known | _recurring(suspects, other)
    for label in suspects:
        parts = set(_parts(label, other))
        sure = parts <= known if other in _WITHIN_LABELS else len(parts & elsewhere) > 1
        if sure and len(parts) > 1 and parts & known:
            raise _looks_joined(label, other)


def _looks_joined(label: str, other: str) -> Refusal:
    remedies: list[dict[str, Any]] = [{"sep": other}, {"sep": None}]
    return Refusal(
        f"The label {shown([label])} looks like labels joined by {other!r}. If so, pass "
        f"sep={other!r} and use it in every cell. If it is one label, list the classes with "
        "classes=, or pass sep=None to take each cell whole.",
        *(remedies[::-1] if other in " -_" else remedies),
    )


def _warn_inseparable(cells: Iterable[list[str]], sep: str) -> None:
    after: defaultdict[Any, set[Any]] = defaultdict(set)
    before: defaultdict[Any, set[Any]] = defaultdict(set)
    for cell in cells:
        for left, right in zip([None, *cell], [*cell, None], strict=True):
            after[left].add(right)
            before[right].add(left)
    pairs = [
        f"{shown([left])} and {shown([right])}"
        for left, (right, *others) in after.items()
        if not others and None not in (left, right) and before[right] == {left}
    ]
    if pairs:
        warn(
            f"{'; '.join(pairs[:3])} only ever occur together, so they may be one label that "
            f"holds the separator {sep!r}. List the classes with classes= to settle it."
        )


def separator_hint(label: Any, known: Collection[Any]) -> str:
    """Advice for an undeclared label that is declared ones joined by another separator."""
    for other in _joiners(label) if isinstance(label, str) else ():
        if all(part in known for part in _parts(label, other)):
            return f" {shown([label])} looks joined by {other!r}: pass sep={other!r}."
    return ""
