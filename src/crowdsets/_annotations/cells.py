"""Splitting one cell of text into labels."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from crowdsets._annotations.ids import COLLECTIONS, is_blank, plain, shown, spelling
from crowdsets._annotations.options import MAX_CELL_LENGTH, Options, listed
from crowdsets._annotations.separators import SEPARATORS, Neighbours
from crowdsets._engine.answers import Array

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BARE = r"[-+]?\d[\d.]*+(?:e[-+]?\d+)?|[Tt]rue|[Ff]alse"
_ELEMENT = re.compile(rf"\s*(?:np\.\w+\()?({_QUOTED}|{_BARE})\)?(?:\s*,|\s+|$)")
_BRACKETS = re.compile(
    r"\[(.*)\]|\{(.*)\}|\(([^,]*,.*|)\)|(?:frozen)?set\(\{?(.*?)\}?\)", re.DOTALL
)
_BROKEN_LIST = re.compile(
    r"""[\[{]\s*["'\[{(]|c\("|\[[^\]]* \.\.\. |[\[{][^\[\]{},]+,[^\[\]{}]+[\]}]$"""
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


def json_cell(text: str, column: Any) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"The cell {shown([text])} in column {column!r} is not valid JSON ({error}). "
            "Spreadsheets cut long cells: read the file as it was exported."
        ) from None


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
        self.neighbours: Neighbours = {}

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
