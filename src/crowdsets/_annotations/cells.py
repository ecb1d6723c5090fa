"""Splitting one cell of text into labels, and noticing when the split looks wrong."""

from __future__ import annotations

import ast
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from crowdsets._annotations.ids import shown, spelling
from crowdsets._annotations.options import MAX_CELL_LENGTH, MAX_INFERRED_CLASSES, Options, warn

_SEPARATORS = ("|", ";", "\n", "\t", ",")
# These are also common within labels. The last three are CJK commas and a semicolon.
_RARE_SEPARATORS = ("/", "+", "&", " and ", " - ", " ", "\u3001", "\uff0c", "\uff1b")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BARE = r"[-+]?\d[\d.]*+(?:e[-+]?\d+)?|[Tt]rue|[Ff]alse"
_ELEMENT = re.compile(rf"\s*(?:np\.\w+\()?({_QUOTED}|{_BARE})\)?(?:\s*,|\s+|$)")
_BRACKETS = re.compile(
    r"\[(.*)\]|\{(.*)\}|\(([^,]*,.*|)\)|(?:frozen)?set\(\{?(.*?)\}?\)", re.DOTALL
)
_LIST_START = re.compile(r"""[\[{]\s*["'\[{(]|c\("|\[[^\]]* \.\.\. """)
_UNQUOTED_LIST = re.compile(r"[\[{][^\[\]{},]+,[^\[\]{}]+[\]}]")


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
    if _LIST_START.match(text):
        raise ValueError(
            f"The cell {shown([text])} starts like a list but is not a whole, flat list of labels. "
            "Mend it, or list it in classes= if it is one label. A labelling platform's export "
            "has its own reader in crowdsets.io."
        )
    if _UNQUOTED_LIST.fullmatch(text):
        raise ValueError(
            f"The cell {shown([text])} looks like a list without quotes around its labels. Remove "
            "the brackets and pass sep=',', or list it in classes= if it is one label."
        )
    return None


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    if "\\" in token:
        for parse in (json.loads, ast.literal_eval):
            try:
                return parse(token)
            except (ValueError, SyntaxError):
                continue
    return token[1:-1]


def not_labels(evidence: str) -> ValueError:
    return ValueError(
        f"The labels look like free text or ids: {evidence}. Name the column that holds the "
        "ticks, or pass classes= if these are the classes."
    )


class Splitter:
    """Splits text cells, and keeps what `check` needs to judge the separator."""

    def __init__(self, options: Options) -> None:
        # ", " also splits "a,b", but " and " must not split "panda".
        bare = options.sep and options.sep.strip()
        self.sep = bare if bare in _SEPARATORS else options.sep
        self.declared = options.classes is not None
        known = [*(options.classes if self.declared else ()), *options.none]
        texts = [label for label in known if isinstance(label, str)]
        self.exact = set(texts)
        # Known labels by their pieces, so that a label may hold the separator.
        self.phrases = {tuple(map(spelling, self._pieces(label))): label for label in texts}
        self.longest = max(map(len, self.phrases), default=1)
        self.cells: dict[str, list[str]] = {}
        self.joined: list[list[str]] = []
        self.labels: set[str] = set()

    def _pieces(self, text: str) -> list[str]:
        return [
            piece
            for part in (text.split(self.sep) if self.sep else [text])
            if (piece := part.strip())
        ]

    def __call__(self, cell: str) -> list[str]:
        if cell not in self.cells:
            self.cells[cell] = labels = self._split(cell)
            self.labels.update(labels)
            if len(self.labels) > MAX_INFERRED_CLASSES and not self.declared:
                raise not_labels(f"over {MAX_INFERRED_CLASSES:,} differ, such as {shown(labels)}")
        return self.cells[cell]

    def _split(self, cell: str) -> list[str]:
        if len(cell) > MAX_CELL_LENGTH:
            raise ValueError(
                f"The cell {shown([cell])} has {len(cell):,} characters; the limit is "
                f"{MAX_CELL_LENGTH:,}. Name the column that holds the ticks."
            )
        if cell in self.exact:
            if self.longest == 1:
                return [cell]
        elif (elements := written_list(cell.strip())) is not None:
            return elements
        pieces = self._pieces(cell)
        if self.longest > 1:
            pieces = self._regroup(pieces, cell)
        self.joined.append(pieces)
        return pieces

    def _regroup(self, pieces: list[str], cell: str) -> list[str]:
        """The one way to read the pieces as known labels, some of which hold the separator."""
        keys = tuple(map(spelling, pieces))
        # Up to two readings of each number of pieces, as chains of (earlier chain, label).
        readings: list[list[Any]] = [[None]]
        for stop in range(1, len(keys) + 1):
            found = []
            for start in range(max(0, stop - self.longest), stop):
                if keys[start:stop] in self.phrases:
                    label = pieces[start] if stop - start == 1 else self.phrases[keys[start:stop]]
                    found += [(reading, label) for reading in readings[start]]
            readings.append(found[:2] or [(reading, pieces[stop - 1]) for reading in readings[-1]])
        first, *others = map(_unchained, readings[-1])
        if others:
            raise ValueError(
                f"The cell {shown([cell])} has two readings: {first} and "
                f"{others[0]}. Write such cells as lists, or join them with another sep."
            )
        return first

    def check(self) -> None:
        """With no declared classes to go by, refuse or flag a separator that looks wrong."""
        if self.declared or self.sep is None:
            return
        labels = dict.fromkeys(label for cell in self.joined for label in cell)
        beside_others = {label for cell in self.joined if len(cell) > 1 for label in cell}
        known = set(map(spelling, self.labels))
        for other in _SEPARATORS + (() if beside_others else _RARE_SEPARATORS):
            suspects = [label for label in labels if other in label and label not in self.exact]
            _check_joined(suspects, other, known, beside_others)
        if self.sep not in "|;\n\t":
            _warn_inseparable(self.joined, self.sep)


def _unchained(chain: Any) -> list[str]:
    labels = []
    while chain:
        chain, label = chain
        labels.append(label)
    return labels[::-1]


def _parts(label: str, sep: str) -> list[str]:
    return [spelling(part.strip("[]{}'\" ")) for part in label.split(sep) if part.strip()]


def _check_joined(
    suspects: list[str], other: str, known: set[str], beside_others: set[str]
) -> None:
    """Judge labels that hold the separator `other` by whether their parts turn up elsewhere.

    `beside_others` are the labels that the separator in use was seen to cut out of a cell.
    """
    split = {label: _parts(label, other) for label in suspects}
    seen = Counter(part for parts in split.values() for part in set(parts))
    doubtful = []
    for label, parts in split.items():
        if other in _RARE_SEPARATORS:
            joined = len(parts) > 1 and known.issuperset(parts)
        else:
            signs = [other != ",", not beside_others, not known.isdisjoint(parts)]
            joined = sum(signs) > 1 or all(part in known or seen[part] > 1 for part in parts)
            doubtful += [label] * (any(signs) or label not in beside_others)
        if joined:
            raise ValueError(_looks_joined(label, other))
    if doubtful:
        warn(_looks_joined(doubtful[0], other))


def _looks_joined(label: str, other: str) -> str:
    return (
        f"The label {shown([label])} looks like labels joined by {other!r}. If so, pass "
        f"sep={other!r} and use it in every cell. If it is one label, list the classes with "
        "classes=, or pass sep=None to take each cell whole."
    )


def _warn_inseparable(cells: Iterable[list[str]], sep: str) -> None:
    after: defaultdict[Any, set[Any]] = defaultdict(set)
    before: defaultdict[Any, set[Any]] = defaultdict(set)
    for cell in cells:
        for left, right in zip([None, *cell], [*cell, None], strict=True):
            after[left].add(right)
            before[right].add(left)
    pairs = [
        f"{left!r} and {right!r}"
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
    for other in _SEPARATORS + _RARE_SEPARATORS if isinstance(label, str) else ():
        if other in label and all(part in known for part in _parts(label, other)):
            return f" {shown([label])} looks joined by {other!r}: pass sep={other!r}."
    return ""
