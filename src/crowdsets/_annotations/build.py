"""The one place where records become answers.

`split_records` needs only its own rows, and `settle_classes` only their summary, so a cluster
takes the same steps partition by partition.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from crowdsets._annotations import blanks
from crowdsets._annotations.assemble import Assembly, as_rows, check_implied, set_matrix
from crowdsets._annotations.ids import Coded, shown
from crowdsets._annotations.labels import LabelSummary, one_spelling, settle_classes, split_cells
from crowdsets._annotations.options import Options, Refusal
from crowdsets._annotations.records import Place, Records
from crowdsets._engine.answers import Answers, Array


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

    def keeping(self, answers: Answers, reason: str) -> NamedAnswers:
        """With fewer answers, and the others counted as left out."""
        lost = Counter({reason: self.answers.n_answers - answers.n_answers})
        return self._replace(answers=answers, left_out=Counter(self.left_out) + lost)


@dataclass(frozen=True, eq=False)
class SplitRecords:
    """Records with their cells split: row `r` ticked `sets[ticks[r]]` out of `sets[offer[r]]`."""

    sets: sparse.csr_array  # its columns count along `labels`
    ticks: Array
    offer: Array | None  # -1 for every class; None if no row says what it was shown
    closed: Array  # as in `Offers`
    confidence: Array | None
    answered: Array  # for each row, whether it is an answer
    labels: LabelSummary
    clues: Counter[str]
    left_out: Counter[str]
    merged: Counter[str]
    place: Place

    def over(self, named: Coded, rows: Array) -> Answers:
        """Some rows with label `k` as class `named.at(k)`, checked against their offers."""
        classes = named.values
        sets = set_matrix(self.sets.indptr, named.codes[self.sets.indices], len(classes))
        ticks = sets[self.ticks[rows]]
        confidence = None if self.confidence is None else self.confidence[rows]
        if self.offer is None:
            return as_rows(ticks, confidence=confidence)
        check_implied(int((self.offer[rows] < 0).sum()), len(classes))
        everything = sparse.csr_array(np.ones((1, len(classes)), dtype=bool))
        boxes = sparse.vstack([sets, everything], format="csr")[self.offer[rows]]
        for at, tick in zip(*(ticks > boxes).nonzero(), strict=True):
            raise Refusal(
                f"{shown([classes[tick]])} is ticked in {self.place(rows[at])}, outside the offer "
                f"[{shown(classes[boxes[[at]].indices])}]. Mend the row, or pass offered=None.",
                {"offered": None},
            )
        return as_rows(ticks, boxes, self.closed[rows], confidence)


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)


def no_answers(left_out: Counter[str]) -> ValueError:
    reasons = f" Left out: {counted(left_out)}." if +left_out else ""
    return ValueError(f"There are no answers. Give at least one row with an answer.{reasons}")


def checked_ids(column: Coded, what: str, options: Options, merged: Counter[str]) -> Coded:
    column, changed = one_spelling(column.distinct(), f"{what} id", options.spellings)
    merged[f"{what} ids spelled another way"] += changed
    if column.blank().any():
        raise ValueError(f"An answer has no {what} id. Fill it in or remove the answer.")
    return column


def split_records(records: Records, options: Options, rule: blanks.BlankRule) -> SplitRecords:
    """Split the cells of ticks and of offers into labels, and find the rows that are no answers."""
    found = records.offered, records.confidence, records.clues.get(blanks.QUESTIONS)
    for keyword, column in zip(("offered", "confidence", "answer"), found, strict=True):
        if column is None and getattr(options, keyword) not in ("auto", None):
            raise ValueError(f"{keyword}= does not apply to this layout. Leave it out.")
    cells, merged, left_out = records.cells.used(), records.merged.copy(), records.left_out.copy()
    columns = [cells]
    wanted = rule.unasked and not (options.offered is None and records.closed is None)
    if wanted and records.offered and not records.offered.blank().all():
        columns.append(records.offered.used())
    sets, labels = split_cells(columns, records, options, merged)
    sure = None if options.confidence is None else records.confidence
    sure = None if sure is None or np.isnan(sure).all() else sure
    answered = ~cells.blank() if rule.skipped else np.ones(len(cells), dtype=bool)
    left_out["blank cells"] += len(cells) - int(answered.sum())
    sizes, clues = np.diff(sets.indptr), records.clues.copy()
    clues[blanks.SETS] += int((sizes > 1).sum()) + len(columns) - 1
    offer, stated = None, answered
    for offered in columns[1:]:
        stated, offer = answered & ~offered.blank(), offered.codes + len(cells.values)
        unasked = stated & (sizes[offer] == 0) & (sizes[cells.codes] == 0)
        left_out["rows that were shown no box"] += int(unasked.sum())
        answered, stated = answered & ~unasked, stated & ~unasked
        offer = np.where(stated, offer, -1) if stated.any() else None
    closed = stated if records.closed is None else stated & records.closed
    said = sets, cells.codes.astype(np.int32), offer, closed, sure
    return SplitRecords(*said, answered, labels, clues, left_out, merged, records.place)


def build(records: Records, options: Options, *, match_items: bool = True) -> NamedAnswers:
    """Check the ids, split the cells, settle the repeats.

    Without `match_items`, the items have their final codes already.
    """
    item, annotator, time, merged = records.item, records.annotator, records.time, Counter[str]()
    item = checked_ids(item, "item", options, merged) if match_items else item
    presumed = blanks.presumed_rule(options, records.clues)
    split = split_records(records, options, presumed)
    rule = blanks.settle_blanks(options, split.clues, len(split.labels.found.values))
    if rule != presumed:
        split = split_records(records, options, rule)
    if not split.answered.any() and (match_items or len(records)):
        raise no_answers(split.left_out)
    merged += split.merged
    classes = settle_classes(split.labels, options, merged)

    def whose(row: int) -> str:
        ids = (shown([own.at(row)]) for own in (records.item, records.annotator))
        return "{} (item {}, annotator {})".format(records.place(row), *ids)

    rows = None if split.answered.all() else np.flatnonzero(split.answered)
    if rows is not None:
        item, annotator, time = item.take(rows), annotator.take(rows), time and time.take(rows)
    annotator = checked_ids(annotator, "annotator", options, merged).sorted()
    said = partial(replace(split, place=whose).over, classes)
    assembly = Assembly(item, annotator, time, classes.values, options.repeats, merged)
    answers = assembly.answers(lambda at: said(at if rows is None else rows[at]))
    named = answers, item.values, annotator.values, classes.values, split.left_out, merged
    return NamedAnswers(*named, options.classes is not None, records.numbered)
