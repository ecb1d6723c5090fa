"""Sufficient statistics: the sums over answers that every annotator model is linear in.

A model's log-likelihood for item ``i`` and class ``c`` is a sum of table entries, one table per
`Statistic`. The E-step multiplies a sparse matrix by each table; the M-step's counts are the
transposed products with the posterior.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from crowdsets._engine.answers import Array

Kind = Literal["answer", "shown", "tick", "pair", "shown_pair", "crowd_pair"]

# What an answer, or each of its boxes, counts for, given its numbers of ticks and of boxes shown.
WEIGHTINGS: dict[str, Callable[[Array, Array], Array]] = {
    "one": lambda size, shown: np.ones_like(size),
    "size": lambda size, shown: size,
    "boxes": lambda size, shown: shown,
    "any": lambda size, shown: np.sign(size),
    "share": lambda size, shown: 1 / np.maximum(size, 1),
}


class Statistic(NamedTuple):
    """One sum over an item's answers, and the layout of its table.

    ============  ================================  ==========================================
    kind          table                             item ``i``, class ``c`` receives
    ============  ================================  ==========================================
    answer        annotators x classes              ``[a, c]`` for each answer
    shown         annotators x classes              ``[a, c]`` for each answer shown box ``c``
    tick          annotators x classes              ``[a, c]`` for each answer that ticks ``c``
    pair          annotators x ticked x classes     ``[a, k, c]`` for each tick ``k``
    shown_pair    annotators x shown x classes      ``[a, k, c]`` for each box ``k`` shown
    crowd_pair    1 x ticked x classes              ``[0, k, c]`` for each tick ``k``
    ============  ================================  ==========================================
    """

    kind: Kind
    weighting: str = "one"
    per_class: bool = True  # if not, the table has one column that serves every class
    total: bool = False  # counted whatever the truth is, so constant during a fit

    def shape(self, n_annotators: int, n_classes: int) -> tuple[int, ...]:
        """Of its table."""
        if self.kind.endswith("pair"):
            return 1 if self.kind == "crowd_pair" else n_annotators, n_classes, n_classes
        return n_annotators, n_classes if self.per_class else 1


Tables = dict[Statistic, Array]
ANSWERS = Statistic("answer", per_class=False)


def box_statistics(per_class: bool) -> tuple[Statistic, Statistic, Statistic, Statistic]:
    """True boxes that were ticked and that were shown, then all boxes ticked and shown."""
    tick, shown = Statistic("tick", "one", per_class), Statistic("shown", "one", per_class)
    return tick, shown, tick._replace(total=True), shown._replace(total=True)


def varying(tables: Tables) -> Tables:
    """The tables whose sum is the evidence. The others add a constant to the log-likelihood."""
    return {statistic: table for statistic, table in tables.items() if not statistic.total}


def by_annotator(counts: dict[Any, Array]) -> Tables:
    """The counts that have a row for each annotator."""
    return {s: c for s, c in counts.items() if isinstance(s, Statistic) and s.kind != "crowd_pair"}


def padded(count: Array, *shape: int) -> Array:
    """A copy of `count` whose first axes have these lengths: further entries are zeros."""
    new = np.zeros((*shape, *count.shape[len(shape) :]), count.dtype)
    new[tuple(map(slice, count.shape))] = count
    return new
