"""Joining, narrowing and relabelling answers that are already built."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from crowdsets._annotations.assemble import Assembly, as_rows, join_rows, set_matrix, take_rows
from crowdsets._annotations.build import NamedAnswers
from crowdsets._annotations.ids import Coded, factorize, objects, positions, shown
from crowdsets._annotations.labels import match_classes, one_spelling
from crowdsets._annotations.options import Options, declared_classes, listed
from crowdsets._engine.answers import Array


def _recoded(parts: NamedAnswers, codes: Array, classes: Array) -> NamedAnswers:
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
    lost = old.n_answers - answers.n_answers
    left_out = _plus(parts.left_out, "answers that were shown only removed classes", lost)
    return parts._replace(answers=answers, classes=classes, left_out=left_out)


def _plus(counts: Mapping[str, int] | None, reason: str, count: int) -> Counter[str]:
    return Counter(counts) + Counter({reason: count})


def _known(values: Any, ids: Array, what: str) -> Array:
    values = objects(listed(values))
    found = positions(values, ids)
    if (found < 0).any():
        raise ValueError(
            f"Unknown {what}: {shown(values[found < 0])}. Choose among {shown(ids)} "
            "(what is read from a CSV file is text)."
        )
    return found


def with_classes(parts: NamedAnswers, classes: Any) -> NamedAnswers:
    parts = parts._replace(declared=True)
    if classes is parts.classes:
        return parts
    classes = declared_classes(classes)
    if np.array_equal(positions(parts.classes, classes), np.arange(len(classes))):
        return parts._replace(classes=classes)
    ticked = np.bincount(parts.answers.tick, minlength=len(parts.classes)) > 0
    return _recoded(parts, match_classes(objects(parts.classes), classes, ticked), classes)


def rename_classes(parts: NamedAnswers, mapping: Mapping[Any, Any]) -> NamedAnswers:
    names = objects(parts.classes).copy()
    names[_known(mapping.keys(), parts.classes, "classes")] = objects(mapping.values())
    kept = np.array([name is not None for name in names], dtype=bool)
    codes = np.full(len(names), -1)
    codes[kept], classes = factorize(names[kept])
    renamed = _recoded(parts, codes, declared_classes(classes))
    removed = int((~kept)[parts.answers.tick].sum())
    united = len(parts.answers.tick) - removed - len(renamed.answers.tick)
    return renamed._replace(
        left_out=_plus(renamed.left_out, "ticks of removed classes", removed),
        merged=_plus(parts.merged, "ticks of merged classes", united),
    )


def drop_empty(parts: NamedAnswers) -> NamedAnswers:
    ticked = parts.answers.sizes() > 0
    left_out = _plus(parts.left_out, "empty answers", int((~ticked).sum()))
    return parts._replace(answers=parts.answers.keep(ticked), left_out=left_out)


def select(parts: NamedAnswers, items: Any, annotators: Any) -> NamedAnswers:
    answers, item_ids, annotator_ids = parts[:3]
    if items is not None:
        rows = _known(items, item_ids, "items")
        answers, item_ids = answers.take(rows), item_ids[rows]
    if annotators is not None:
        chosen = np.zeros(len(annotator_ids), dtype=bool)
        chosen[_known(annotators, annotator_ids, "annotators")] = True
        answers, annotator_ids = answers.keep(chosen[answers.annotator]), annotator_ids[chosen]
        codes = (np.cumsum(chosen) - 1).astype(np.int32)[answers.annotator]
        answers = replace(answers, annotator=codes, n_annotators=len(annotator_ids))
    left_out = _plus(parts.left_out, "not selected", parts.answers.n_answers - answers.n_answers)
    return parts._replace(
        answers=answers, item_ids=item_ids, annotator_ids=annotator_ids, left_out=left_out
    )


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
    parts = [_recoded(batch, labels[at], classes).answers for at, batch in enumerate(batches)]
    rows = join_rows([replace(p, annotator=people[at][p.annotator]) for at, p in enumerate(parts)])
    item = Coded(np.concatenate(items)[rows.items()], item_ids)
    merged = sum((Counter(batch.merged) for batch in batches), Counter[str]())
    left_out = sum((Counter(batch.left_out) for batch in batches), Counter[str]())
    annotator = Coded(rows.annotator, annotator_ids)
    assembly = Assembly(item, annotator, None, classes, options.repeats, merged)
    named = assembly.answers(partial(take_rows, rows)), item_ids, annotator_ids, classes
    declared = batches[0].declared and len(classes) == len(batches[0].classes)
    return NamedAnswers(*named, left_out, merged, declared, all(b.numbered for b in batches))
