"""The one place where records, or batches of answers, become answers.

`split_records` needs only its own rows, and `settle_classes` only their summary, so a cluster
takes the same steps partition by partition.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from crowdsets._annotations import assemble, labels, marks
from crowdsets._annotations.ids import Coded, objects, positions, shown
from crowdsets._annotations.options import Options, Refusal, declared_classes
from crowdsets._engine.answers import Answers, Array, pointers


@dataclass
class Records:
    """Parallel columns with one entry for each answer given, repeats included."""

    item: Coded
    annotator: Coded
    cells: Coded  # the labels that were ticked
    time: Coded | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    named_classes: list[Any] = field(default_factory=list)  # by the source, ticked or not
    separators: tuple[str, ...] = ("|",)  # those the source may use, the likeliest first
    offered: Coded | None = None  # cells of the labels that were shown; a blank stands for all
    closed: Array | None = None  # False where `offered` only says what was asked; None is all True
    confidence: Array | None = None  # floats, NaN where missing
    clues: Counter[str] = field(default_factory=Counter)  # to what blanks mean; see `marks`
    merged: Counter[str] = field(default_factory=Counter)
    place: Callable[[int], str] = lambda row: "a row"  # where a row is, for a message
    numbered: bool = False  # whether the item ids are only the positions of the source's rows

    def __len__(self) -> int:
        return len(self.item)

    @classmethod
    def join(cls, parts: Sequence[Records]) -> Records:
        starts = pointers(sizes := np.array([len(part) for part in parts]))

        def place(row: int) -> str:
            at = int(np.searchsorted(starts, row, side="right")) - 1
            return parts[at].place(row - starts[at])

        def column(name: str, absent: Any = None) -> Any:
            columns = [getattr(part, name) for part in parts]
            if all(own is None for own in columns):
                return None
            fill: Any = Coded.constant if absent is None else np.repeat
            full = [fill(absent, sizes[at]) if c is None else c for at, c in enumerate(columns)]
            return Coded.join(full) if absent is None else np.concatenate(full)

        fields = {name: column(name) for name in ("item", "annotator", "cells", "offered")}
        fields |= {"closed": column("closed", True), "confidence": column("confidence", np.nan)}
        for name in ("left_out", "clues", "merged"):
            fields[name] = sum((getattr(part, name) for part in parts), Counter[str]())
        fields["time"] = column("time") if all(part.time is not None for part in parts) else None
        fields["named_classes"] = [label for part in parts for label in part.named_classes]
        return replace(parts[0], **fields, place=place, numbered=all(p.numbered for p in parts))


class NamedAnswers(NamedTuple):
    """The arguments of `Annotations`."""

    answers: Answers
    item_ids: Array
    annotator_ids: Array
    classes: Array
    left_out: Mapping[str, int] | None = None
    merged: Mapping[str, int] | None = None
    declared: bool = False  # whether the user gave the order of the classes
    numbered: bool = False  # whether the item ids are only the positions of the source's rows

    def take(self, rows: Array) -> NamedAnswers:
        item_ids = self.item_ids[rows]  # which checks the bounds
        answers = self.answers.take(rows % max(self.answers.n_items, 1))
        return self._replace(answers=answers, item_ids=item_ids, left_out=None, merged=None)

    def keeping(self, answers: Answers, reason: str) -> NamedAnswers:
        """With fewer answers, and the others counted as left out."""
        lost = Counter({reason: self.answers.n_answers - answers.n_answers})
        return self._replace(answers=answers, left_out=Counter(self.left_out) + lost)


@dataclass(frozen=True, eq=False)
class SplitRecords:
    """Records with their cells split: row `r` ticked `sets[ticks[r]]` out of `sets[offer[r]]`."""

    sets: sparse.csr_array  # its columns count along `summary.found`
    ticks: Array
    offer: Array | None  # -1 for every class; None if no row says what it was shown
    closed: Array  # as in `Offers`
    confidence: Array | None
    answered: Array  # for each row, whether it is an answer
    summary: labels.LabelSummary
    clues: Counter[str]
    left_out: Counter[str]
    merged: Counter[str]
    place: Callable[[int], str]

    def over(self, named: Coded, rows: Array) -> Answers:
        """Some rows with label `k` as class `named.at(k)`, checked against their offers."""
        classes = named.values
        sets = assemble.set_matrix(self.sets.indptr, named.codes[self.sets.indices], len(classes))
        ticks = sets[self.ticks[rows]]
        confidence = None if self.confidence is None else self.confidence[rows]
        if self.offer is None:
            return assemble.as_rows(ticks, confidence=confidence)
        assemble.check_implied(int((self.offer[rows] < 0).sum()), len(classes))
        everything = sparse.csr_array(np.ones((1, len(classes)), dtype=bool))
        boxes = sparse.vstack([sets, everything], format="csr")[self.offer[rows]]
        for at, tick in zip(*(ticks > boxes).nonzero(), strict=True):
            raise Refusal(
                f"{shown([classes[tick]])} is ticked in {self.place(rows[at])}, outside the offer "
                f"[{shown(classes[boxes[[at]].indices])}]. Mend the row, or pass offered=None.",
                {"offered": None},
            )
        return assemble.as_rows(ticks, boxes, self.closed[rows], confidence)


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)


def no_answers(left_out: Counter[str]) -> ValueError:
    reasons = f" Left out: {counted(left_out)}." if +left_out else ""
    return ValueError(f"There are no answers. Give at least one row with an answer.{reasons}")


def checked_ids(column: Coded, what: str, options: Options, merged: Counter[str]) -> Coded:
    column, changed = labels.one_spelling(column.distinct(), f"{what} id", options.spellings)
    merged[f"{what} ids spelled another way"] += changed
    if column.blank().any():
        raise ValueError(f"An answer has no {what} id. Fill it in or remove the answer.")
    return column


def split_records(records: Records, options: Options, rule: marks.BlankRule) -> SplitRecords:
    """Split the cells of ticks and of offers into labels, and find the rows that are no answers."""
    found = records.offered, records.confidence, records.clues.get(marks.QUESTIONS)
    for keyword, column in zip(("offered", "confidence", "answer"), found, strict=True):
        if column is None and getattr(options, keyword) not in ("auto", None):
            raise ValueError(f"{keyword}= does not apply to this layout. Leave it out.")
    cells, merged, left_out = records.cells.used(), records.merged.copy(), records.left_out.copy()
    columns = [cells]
    wanted = rule.unasked and not (options.offered is None and records.closed is None)
    if wanted and records.offered and not records.offered.blank().all():
        columns.append(records.offered.used())
    seps, named = records.separators, records.named_classes
    sets, summary = labels.split_cells(columns, seps, named, options, merged)
    sure = None if options.confidence is None else records.confidence
    sure = None if sure is None or np.isnan(sure).all() else sure
    answered = ~cells.blank() if rule.skipped else np.ones(len(cells), dtype=bool)
    left_out["blank cells"] += len(cells) - int(answered.sum())
    sizes, clues = np.diff(sets.indptr), records.clues.copy()
    clues[marks.SETS] += int((sizes > 1).sum()) + len(columns) - 1
    offer, stated = None, answered
    for offered in columns[1:]:
        stated, offer = answered & ~offered.blank(), offered.codes + len(cells.values)
        unasked = stated & (sizes[offer] == 0) & (sizes[cells.codes] == 0)
        left_out["rows that were shown no box"] += int(unasked.sum())
        answered, stated = answered & ~unasked, stated & ~unasked
        offer = np.where(stated, offer, -1) if stated.any() else None
    closed = stated if records.closed is None else stated & records.closed
    said = sets, cells.codes.astype(np.int32), offer, closed, sure
    return SplitRecords(*said, answered, summary, clues, left_out, merged, records.place)


def build(records: Records, options: Options, *, match_items: bool = True) -> NamedAnswers:
    """Check the ids, split the cells, settle the repeats.

    Without `match_items`, the items have their final codes already.
    """
    item, annotator, time, merged = records.item, records.annotator, records.time, Counter[str]()
    item = checked_ids(item, "item", options, merged) if match_items else item
    presumed = marks.presumed_rule(options, records.clues)
    split = split_records(records, options, presumed)
    rule = marks.settle_blanks(options, split.clues, len(split.summary.found.values))
    if rule != presumed:
        split = split_records(records, options, rule)
    if not split.answered.any() and (match_items or len(records)):
        raise no_answers(split.left_out)
    merged += split.merged
    classes = labels.settle_classes(split.summary, options, merged)
    rows = None if split.answered.all() else np.flatnonzero(split.answered)
    if rows is not None:
        item, annotator, time = item.take(rows), annotator.take(rows), time and time.take(rows)
    annotator = checked_ids(annotator, "annotator", options, merged).sorted()
    assembly = assemble.Assembly(item, annotator, time, classes.values, options.repeats, merged)
    answers = assembly.answers(lambda at: split.over(classes, at if rows is None else rows[at]))
    named = answers, item.values, annotator.values, classes.values, split.left_out, merged
    return NamedAnswers(*named, options.classes is not None, records.numbered)


def recoded(parts: NamedAnswers, codes: Array, classes: Array) -> NamedAnswers:
    """Class `c` becomes `codes[c]`; -1 removes its boxes, and an answer that had no others."""
    old, offers = parts.answers, parts.answers.offers
    ticks = assemble.set_matrix(old.tick_ptr, codes[old.tick], len(classes))
    boxes = offers and assemble.set_matrix(offers.ptr, codes[offers.box], len(classes))
    rows = assemble.as_rows(ticks, boxes, offers and offers.closed, old.confidence)
    ids: Any = {name: getattr(old, name) for name in ("item_ptr", "annotator", "n_annotators")}
    answers = replace(rows, **ids)
    if answers.offers:
        answers = answers.keep(np.diff(answers.offers.ptr) > 0)
    reason = "answers that were shown only removed classes"
    return parts._replace(classes=classes).keeping(answers, reason)


def with_classes(parts: NamedAnswers, classes: Any) -> NamedAnswers:
    parts = parts._replace(declared=True)
    if classes is parts.classes:
        return parts
    classes = declared_classes(classes)
    if np.array_equal(positions(parts.classes, classes), np.arange(len(classes))):
        return parts._replace(classes=classes)
    ticked = np.bincount(parts.answers.tick, minlength=len(parts.classes)) > 0
    return recoded(parts, labels.match_classes(objects(parts.classes), classes, ticked), classes)


def concat(
    batches: Sequence[NamedAnswers], options: Options, *, match_items: bool = True
) -> NamedAnswers:
    """Join batches. Without `match_items` every row stays a row, even if its id recurs."""
    if not batches:
        raise ValueError("There are no answers: give at least one batch.")
    if options.classes is not None:
        batches = [with_classes(batch, options.classes) for batch in batches]

    def united(field: str, what: str) -> tuple[list[Array], Array]:
        """Where each batch's own values stand among those of all, and those."""
        lists = [objects(getattr(batch, field)) for batch in batches]
        column = Coded(np.arange(sum(map(len, lists))), np.concatenate(lists))
        if match_items or what != "item id":
            column = labels.one_spelling(column.distinct(), what, options.spellings)[0]
        if what != "item id" and len(column.values) > len(lists[0]):
            column = column.sorted()
        return np.split(column.codes, np.cumsum([len(ids) for ids in lists])), column.values

    codes, classes = united("classes", "label")
    people, annotator_ids = united("annotator_ids", "annotator id")
    items, item_ids = united("item_ids", "item id")
    rows = assemble.join_rows([recoded(b, codes[at], classes)[0] for at, b in enumerate(batches)])
    who = [people[at][batch.answers.annotator] for at, batch in enumerate(batches)]
    annotator = Coded(np.concatenate(who), annotator_ids)
    item = Coded(np.concatenate(items)[rows.items()], item_ids)
    merged = sum((Counter(batch.merged) for batch in batches), Counter[str]())
    left_out = sum((Counter(batch.left_out) for batch in batches), Counter[str]())
    assembly = assemble.Assembly(item, annotator, None, classes, options.repeats, merged)
    named = assembly.answers(partial(assemble.take_rows, rows)), item_ids, annotator_ids, classes
    declared = batches[0].declared and len(classes) == len(batches[0].classes)
    return NamedAnswers(*named, left_out, merged, declared, all(b.numbered for b in batches))
