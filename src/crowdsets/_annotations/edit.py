"""Joining, narrowing and relabelling answers that are already built."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crowdsets._annotations.assemble import RowIds, assemble
from crowdsets._annotations.build import NamedAnswers
from crowdsets._annotations.ids import Coded, factorize, objects, positions, shown
from crowdsets._annotations.labels import class_positions, match_classes, one_spelling
from crowdsets._annotations.options import Options, declared_classes, listed
from crowdsets._annotations.responses import Responses
from crowdsets._engine.answers import Array


def _recoded(parts: NamedAnswers, codes: Array, classes: Array) -> NamedAnswers:
    """Class `c` becomes `codes[c]`; -1 removes its boxes, and an answer that had no others."""
    old = parts.answers
    rows = Responses.of(old).recoded(codes, len(classes))
    answers = rows.answers(old.item_ptr, old.annotator, old.n_annotators)
    if answers.offers is not None:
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
    labels, offers = objects(parts.classes), parts.answers.offers
    codes = np.full(len(labels), -1) if offers is None else class_positions(labels, classes)
    ticked = np.bincount(parts.answers.tick, minlength=len(labels)) > 0
    codes[ticked] = match_classes(labels[ticked], classes)
    return _recoded(parts, codes, classes)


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


def _united(lists: list[Array], what: str, spellings: str) -> tuple[list[Array], Array]:
    """The values of several id arrays, and where each array's own stand among them."""
    column = Coded(*factorize(np.concatenate([objects(ids) for ids in lists])))
    column, _ = one_spelling(column, what, spellings)
    if what != "item id" and len(column.values) > len(lists[0]):
        column = column.sorted()
    return np.split(column.codes, np.cumsum([len(ids) for ids in lists])[:-1]), column.values


def concat(
    batches: Sequence[NamedAnswers], options: Options, *, match_items: bool = True
) -> NamedAnswers:
    """Join batches. Without `match_items` every row stays a row, even if its id recurs."""
    if not batches:
        raise ValueError("There are no answers: give at least one batch.")
    if options.classes is not None:
        batches = [with_classes(batch, options.classes) for batch in batches]
    rule = options.spellings
    labels, classes = _united([batch.classes for batch in batches], "label", rule)
    people, annotator_ids = _united([b.annotator_ids for b in batches], "annotator id", rule)
    if match_items:
        rows, item_ids = _united([batch.item_ids for batch in batches], "item id", rule)
    else:
        item_ids = np.concatenate([objects(batch.item_ids) for batch in batches])
        rows = np.split(np.arange(len(item_ids)), np.cumsum([len(b.item_ids) for b in batches]))
    item, annotator, responses = [], [], []
    for at, answers in enumerate(batch.answers for batch in batches):
        item.append(rows[at][answers.items()])
        annotator.append(people[at][answers.annotator])
        responses.append(Responses.of(answers).recoded(labels[at], len(classes)))
    merged = sum((Counter(batch.merged) for batch in batches), Counter[str]())
    ids = RowIds(
        Coded(np.concatenate(item), item_ids), Coded(np.concatenate(annotator), annotator_ids)
    )
    answers = assemble(ids, Responses.concat(responses), classes, options.repeats, merged)
    left_out = sum((Counter(batch.left_out) for batch in batches), Counter[str]())
    declared = batches[0].declared and len(classes) == len(batches[0].classes)
    numbered = all(batch.numbered for batch in batches)
    return NamedAnswers(
        answers, item_ids, annotator_ids, classes, left_out, merged, declared, numbered
    )
