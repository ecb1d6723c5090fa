"""Annotators by id, as rows of a fitted model's tables. The last row serves newcomers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from crowdsets._annotations import Annotations, positions
from crowdsets._annotations.ids import as_ids, objects
from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.blocks import Block
from crowdsets._gold.matching import find


def annotator_rows(ids: Array, known: Array) -> Array:
    """The row of each annotator in a fitted model's tables, where the last serves newcomers."""
    if ids is known:
        return np.arange(len(known), dtype=np.int32)
    rows = positions(ids, known)
    if (rows < 0).all() and (ids.dtype == object) != (known.dtype == object):
        rows = find(ids, known)  # numbers in one source, and their text in the other
        rows[positions(rows, rows) != np.arange(len(rows))] = -1
    return np.where(rows < 0, len(known), rows).astype(np.int32)


def aligned(answers: Annotations, known: Array) -> Answers:
    """The answers with annotators numbered by `annotator_rows`."""
    arrays = answers._answers
    if answers.annotator_ids is not known:
        rows = annotator_rows(answers.annotator_ids, known)
        arrays = replace(arrays, annotator=rows[arrays.annotator])
    return replace(arrays, n_annotators=len(known) + 1)


def enrol(answers: Annotations, known: Array) -> tuple[Answers, Array]:
    """The answers with newcomers numbered after the `known` annotators, and all the ids."""
    rows = annotator_rows(answers.annotator_ids, known)
    new = rows == len(known)
    rows[new] = len(known) + np.arange(new.sum())
    if new.any():
        known = as_ids(np.concatenate([objects(known), objects(answers.annotator_ids[new])]))
    arrays = answers._answers
    return replace(arrays, annotator=rows[arrays.annotator], n_annotators=len(known)), known


@dataclass(frozen=True, eq=False)
class Renumbered:
    """A fitted model's function of a block, for blocks that number their annotators otherwise."""

    function: Callable[[Block], Array]
    rows: Array  # the model's, for each of the block's annotators
    n_rows: int

    def __call__(self, block: Block) -> Array:
        annotator = self.rows[block.answers.annotator]
        answers = replace(block.answers, annotator=annotator, n_annotators=self.n_rows)
        return self.function(block.with_answers(answers))
