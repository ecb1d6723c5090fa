"""Google Forms and Microsoft Forms: a row per respondent and a column per item."""

from __future__ import annotations

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any

from scipy.cluster.hierarchy import DisjointSet

from crowdsets._annotations.dialects import Dialect, FormColumns
from crowdsets._annotations.ids import Coded, objects, shown, spelling
from crowdsets._annotations.strays import is_notes, labels_in
from crowdsets._annotations.table import InputTable

FORM_TIMES = ("Completion time", "Timestamp")
FORM_PEOPLE = ("Email Address", "Username", "Email", "Name")
_EXTRAS = ("ID", "Start time", "Last modified time", "Language")
_QUIZ_TOTALS = ("Score", "Total score", "Total points", "Quiz feedback", "Grade posted time")
# What a quiz adds for each question: Google's way, and Microsoft's.
_QUIZ_COLUMN = re.compile(r".*\[(score|feedback)\]|(points|feedback) - .*", re.DOTALL)
_ABOUT_RESPONDENT = re.compile(
    r"\b(do you|i) (\w+ )?(consent|agree to (take part|participate))|^(informed )?consent\W*$"
    r"|^(what is )?(your )?(age|gender|sex)\W*$|^how old are you|^are you (over|at least) \d\d"
)


class Form(Dialect):
    def recognises(self, table: InputTable) -> bool:
        return bool(table.matches(*FORM_TIMES)) and not table.lookup("item")

    def form_columns(self, table: InputTable) -> FormColumns:
        own = [
            at
            for n in (*FORM_TIMES, *FORM_PEOPLE, *_EXTRAS, *_QUIZ_TOTALS)
            for at in table.matches(n)
        ]
        if table.matches(*_QUIZ_TOTALS):
            own += [
                at for at, n in enumerate(table.names) if _QUIZ_COLUMN.fullmatch(spelling(str(n)))
            ]
        time = table.names[table.matches(*FORM_TIMES)[0]]
        return FormColumns(_respondent(table), time, own, (";", "|", ","))

    def item_columns(self, table: InputTable, columns: list[int], classes: Any) -> list[int]:
        return items_among(table, {at: str(table.names[at]) for at in columns}, classes)


def _respondent(table: InputTable) -> Any:
    """The column that names the respondents, or None if they are anonymous."""
    for name in FORM_PEOPLE:
        for at in table.matches(name):
            if not (table.column(at).blank() | table.holds(at, {"anonymous"})).all():
                return table.names[at]
    return None


def items_among(table: InputTable, titles: Mapping[int, str], classes: Any) -> list[int]:
    """The questions that are items. Those about consent, age and the like are counted as left out.

    Items share their labels. A question that shares none is still an item if it stands among
    them, or has a title like theirs: everyone may have given it a label that no other item has.
    """
    labels = {at: labels_in(table.column(at)) for at in titles}
    strays = _named_strays(titles, labels)
    rest = {at: own for at, own in labels.items() if own and at not in strays}
    if not (groups := _sharing(rest, classes)):
        return list(titles)
    body = max(groups, key=lambda own: (len(own), _alike(titles[own[0]], titles[own[-1]])))
    ends = titles[body[0]], titles[body[-1]]
    outside = [at for at in rest if not body[0] <= at <= body[-1]]
    odd = [at for at in outside if not any(_alike(titles[at], title) for title in ends)]
    if odd and classes is None and len(body) > 1 and (len(odd) > len(body) or not _alike(*ends)):
        raise ValueError(
            f"The question {shown([titles[odd[0]]])} in {table.source} shares no label with "
            f"{shown(ends[:1])}, so one of them may not be an item. List the questions that are "
            "with items=, or their options with classes=."
        )
    if len(body) > 1 or classes is not None:  # else each question has options of its own
        strays.update(odd)
    if strays:
        names = shown((titles[at][:30] for at in sorted(strays)), 3)
        table.left_out[f"questions that are no items ({names})"] += len(strays)
    return [at for at in titles if at not in strays]


def _named_strays(titles: Mapping[int, str], labels: Mapping[int, set[Any]]) -> set[int]:
    """The questions whose titles ask about the respondent, or for comments that are text."""
    strays = {at for at, title in titles.items() if _ABOUT_RESPONDENT.search(spelling(title))}
    notes = [at for at, title in titles.items() if is_notes(title)]
    others = {label for at in labels if at not in notes for label in labels[at]}
    if 3 * len(notes) <= 2 * (
        len(titles) - len(strays)
    ):  # else the comments are what is being labelled
        strays.update(at for at in notes if 2 * len(labels[at] & others) <= len(labels[at]))
    return strays


def _sharing(labels: Mapping[int, set[Any]], classes: Any) -> list[list[int]]:
    """The groups of columns that labels in common link, or the one that holds declared classes."""
    if classes is not None:
        declared = labels_in(Coded.of(objects(classes)))
        found = [at for at, own in labels.items() if not own.isdisjoint(declared)]
        return [found] if found else []
    groups, first = DisjointSet(labels), dict[Any, int]()
    for at, own in labels.items():
        for label in own:
            groups.merge(at, first.setdefault(label, at))
    return list(map(sorted, groups.subsets()))


def _alike(*titles: str) -> bool:
    """Whether two titles follow one pattern, as "Photo 1" and "Photo 12" do."""
    one, other = (re.sub(r"\d+", "0", spelling(title))[:200] for title in titles)
    return SequenceMatcher(None, one, other).ratio() >= 0.6
