"""Splitting one cell of text into labels."""

from __future__ import annotations

import ast
import json
import re
from typing import Any

from crowdsets._annotations.ids import shown, spelling
from crowdsets._annotations.options import MAX_CELL_LENGTH, MAX_INFERRED_CLASSES, Options
from crowdsets._annotations.separators import SEPARATORS
from crowdsets._engine.answers import Array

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


def json_cell(text: str, column: Any) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"The cell {shown([text])} in column {column!r} is not valid JSON ({error}). "
            "Spreadsheets cut long cells: read the file as it was exported."
        ) from None


def not_labels(evidence: str) -> ValueError:
    return ValueError(
        f"The labels look like free text or ids: {evidence}. Name the column that holds the "
        "ticks, or pass classes= if these are the classes."
    )


class Splitter:
    """Splits text cells, and keeps in `joined` those by which the separator can be judged."""

    def __init__(self, options: Options, cells: Array, candidates: tuple[str, ...]) -> None:
        sep = options.sep
        if sep == "auto":
            text = "".join(c for c in cells if isinstance(c, str)) if candidates[1:] else ""
            sep = next((sep for sep in candidates if sep in text), candidates[0])
        # ", " also splits "a,b", but " and " must not split "panda".
        bare = sep and sep.strip()
        self.sep = bare if bare in SEPARATORS else sep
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

    def trimmed(self, label: Any) -> Any:
        """A label without the spaces around it, unless it was declared with them."""
        return label.strip() if isinstance(label, str) and label not in self.exact else label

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


def _unchained(chain: Any) -> list[str]:
    labels = []
    while chain:
        chain, label = chain
        labels.append(label)
    return labels[::-1]
