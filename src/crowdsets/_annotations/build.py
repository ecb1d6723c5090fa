"""The one place where records become answers.

`split_records` needs only its own rows, and `settle_classes` only their summary, so a cluster
takes the same steps partition by partition.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crowdsets._annotations import blanks
from crowdsets._annotations.assemble import RowIds, assemble
from crowdsets._annotations.ids import Coded, shown
from crowdsets._annotations.labels import LabelSummary, one_spelling, settle_classes, split_cells
from crowdsets._annotations.options import Options, Refusal
from crowdsets._annotations.records import Place, Records
from crowdsets._annotations.responses import EVERYTHING, Responses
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


@dataclass(frozen=True, eq=False)
class SplitRecords:
    """Records with their cells split. The columns of `responses.sets` count along `labels`."""

    responses: Responses
    answered: Array  # for each row, whether it is an answer
    labels: LabelSummary
    clues: Counter[str]
    left_out: Counter[str]
    merged: Counter[str]
    place: Place

    def over(self, codes: Array, classes: Array) -> Responses:
        """The responses with label `k` as class `codes[k]`, checked against their offers."""
        responses = self.responses.recoded(codes, len(classes))
        if stray := responses.stray_tick():
            assert responses.offer is not None
            offer = classes[responses.sets[[responses.offer[stray[0]]]].indices]
            raise Refusal(
                f"{shown([classes[stray[1]]])} is ticked in {self.place(stray[0])}, but is not "
                f"among the classes offered there: [{shown(offer)}]. Mend the row, or pass "
                "offered=None if every answer could choose from every class.",
                {"offered": None},
            )
        return responses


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


def _check_keywords_apply(records: Records, options: Options) -> None:
    applied = {
        "offered": records.offered is not None,
        "confidence": records.confidence is not None,
        "answer": blanks.QUESTIONS in records.clues,
    }
    for keyword, found in applied.items():
        if not found and getattr(options, keyword) not in ("auto", None):
            raise ValueError(
                f"{keyword}= does not apply to this layout. Leave it out, or bring the table into "
                "the form of Annotations.from_long."
            )


def split_records(records: Records, options: Options, rule: blanks.BlankRule) -> SplitRecords:
    """Split the cells of ticks and of offers into labels, and find the rows that are no answers."""
    _check_keywords_apply(records, options)
    cells, merged, left_out = records.cells.used(), records.merged.copy(), records.left_out.copy()
    columns = [cells]
    wanted = rule.unasked and not (options.offered is None and records.closed is None)
    if wanted and records.offered and not records.offered.blank().all():
        columns.append(records.offered.used())
    sets, labels = split_cells(columns, records, options, merged)
    confidence = None if options.confidence is None else records.confidence
    if confidence is not None and np.isnan(confidence).all():
        confidence = None
    responses = Responses(sets, cells.codes.astype(np.int32), confidence=confidence)

    answered = ~cells.blank() if rule.skipped else np.ones(len(cells), dtype=bool)
    left_out["blank cells"] += len(cells) - int(answered.sum())
    sizes, clues = np.diff(sets.indptr), records.clues.copy()
    clues[blanks.SETS] += int((sizes > 1).sum()) + len(columns) - 1
    for offered in columns[1:]:
        stated, offer = ~offered.blank(), offered.codes + len(cells.values)
        unasked = answered & stated & (sizes[offer] == 0) & (sizes[cells.codes] == 0)
        left_out["rows that were shown no box"] += int(unasked.sum())
        answered &= ~unasked
        if (stated := stated & answered).any():
            closed = stated if records.closed is None else stated & records.closed
            responses = replace(responses, offer=np.where(stated, offer, EVERYTHING), closed=closed)
    return SplitRecords(responses, answered, labels, clues, left_out, merged, records.place)


def build(records: Records, options: Options) -> NamedAnswers:
    """Check the ids, split the cells, settle the repeats."""
    if not len(records):
        raise no_answers(records.left_out)
    merged = records.merged.copy()
    item = checked_ids(records.item, "item", options, merged)
    return build_on_items(replace(records, item=item, merged=merged), options)


def build_on_items(records: Records, options: Options) -> NamedAnswers:
    """`build` for records whose items have their final codes."""
    presumed = blanks.presumed_rule(options, records.clues)
    split = split_records(records, options, presumed)
    rule = blanks.settle_blanks(options, split.clues, len(split.labels.found.values))
    if rule != presumed:
        split = split_records(records, options, rule)
    if len(records) and not split.answered.any():
        raise no_answers(split.left_out)
    classes = settle_classes(split.labels, options, split.merged)
    responses = replace(split, place=records.describe).over(classes.codes, classes.values)
    item, annotator, time = records.item, records.annotator, records.time
    if not split.answered.all():
        rows = np.flatnonzero(split.answered)
        item, annotator, responses = item.take(rows), annotator.take(rows), responses.take(rows)
        time = time and time.take(rows)
    annotator = checked_ids(annotator, "annotator", options, split.merged).sorted()
    ids = RowIds(item, annotator, time)
    answers = assemble(ids, responses, classes.values, options.repeats, split.merged)
    named = answers, item.values, annotator.values, classes.values
    declared = options.classes is not None
    return NamedAnswers(*named, split.left_out, split.merged, declared, records.numbered)
