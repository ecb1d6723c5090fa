"""Splitting a cell into labels, and noticing that the separator is the wrong one."""

from __future__ import annotations

import ast
import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from crowdsets._annotations.ids import COLLECTIONS, is_blank, plain, shown, spelling
from crowdsets._annotations.options import MAX_CELL_LENGTH, Options, Refusal, listed, warn
from crowdsets._engine.answers import Array

SEPARATORS = ("|", ";", "\n", "\t", ",")  # the usual ones, which are suspect on little evidence
_WORDS = (" and ", " or ", " - ")
_WITHIN_LABELS = (*_WORDS, *" -\u2013_/&+.:'\u2019()")  # these are also common within a label
# A path as "pet > cat", or a number: 1.5, the range 1-2, the time 1:30.
_WHOLE = re.compile(r"[>\u2192\u203a\u00bb]|^[-+]?\d+([-\u2013.:]\d+)+$")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BARE = r"[-+]?\d[\d.]*+(?:e[-+]?\d+)?|[Tt]rue|[Ff]alse"
_ELEMENT = re.compile(rf"\s*(?:np\.\w+\()?({_QUOTED}|{_BARE})\)?(?:\s*,|\s+|$)")
_BRACKETS = re.compile(
    r"\[(.*)\]|\{(.*)\}|\(([^,]*,.*|)\)|(?:frozen)?set\(\{?(.*?)\}?\)", re.DOTALL
)
_BROKEN_LIST = re.compile(
    r"""[\[{]\s*["'\[{(]|c\("|\[[^\]]* \.\.\. |[\[{][^\[\]{},]+,[^\[\]{}]+[\]}]$"""
)


def check_separator(pairs: Iterable[Any], sep: str, labels: Array, options: Options) -> None:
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
    marks = [word for word in _WORDS if word in label] + marks
    return [mark for mark in marks if mark in SEPARATORS] if _WHOLE.search(label) else marks


def _looks_joined(label: str, mark: str) -> Refusal:
    return Refusal(
        f"The label {shown([label])} looks like labels joined by {mark!r}. If so, pass "
        f"sep={mark!r}. If it is one label, list the classes with classes=, or pass sep=None.",
        *({"sep": sep} for sep in ([None, mark] if mark in " -_" else [mark, None])),
    )


def written_list(text: str) -> list[str] | None:
    """The elements, as text, of a list that JSON, Python or NumPy wrote; else None.

    >>> written_list("['cat' 'dog']"), written_list("[7, 8]"), written_list("[unsure]")
    (['cat', 'dog'], ['7', '8'], None)
    """
    if brackets := _BRACKETS.fullmatch(text):
        inside, at, elements = brackets[brackets.lastindex or 0].strip(), 0, []
        while element := _ELEMENT.match(inside, at):
            at = element.end()
            elements.append(_unquoted(element[1]))
        if at == len(inside):
            return elements
    if _BROKEN_LIST.match(text):
        raise ValueError(
            f"The cell {shown([text])} starts like a list, but is cut short, nested or without "
            "quotes around its labels. Mend it, or list it in classes= if it is one label."
        )
    return None


def _unquoted(token: str) -> str:
    for parse in (json.loads, ast.literal_eval) if "\\" in token else ():
        with suppress(ValueError, SyntaxError):
            return parse(token)
    return token[1:-1] if token[0] in "'\"" else token


class Splitter:
    """Gives the labels in a cell, and notes the `neighbours` by which a separator is judged."""

    def __init__(self, options: Options, cells: Array, candidates: tuple[str, ...]) -> None:
        sep = options.sep
        if sep == "auto":
            text = "".join(c for c in cells if isinstance(c, str)) if candidates[1:] else ""
            sep = next((sep for sep in candidates if sep in text), candidates[0])
        # ", " also splits "a,b", but " and " must not split "panda".
        self.sep = sep.strip() if sep and sep.strip() in SEPARATORS else sep
        known = [*listed(options.classes), *options.none]
        self.known = {label for label in known if isinstance(label, str | tuple)}
        # Known labels by their pieces, so that a label may hold the separator.
        texts = (label for label in known if isinstance(label, str))
        self.phrases = {tuple(map(spelling, self._pieces(label))): label for label in texts}
        self.longest = max(map(len, self.phrases), default=1)
        self.neighbours: dict[Any, None] = {}  # pairs of labels, in order; None is a cell's edge

    def __call__(self, cell: Any) -> Any:
        if isinstance(cell, COLLECTIONS):
            return [cell] if isinstance(cell, tuple) and plain(cell) in self.known else cell
        if not isinstance(cell, str) or (cell in self.known and self.longest == 1):
            return [] if is_blank(cell) else [cell]
        if len(cell) > MAX_CELL_LENGTH:
            raise ValueError(
                f"The cell {shown([cell])} has {len(cell):,} characters; the limit is "
                f"{MAX_CELL_LENGTH:,}. Name the column that holds the ticks."
            )
        if cell not in self.known and (elements := written_list(cell.strip())) is not None:
            return elements
        labels = list(self._regrouped(cell)) if self.longest > 1 else self._pieces(cell)
        self.neighbours.update(dict.fromkeys(pairwise([None, *labels, None])))
        return labels

    def _pieces(self, text: str) -> list[str]:
        return list(filter(None, map(str.strip, text.split(self.sep) if self.sep else [text])))

    def _regrouped(self, cell: str) -> Iterator[str]:
        """The pieces of a cell, with those together that are one known label."""
        pieces, at = self._pieces(cell), 0
        keys = tuple(map(spelling, pieces))

        def ends(start: int) -> list[int]:
            stops = range(start + 1, min(start + self.longest, len(keys)) + 1)
            return [stop for stop in stops if keys[start:stop] in self.phrases]

        while at < len(keys):
            *sooner, stop = ends(at) or [at + 1]
            label = pieces[at] if stop == at + 1 else self.phrases[keys[at:stop]]
            if any(map(ends, sooner)):
                raise ValueError(
                    f"The cell {shown([cell])} has two readings: {label!r} may be one label or "
                    "several. Write such cells as lists, or join them with another sep."
                )
            yield label
            at = stop
