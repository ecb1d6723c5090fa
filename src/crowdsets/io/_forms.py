"""Google Forms and Microsoft Forms: a row per respondent and a column per item."""

from __future__ import annotations

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any

from scipy.cluster.hierarchy import DisjointSet

from crowdsets._annotations.dialects import Dialect, FormColumns
from crowdsets._annotations.ids import Coded, objects, shown, spelling
from crowdsets._annotations.strays import labels_in, notes_among
from crowdsets._annotations.table import InputTable

FORM_TIMES = ("Completion time", "Timestamp")
FORM_PEOPLE = ("Email Address", "Username", "Email", "Name")
_EXTRAS = ("ID", "Start time", "Last modified time", "Language")
_QUIZ_TOTALS = ("Score", "Total score", "Total points", "Quiz feedback", "Grade posted time")
# What a quiz adds for each question: Google's way, and Microsoft's.
_QUIZ_COLUMN = re.compile(r"(?is).*\[(score|feedback)\]\s*|\s*(points|feedback) - .*")
_ABOUT_RESPONDENT = re.compile(
    r"\b(do you|i) (\w+ )?(consent|agree to (take part|participate|the(se)? terms))"
    r"|^(informed )?consent\W*$|^i have read (and underst|the (above|information|instructions))"
    r"|^(what is )?(your )?(age|gender|sex)\W*$|^how old are you|^are you (over|at least) \d\d"
)


class Form(Dialect):
    def recognises(self, table: InputTable) -> bool:
        return bool(table.matches(*FORM_TIMES)) and not table.lookup("item")

    def form_columns(self, table: InputTable) -> FormColumns:
        names = (*FORM_TIMES, *FORM_PEOPLE, *_EXTRAS, *_QUIZ_TOTALS)
        own = [at for name in names for at in table.matches(name)]
        if table.matches(*_QUIZ_TOTALS):
            own += [at for at, name in enumerate(table.names) if _QUIZ_COLUMN.fullmatch(str(name))]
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

    Items share their labels. A question that shares none is still an item if its title is like
    theirs or, where titles follow no pattern, if it stands among them: everyone may have given it
    a label that no other item has.
    """
    strays = {at for at, title in titles.items() if _ABOUT_RESPONDENT.search(spelling(title))}
    strays.update(notes_among(table, {at: titles[at] for at in titles if at not in strays}))
    labels = {at: own for at in titles if at not in strays and (own := labels_in(table.column(at)))}
    if not (groups := _sharing(labels, classes)):
        return list(titles)
    body = max(groups, key=lambda own: (len(own), _alike(titles[own[0]], titles[own[-1]])))
    ends = titles[body[0]], titles[body[-1]]
    inside, patterned = range(body[0], body[-1] + 1), _alike(*ends)
    others = labels.keys() - (body if patterned else inside)
    odd = sorted(at for at in others if not any(_alike(titles[at], title) for title in ends))
    sure = patterned and len(odd) <= len(body) and not any(at in inside for at in odd)
    if odd and classes is None and len(body) > 1 and not sure:
        raise ValueError(
            f"The question {shown([titles[odd[0]]])} in {table.source} shares no label with "
            f"{shown(ends[:1])}, so one of them may not be an item. List the questions that are "
            "with items=, or their options with classes=."
        )
    if len(body) > 1 or classes is not None:  # else each question has options of its own
        strays.update(odd)
    names = shown((titles[at][:30] for at in sorted(strays)), 3)
    table.left_out[f"questions that are no items ({names})"] += len(strays)
    return [at for at in titles if at not in strays]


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
