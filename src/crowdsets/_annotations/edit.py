"""Joining, narrowing and relabelling answers that are already built."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from crowdsets._annotations.assemble import Assembly, as_rows, join_rows, set_matrix, take_rows
from crowdsets._annotations.build import NamedAnswers
from crowdsets._annotations.ids import Coded, objects, positions
from crowdsets._annotations.labels import match_classes, one_spelling
from crowdsets._annotations.options import Options, declared_classes
from crowdsets._engine.answers import Array


def recoded(parts: NamedAnswers, codes: Array, classes: Array) -> NamedAnswers:
    """Class `c` becomes `codes[c]`; -1 removes its boxes, and an answer that had no others."""
    old, boxes, closed = parts.answers, None, None
    if old.offers:
        boxes = set_matrix(old.offers.ptr, codes[old.offers.box], len(classes))
        closed = old.offers.closed
    ticks = set_matrix(old.tick_ptr, codes[old.tick], len(classes))
    ids: Any = {name: getattr(old, name) for name in ("item_ptr", "annotator", "n_annotators")}
    answers = replace(as_rows(ticks, boxes, closed, old.confidence), **ids)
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
    return recoded(parts, match_classes(objects(parts.classes), classes, ticked), classes)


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
            column = one_spelling(column.distinct(), what, options.spellings)[0]
        if what != "item id" and len(column.values) > len(lists[0]):
            column = column.sorted()
        return np.split(column.codes, np.cumsum([len(ids) for ids in lists])), column.values

    labels, classes = united("classes", "label")
    people, annotator_ids = united("annotator_ids", "annotator id")
    items, item_ids = united("item_ids", "item id")
    parts = [recoded(batch, labels[at], classes).answers for at, batch in enumerate(batches)]
    rows = join_rows([replace(p, annotator=people[at][p.annotator]) for at, p in enumerate(parts)])
    item = Coded(np.concatenate(items)[rows.items()], item_ids)
    merged = sum((Counter(batch.merged) for batch in batches), Counter[str]())
    left_out = sum((Counter(batch.left_out) for batch in batches), Counter[str]())
    annotator = Coded(rows.annotator, annotator_ids)
    assembly = Assembly(item, annotator, None, classes, options.repeats, merged)
    named = assembly.answers(partial(take_rows, rows)), item_ids, annotator_ids, classes
    declared = batches[0].declared and len(classes) == len(batches[0].classes)
    return NamedAnswers(*named, left_out, merged, declared, all(b.numbered for b in batches))
