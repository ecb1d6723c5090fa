"""Guessing where a table holds its answers. This is the only place that does.

Each guess is a set of keywords with a score: higher is likelier, and 1 is a clear sign.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations as pairs
from math import log
from typing import Any

import numpy as np

from crowdsets._annotations import Annotations, dialects, strays
from crowdsets._annotations.marks import GAP_MARKERS, box_word, is_box
from crowdsets._annotations.strays import labels_in, linked, pattern
from crowdsets._annotations.table import InputTable, combinations, header_key, varies_within
from crowdsets._engine.answers import owners

Proposal = tuple[float, dict[str, Any]]

# How far each thing that columns share speaks for their being of one kind.
_SIGNS = {"numbered": 0.9, "letters": 0.9, "words": 0.5, "case": 0.6}
_ROLES = ("item", "annotator")
# What the words in a column's name suggest.
_PERSON = (
    r"annotat[oe]r|worker|rater|coder|judge\b|label+er|reviewer|observer|reader|grader|assessor"
    r"|evaluator|tagger|turker|expert|user|participant|respondent|person|human|e ?mail|\bwho\b"
    r"|\b(ann|anno|annot|name)\b|^r(?= \d)"
)
_WHOSE = re.compile(rf"((?:{_PERSON}) (?:\d+|\w)\b)")
_ITEM = (
    r"item|task|unit|image|photo|doc|sent|file|url|case|question|stimul|sample|tweet|text|subject"
    r"|patient|instance|record|id\b|\b(index|key|no|nr)\b"
)
_LABEL = (
    r"label|answer|rating|class|categor|\bcode|score|response|annotation|judge?ment|choice|vote"
    r"|\btag|grade|decision|output"
)
_OTHER = (
    r"time|\bdate|duration|second|confiden|certain|\b(age|gender|sex|country|status|sum|total|mean"
    r"|avg|average|median|mode|count|agree\w*|match|correct|gold\w*|truth|true|gt|ref|reference"
    r"|majority|consensus|final|adjudicat\w+|resolved|expected|(remark|note|comment|feedback)s?)\b"
)


class _Column:
    """What the guesses go by."""

    def __init__(self, table: InputTable, at: int) -> None:
        self.at, self.name, cells = at, table.names[at], table.column(at).used()
        spaced = re.sub(r"([a-z])([A-Z])", r"\1 \2", str(self.name)).lower()
        self.words = re.findall(r"[^\W\d_]+|\d+", spaced)
        self.codes, self.n_values = cells.codes, len(cells.values)
        filled = np.flatnonzero(~cells.blank())
        self.complete = len(filled) > 0.95 * len(cells)  # so that a missing id is named
        self.unique = len(filled) == self.n_values == len(cells)
        some = cells.take(filled[:: 1 + len(filled) // 400])
        self.labels = labels_in(some) - GAP_MARKERS
        length = np.mean([len(str(cell)) for cell in some.at(...)] or [0])
        ids = self.hints(r"\bid$") or (self.unique and (len(cells) > 6 or at == 0 or length > 9))
        self.holds_labels = 0 < len(self.labels) <= max(0.6 * len(some), 12) and not ids
        self.is_box = self.n_values < 9 and bool(self.labels and (is_box(cells) or box_word(cells)))
        self.names_people = self.hints(rf"({_PERSON})s? ?(id|name|code|no|nr|number|address)?$")
        key = header_key(self.name)
        self.is_flag = bool(strays.FLAGS.fullmatch(key) or strays.VERDICTS.fullmatch(key))
        self.is_other = self.is_flag or self.hints(_OTHER) or bool(strays.RESPONDENT.search(spaced))

    def hints(self, words: str) -> bool:
        """Whether the name has one of the words. A long title is a question, and has none."""
        return len(self.words) < 6 and bool(re.search(words, " ".join(self.words)))


def other_format(table: InputTable) -> dict[str, Any]:
    """The keyword for a delimiter or a header that the reader has missed, if there is one."""
    if not table.as_typed or len(table) < 3:
        return {}
    if len(table.names) == 1:
        return {"delimiter": " "} if " " in table.names[0] else {}
    # A header's cells do not recur in their columns, and labels do.
    columns = [table.fetch(at)[:2000].tolist() for at in range(len(table.names))]
    few = [cells for cells in columns if cells[0] and 2 * len(set(cells)) <= len(cells) + 2]
    titles = {own[0] for own in few if own[0] not in own[1:] and re.search(r"[^\W\d]", own[0])}
    if len(titles) == len(few) > 1:
        return {"header": table.first_row}
    recurring = sum(name in cells for name, cells in zip(table.names, columns, strict=True) if name)
    return {"header": None} if 2 * recurring >= len(columns) else {}


def merit(answers: Annotations, sampled: bool) -> float:
    """How much a reading looks like a crowd: several answers an item, that agree beyond chance."""
    own, merged = answers._answers, answers.merged.items()
    repeats = sum(n for kind, n in merged if "repeats" in kind and "united" not in kind)
    score = -4 * repeats / (own.n_answers + repeats) - (own.n_items < 2)
    score -= 2 * (own.n_annotators < 2) + 2 * (own.n_classes < 2)
    others = own.per_item()[own.items()] - 1.0  # the answers that each is compared with
    if not others.any():
        return score - 2 * (not sampled)
    rows = owners(own.tick_ptr)
    alike = np.bincount(combinations([own.items()[rows], own.tick])[0])
    shares = np.bincount(own.tick, others[rows]) / others.sum()
    observed, chance = alike @ (alike - 1.0) / others.sum(), shares @ shares
    kappa = (observed - chance) / max(shares.sum() - chance, 1e-9)
    copies = kappa > 0.999 and own.n_answers > 60  # the same data in several places
    evidence = own.n_answers / (own.n_answers + 30)
    return score + 2 * evidence * np.clip(kappa, 0, 0.5) ** 0.5 - 2 * copies


def proposals(table: InputTable, several_files: bool, sampled: bool) -> list[Proposal]:
    """The likely readings of a table."""
    uses = Counter(table.names)
    usable = [at for at, n in enumerate(table.names) if uses[n] == 1 and at not in table.faults]
    table.drop_non_answers(usable)
    columns = [_Column(table, at) for at in usable] if len(table) else []
    item, person = ([c for c in columns if c.at in table.lookup(key)] for key in _ROLES)
    wide = [] if item and person else _best(_wide(table, columns), 24)
    return _best(_long(columns, item, person, several_files, sampled), 16) + wide


def _best(found: Iterable[Any], n: int) -> list[Any]:
    return sorted(found, key=lambda one: -one[0])[:n]


def _names(columns: Any) -> Any:
    """The value of a keyword: None, one name or several."""
    names = [column.name for column in columns]
    return names if names[1:] else next(iter(names), None)


def _n_distinct(*columns: _Column) -> int:
    return len(combinations(column.codes for column in columns)[1])


def _groups(family: list[_Column], odd: set[_Column]) -> Iterator[tuple[float, list[_Column]]]:
    """The parts of a family of columns that may belong together, by names, places and labels.

    The `odd` columns have the names of other data.
    """
    parts: defaultdict[Any, list[_Column]] = defaultdict(list)
    scales: list[set[str]] = []
    for place, column in enumerate(column for column in family if column not in odd):
        name, words, labels = str(column.name), column.words, column.labels
        alike = (scale for scale in scales[:30] if 2 * len(scale & labels) >= len(scale | labels))
        if (scale := next(alike, labels)) is labels:
            scales.append(scale)
        keys: list[Any] = [("all",), ("run", column.at - place), ("scale", id(scale))]
        keys += [("numbered", pattern(name)), ("case", name[:1].isupper() or len(family) > 15)]
        keys += [("letters",)] * (len(name) == 1 or (len(name) < 4 and name.isupper()))
        for cut in range(1, min(len(words), 6)):
            keys += [("words", 0, *words[:cut]), ("words", -1, *words[-cut:])]
        for key in keys:
            parts[key].append(column)
    for column in family:
        parts["all", "odd"].append(column)
        parts["numbered", "odd", pattern(column.name)].append(column)
    for key, group in parts.items():
        score = _SIGNS.get(key[0], 0.35) + 0.8 * len(group) / len(family)
        if group[1:]:
            yield score - 1.5 * (not odd.isdisjoint(group)), group


def _row_ids(columns: list[_Column], hint: str) -> list[_Column]:
    """The column, or the two, that tell the rows apart."""
    if unique := [column for column in columns if column.unique]:
        return [max(unique, key=lambda c: c.hints(hint) + c.hints(r"id\b") - 2 * c.is_other)]
    keys = pairs([column for column in columns if column.complete and not column.is_other][:5], 2)
    return next((list(two) for two in keys if _n_distinct(*two) == len(two[0].codes)), [])


def _is_grid(own: tuple[_Column, ...]) -> bool:
    """Whether the names cross several annotators with several questions, as "ann size" does."""
    names = [tuple(column.words) for column in own]
    if all(re.fullmatch(rf"({_PERSON}) \d+", " ".join(name)) for name in names):
        return False
    halves = ((len({n[:cut] for n in names}), len({n[cut:] for n in names})) for cut in (1, 2, -1))
    return any(min(starts, ends) > 1 and starts * ends < 1.3 * len(own) for starts, ends in halves)


def _wide(table: InputTable, columns: list[_Column]) -> Iterator[Proposal]:
    """A column for each annotator, or for each item."""
    form = dialects.form_columns(table)
    kinds = {pattern(c.name) for c in columns if c.holds_labels and c.at not in form} - {""}
    families = linked({c: c.labels | {k} for c in columns if (k := pattern(c.name)) in kinds})
    # Among annotators, a column that is just called "label" holds the verdict.
    odd = {c for c in columns if c.is_other or c.hints(r"^(label|class|category|target|answer)s?$")}
    groups = (pair for family in families for pair in _groups(family, odd))
    scores = {tuple(own): score for score, own in _best(groups, 400)[::-1]}
    for own, score in list(scores.items())[-60:]:
        names, rest = [c.name for c in own], [c for c in columns if c not in own]
        score += 0.3 * min(log(len(own)), 3)
        sizes = [len(column.labels) for column in own]
        score -= len(own) < 5 and max(sizes) > 4 * min(sizes)
        score -= 4 * (len(linked({column: column.labels for column in own})) - 1) / len(own)
        # A column of annotators shows a row per answer, and "rater 1 size" is one person's.
        score -= 1.5 * any(c.names_people and not c.unique for c in rest)
        whose = {tuple(_WHOSE.findall(" ".join(column.words))) for column in own}
        people = np.mean([c.hints(_PERSON) for c in own]) - 2 * (len(whose) == 1 and any(whose))
        item, person = _row_ids(rest, _ITEM), _row_ids(rest, _PERSON)
        by_item = score + people + 0.5 * (len(table) >= len(own))
        by_item -= 1.2 * _is_grid(own) + 2 * bool(form)
        yield by_item, {"item": _names(item), "annotators": names}
        yield by_item - 0.5, {"item": None, "annotators": names}
        score += np.mean([c.hints(_ITEM) or len(c.words) > 5 for c in own]) - abs(people) - 0.7
        score += bool(form) + sum(c.hints(_PERSON) or -c.hints(_ITEM) for c in person[:1])
        who = dialects.respondent(table) if form else _names(person)
        yield score, {"annotator": who, "items": names}


def _item_keys(
    ids: list[_Column], named: list[_Column], person: list[_Column], sampled: bool
) -> Iterator[tuple[float, list[_Column]]]:
    """The columns that may name the item: items recur, but seldom for one annotator."""
    ids = [column for column in ids if column not in person + named]
    keys = [named] * bool(named) + [[*named, column] for column in ids[:30]]
    keys += [[*named, *own] for own in (*pairs(ids[:8], 2), *pairs(ids[:5], 3))]
    shared = any(column.n_values > 1 for column in person)  # and not one annotator's file
    enough: list[set[_Column]] = []
    for key in (key for key in keys if not any(own.issubset(key) for own in enough)):
        n_rows, n_items = len(key[0].codes), _n_distinct(*key)
        once, hint = _n_distinct(*key, *person) / n_rows, np.mean([c.hints(_ITEM) for c in key])
        enough += [set(key)] * (once > 0.99)
        recurs = n_rows > 1.1 * n_items or not shared or (sampled and hint)
        if recurs and (once > 0.9 or (hint and not key[1:])):
            score = 3 * (once - 1) + hint + 0.3 * min(log(n_rows / n_items), 1) - 0.6 * len(key[1:])
            score += 0.3 * all(n_items >= column.n_values for column in person)
            yield score - any(c.is_other or c.is_box or c.hints(_LABEL) for c in key), key


def _long(
    columns: list[_Column], item: list[_Column], named: list[_Column], by_file: bool, sampled: bool
) -> Iterator[Proposal]:
    """A row for each answer or label. `item` and `named` are the columns with the usual names."""
    ids = sorted((c for c in columns if c.complete and c.n_values > 1), key=lambda c: c.is_other)
    people = [c for c in columns if c.complete and c.names_people and not c.unique]
    people = named or people + [c for c in ids if not c.unique and c not in people + item]
    keys, series = [], Counter(pattern(c.name) for c in columns if not str(c.name).isdigit())
    for person in [[column] for column in people[:6]] + [[]] * by_file:
        hint = sum(2 * c.names_people - 0.4 - c.is_other - c.hints(_LABEL) for c in person)
        hint -= sum(1.5 * (series[pattern(c.name)] > 1) + 0.5 * c.is_box for c in person)
        found = _item_keys(ids, item[:1] if named else [], person, sampled)
        keys += [(score + (hint if person else 1.4), key, person) for score, key in found]
    for score, key, person in _best(keys, 4):
        who = {"annotator": _names(person)} if person else {"annotator_from_file": True}
        rest = [c for c in columns if c not in key + person and c.name != ""]
        for bonus, keywords in _answer_columns(rest, key, person):
            yield 0.8 + score + bonus, {"item": _names(key), **who, **keywords}


def _answer_columns(
    columns: list[_Column], key: list[_Column], person: list[_Column]
) -> Iterator[Proposal]:
    """Answers differ between an item's rows, and between an annotator's. Other data do not."""
    n_rows = len(key[0].codes)
    groups = [combinations(c.codes for c in own)[0] for own in (key, person) if own]
    groups = [codes for codes in groups if n_rows - codes.max() > 10]
    free = [c for c in columns if all(varies_within(codes, c.codes) for codes in groups)]
    boxes = [c for c in columns if c.is_box and (c in free or c.labels <= {"0", "false", "no"})]
    inner = range(boxes[0].at, boxes[-1].at + 1) if boxes else ()
    flags = {c for c in boxes if c.is_flag or _WHOSE.search(" ".join(c.words))}
    for score, group in _groups([c for c in columns if c.is_box and c.at in inner], flags):
        yield score - 0.6, {"labels": [column.name for column in group]}
    once = _n_distinct(*key, *person) > 0.8 * n_rows
    for column in (c for c in columns if c.holds_labels or (c.labels and c.hints(_LABEL))):
        score = 0.7 * column.hints(_LABEL) - 1.5 * column.is_other - (column.n_values < 2)
        score -= 0.5 * column.hints(_PERSON) + 0.5 * (column.is_box and len(boxes) > 2)
        yield score - 2 * (column not in free), {"labels": column.name}
        if not once and _n_distinct(*key, *person, column) > 0.9 * n_rows:  # a row for each label
            yield score + 1, {"labels": column.name, "repeats": "union"}
            for reply in (c for c in boxes if c is not column and c.n_values > 1):
                yield score + 2 - reply.is_other, {"labels": column.name, "answer": reply.name}
