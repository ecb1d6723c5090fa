"""Refusing columns and rows that would pass for answers: notes, gold, flags and totals.

Nothing is left out here. A suspicion is an error, which listing the columns lifts.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from itertools import chain, groupby, product
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from crowdsets._annotations.build import Records
from crowdsets._annotations.ids import Coded, is_blank, objects, shown, spelling
from crowdsets._annotations.marks import BLANK, GAP_MARKERS, NO, YES, box_states
from crowdsets._annotations.options import Options, Refusal, listed, warn
from crowdsets._annotations.table import InputTable, combinations, header_key, varies_within

NOTES = re.compile(r"(?<![a-z])(remark|note|comment|feedback)s?(?![a-z])", re.IGNORECASE)
VERDICTS = re.compile(
    r"(gold(en)?|(ground)?truth|majority|consensus|final|reference|adjudicated|true(?=.))"
    r"(label|vote|standard|answer|class|code)?s?|confidence"
)
RESPONDENT = re.compile(
    r"\b(do you|i) (?!never)(\w+ )?(consent|agree to (take part|participate|the(se)? terms))"
    r"|^(informed )?consent\W*$|^i have read (and underst|the (above|information|instructions))"
    r"|^(what is )?(your )?(age|gender|sex)\W*$|^how old are you|^are you (over|at least) \d\d"
)
# Flags that platforms and people keep beside the tick boxes. The second kind may be classes too.
FLAGS = re.compile(
    r"(is|was)(gold|test|control|check).*|gold(en)?(item|task|question|standard|unit)"
    r"|(is|was|passed|failed)?(honeypot|(attention|quality)check|testquestion).*"
    r"|(is|was)?(skipped|cancell?ed)|.+(?<!in)complete"
)
_MAYBE_FLAGS = re.compile(r"gold(en)?|test|control|practice|training|pilot|consent|qc|approved")
_TOTALS = re.compile(r"(grand )?(total|sum|count|mean|average)s?:?|.{0,12}(agreement|kappa):?")
# A column of a few words under such a name may well be the reply to each row's label.
_REPLIES = re.compile(r"answer|response|reply|value|vote|judge?ment|decision|verdict|applies")
_BREAKS = re.compile(r"""[|;,\n/\[\]{}'"]""")


def labels_in(column: Coded) -> set[str]:
    """The labels in a column, whatever joins them."""
    cells = (cell for cell in column.used().values if not is_blank(cell))
    texts = {str(label) for cell in cells for label in listed(cell)}
    return {spelling(part) for text in texts for part in _BREAKS.split(text)} - {""}


def pattern(title: Any) -> str:
    """What "Photo 1" and "Photo 12" share."""
    return re.sub(r"\d+", "0", str(spelling(title)))


def linked(labels: Mapping[Any, set[str]]) -> list[list[Any]]:
    """The groups of columns that labels in common link, the largest first."""
    sets, first, groups = DisjointSet(labels), dict[str, Any](), dict[Any, list[Any]]()
    for name, own in labels.items():
        for label in own:
            sets.merge(name, first.setdefault(label, name))
    for name in labels:
        groups.setdefault(sets[name], []).append(name)
    return sorted(groups.values(), key=len, reverse=True)


def check_columns(
    cells: dict[Any, Coded], titles: dict[Any, Any], keyword: str, source: str, classes: Any
) -> None:
    """Refuse a wide table whose columns, which the user has not listed, may not all be answers."""
    labels = {name: own for name in cells if (own := labels_in(cells[name]) - GAP_MARKERS)}
    groups, seen = linked(labels) or [[]], Counter(chain.from_iterable(labels.values()))
    kinds = {name: pattern(titles[name]) for name in labels}
    usual, sizes = {kinds[name] for name in groups[0]}, Counter(kinds.values())
    # Two kinds of title in turn, as a question and "How sure are you?" for each item.
    runs = Counter(kind for kind, _ in groupby(kinds.values()))
    in_turn = [kind for kind, n in runs.items() if n > 1 and n == sizes[kind]]
    declared = labels_in(Coded.of(objects(listed(classes))))

    def doubt(name: Any) -> str | None:
        title, own, n_cells = str(titles[name]), labels[name], (~cells[name].blank()).sum()
        lone = [label for label in own if seen[label] == 1 and label not in declared]
        if RESPONDENT.search(spelling(title)) or VERDICTS.fullmatch(header_key(title)):
            return "has the name of other data" if keyword == "items" else "is no annotator's name"
        if in_turn[1:] and kinds[name] in in_turn[1:]:
            return "alternates with columns of another kind"
        if declared and own.isdisjoint(declared):
            return "holds none of the classes"
        if sizes[kinds[name]] > 1 and kinds[name] in usual:
            return None
        if NOTES.search(title) and 2 * len(lone) >= len(own):
            return "holds notes"
        telling = keyword == "items" or n_cells >= 3 or any(" " in label for label in lone)
        apart = name not in groups[0] and telling and not declared
        apart = apart or 2 * len(lone) > n_cells >= 10
        return "shares few labels with the others, or none" if apart and groups[0][1:] else None

    doubts = {name: reason for name in labels if (reason := doubt(name))}
    for odd, reason in doubts.items():
        rest = [name for name in labels if name not in doubts]
        whole = [list(labels)] * (keyword == "items")  # an item may have a label of its own
        raise Refusal(
            f"Column {shown([odd])} of {source} {reason}, so it may not hold answers. List the "
            f"columns that do with {keyword}=.",
            *({keyword: own} for own in (rest, *whole, *groups[:5]) if own[1:]),
        )


def check_boxes(table: InputTable, columns: list[int], declared: list[int], item: Coded) -> None:
    """Refuse notes, and flags such as `is_gold`, among tick boxes that are not `declared`."""
    names = {at: str(spelling(table.names[at])) for at in columns}
    prefixed = [at for at in columns if re.match(r"(is|was)[ _-]", names[at])]
    # REDCap calls the boxes of one question seen___1, seen___2 and so on.
    question = next((name.split("___")[0] + "___" for name in names.values() if "___" in name), "")
    for at in (at for at in columns if at not in declared):
        key, own = header_key(name := names[at]).removesuffix("?"), table.column(at)
        maybe = _MAYBE_FLAGS.fullmatch(key) or (at in prefixed and 2 * len(prefixed) < len(columns))
        odd = FLAGS.fullmatch(key) or not name.startswith(question)
        if maybe and len(item.distinct().values) < len(item):
            odd = odd or not varies_within(item.codes, box_states(own))
        if NOTES.search(name):  # a class only if it is ticked as the others are
            others = (labels_in(table.column(other)) for other in columns if other != at)
            odd = odd or not set() < labels_in(own) <= {"0", "1", "true", "false"}.union(*others)
        if odd:
            raise ValueError(
                f"Column {shown([table.names[at]])} of {table.source} may hold a flag or a note "
                "for the row, not a class. List the columns of the classes with labels=."
            )


def check_overflow(table: InputTable, at: int, options: Options) -> None:
    """Catch a label that a comma without quotes has pushed into the next column, of remarks."""
    if not table.as_typed or at + 1 == len(table.names) or options.sep not in ("auto", ",", ", "):
        return
    texts, named = table.fetch(at + 1), NOTES.search(table.names[at + 1])
    # Remarks have spaces and, unlike the item's own text, are not in every row.
    if not (named or (texts.eq("").any() and texts.str.contains(" ", regex=False).any())):
        return
    cells, notes = table.column(at), table.column(at + 1).used()
    labels = labels_in(cells) | set(map(spelling, listed(options.classes)))
    bare = np.array([note.casefold().partition("|")[0] in labels for note in notes.values], bool)
    remarks = named or (bare.any() and any(" " in part for part in labels_in(notes) - labels))
    for row in np.flatnonzero(bare[notes.codes] & ~cells.blank()) if remarks else ():
        if not labels_in(notes.take(np.r_[row])) <= labels_in(cells.take(np.r_[row])):
            raise Refusal(
                f"Column {table.names[at + 1]!r} holds the bare label {shown([notes.at(row)])} in "
                f"{table.place(row)}. Join labels with '|' or, if it is a note, pass sep='|'.",
                {"sep": "|"},
            )


def check_rows(table: InputTable, cells: Coded, ids: Coded) -> None:
    """Catch a file's real header below a title, and its totals, among its columns end to end."""

    def apart(row: int) -> bool:
        """Whether a row shares no label with the others, whose labels do recur."""
        inside = np.arange(len(cells)) % len(table) == row
        own, rest = labels_in(cells.take(inside)), labels_in(others := cells.take(~inside))
        return bool(own) and own.isdisjoint(rest) and len(rest) < (~others.blank()).sum()

    titles = ids, ids if 0 in table.faults else table.column(0)
    for row, own in product((0, *range(len(table))[-5:]), titles):
        if _TOTALS.fullmatch(str(spelling(own.at(row)))) and apart(row):
            raise ValueError(
                f"{shown([own.at(row)])} in {table.place(row)} looks like a row of totals. "
                "Remove it, or list all the labels in classes= if it holds answers."
            )
    first = cells.at(slice(None, None, len(table)))
    if len(set(first) - {"", None}) == len(first) > 1 and apart(0):
        warn(
            f"The cells {shown(first, 3)} in {table.place(0)} share no label with the other rows. "
            "If they are the header, remove what stands above it; if not, pass classes=."
        )


def check_replies(table: InputTable, rest: list[int], records: Records) -> None:
    """Refuse a column that may say yes or no to each label: unread, it turns each no to a tick."""
    rows = np.flatnonzero(records.item.codes < 2000)  # these items will do
    columns = [own.codes[rows] for own in (records.item, records.cells, records.annotator)]
    n_items, asked, answers = (len(combinations([columns[0], own])[1]) for own in columns)
    # Labels look like questions if an item's annotators all have rows for the same.
    put_to_all = answers < 0.8 * len(rows) or (n_items == asked and 2 * asked <= len(rows))
    for at in rest:
        named = _REPLIES.fullmatch(key := header_key(name := table.names[at]))
        column = table.column(at).used() if named or put_to_all else None
        if column is None or not 1 < len(column.values) <= 12:
            continue
        yes_no = set(np.unique(box_states(column))) - {BLANK} == {YES, NO}
        words = named and all(len(str(value).split()) < 4 for value in column.values)
        varies = yes_no and varies_within(records.item.codes, column.codes)
        if varies or (words and (yes_no or put_to_all or key == "answer")):
            reading = f"pass answer={name!r}" if yes_no else "write its cells as yes and no"
            raise Refusal(
                f"Column {name!r} of {table.source} may say yes or no to each row's label. If "
                f"so, {reading}; if not, pass answer=None.",
                *({"answer": choice} for choice in [name] * yes_no + [None]),
            )
