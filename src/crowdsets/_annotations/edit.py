"""Joining, narrowing and relabelling answers that are already built."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from crowdsets._annotations.build import NamedAnswers, assemble
from crowdsets._annotations.ids import Coded, factorize, objects, positions, shown
from crowdsets._annotations.labels import Ticks, match_classes, one_spelling, tick_matrix
from crowdsets._annotations.options import Options, declared_classes, listed
from crowdsets._engine.answers import Answers, Array


def _recoded(answers: Answers, codes: Array, n_classes: int) -> Answers:
    """Class `c` becomes `codes[c]`; -1 removes its ticks."""
    ticks = tick_matrix(answers.tick_ptr, codes[answers.tick], n_classes)
    tick_ptr, tick = ticks.indptr.astype(np.int64), ticks.indices.astype(np.int32)
    return replace(answers, tick_ptr=tick_ptr, tick=tick, n_classes=n_classes)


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
    if classes is parts.classes:
        return parts
    classes = declared_classes(classes)
    if np.array_equal(positions(parts.classes, classes), np.arange(len(classes))):
        return parts._replace(classes=classes)
    ticked = np.bincount(parts.answers.tick, minlength=len(parts.classes)) > 0
    codes = np.full(len(parts.classes), -1)
    codes[ticked] = match_classes(objects(parts.classes[ticked]), classes)
    return parts._replace(answers=_recoded(parts.answers, codes, len(classes)), classes=classes)


def rename_classes(parts: NamedAnswers, mapping: Mapping[Any, Any]) -> NamedAnswers:
    names = objects(parts.classes).copy()
    names[_known(mapping.keys(), parts.classes, "classes")] = objects(mapping.values())
    kept = np.array([name is not None for name in names], dtype=bool)
    codes = np.full(len(names), -1)
    codes[kept], classes = factorize(names[kept])
    answers = _recoded(parts.answers, codes, len(classes))
    removed = int((~kept)[parts.answers.tick].sum())
    united = len(parts.answers.tick) - removed - len(answers.tick)
    return parts._replace(
        answers=answers,
        classes=declared_classes(classes),
        left_out=_plus(parts.left_out, "ticks of removed classes", removed),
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
    return NamedAnswers(answers, item_ids, annotator_ids, parts.classes, left_out, parts.merged)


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
    item, annotator, ticks = [], [], []
    for at, answers in enumerate(batch.answers for batch in batches):
        item.append(rows[at][answers.items()])
        annotator.append(people[at][answers.annotator])
        ticks.append(tick_matrix(answers.tick_ptr, labels[at][answers.tick], len(classes)))
    merged = sum((Counter(batch.merged) for batch in batches), Counter[str]())
    answers = assemble(
        Coded(np.concatenate(item), item_ids),
        Coded(np.concatenate(annotator), annotator_ids),
        Ticks(sparse.vstack(ticks, format="csr"), np.arange(sum(map(len, item))), classes),
        options.repeats,
        merged,
    )
    left_out = sum((Counter(batch.left_out) for batch in batches), Counter[str]())
    return NamedAnswers(answers, item_ids, annotator_ids, classes, left_out, merged)
