"""Noticing that cells are joined by another separator than the one they were split at."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from crowdsets._annotations.ids import shown, spelling
from crowdsets._annotations.options import Options, Refusal, warn

SEPARATORS = ("|", ";", "\n", "\t", ",")  # the usual ones, which are suspect on little evidence
_WORDS = (" and ", " or ", " - ")
_WITHIN_LABELS = (*_WORDS, *" -\u2013_/&+.:'\u2019()")  # these are also common within a label
_PATH = re.compile(r"[>\u2192\u203a\u00bb]")  # as in "pet > cat"
_NUMBER = re.compile(r"[-+]?\d+([-\u2013.:]\d+)+")  # 1.5, the range 1-2, the time 1:30

# The pairs of labels that follow each other in a cell of text, in order; None is the cell's edge.
Neighbours = dict[tuple[Any, Any], None]


def check_separator(pairs: Neighbours, sep: str, labels: Iterable[Any], options: Options) -> None:
    """With no declared classes to go by, refuse or flag a separator that looks wrong."""
    lefts, rights = Counter(left for left, _ in pairs), Counter(right for _, right in pairs)
    inner = [pair for pair in pairs if None not in pair]
    cut_out, known = set().union(*inner), set(map(spelling, [*labels, *options.none]))
    holding = defaultdict[str, dict[str, set[str]]](dict)  # labels and their parts, by joiner
    for label in (label for label in rights if label and label not in options.none):
        for mark in _joiners(label):
            pieces = filter(str.strip, label.split(mark))
            holding[mark][label] = {spelling(piece.strip("[]{}'\" ")) for piece in pieces}
    for mark in sorted(holding, key=lambda mark: (mark not in SEPARATORS, -len(mark))):
        uses = Counter(part for parts in holding[mark].values() for part in parts)
        elsewhere, doubtful = known | {part for part in uses if uses[part] > 1}, list[str]()
        for label, parts in holding[mark].items():
            if mark in SEPARATORS:
                signs = (mark != ",") + (not inner) + bool(parts & known)
                joined = signs > 1 or parts <= elsewhere
                doubtful += [label] * bool(signs or label not in cut_out)
            elif mark in _WITHIN_LABELS:
                joined = not inner and len(parts) > 1 and parts <= known
            else:
                joined = len(parts & elsewhere) > 1 and bool(parts & known)
            if joined and (mark in SEPARATORS or options.sep == "auto"):
                raise _looks_joined(label, mark)
        if doubtful:
            warn(str(_looks_joined(doubtful[0], mark)))
    wedded = [(left, right) for left, right in inner if lefts[left] == rights[right] == 1]
    if wedded and sep not in "|;\n\t":
        warn(
            "{!r} and {!r} only ever occur together, so they may be one label that holds the "
            "separator {!r}. List the classes with classes= to settle it.".format(*wedded[0], sep)
        )


def _joiners(label: str) -> list[str]:
    """What in a label could join others: any character that is no part of a word."""
    marks = [c for c in dict.fromkeys(label) if unicodedata.category(c)[0] not in "LMN"]
    if _PATH.search(label) or _NUMBER.fullmatch(label):
        return [mark for mark in marks if mark in SEPARATORS]
    return [word for word in _WORDS if word in label] + marks


def _looks_joined(label: str, mark: str) -> Refusal:
    return Refusal(
        f"The label {shown([label])} looks like labels joined by {mark!r}. If so, pass "
        f"sep={mark!r} and use it in every cell. If it is one label, list the classes with "
        "classes=, or pass sep=None to take each cell whole.",
        *({"sep": sep} for sep in ([None, mark] if mark in " -_" else [mark, None])),
    )
