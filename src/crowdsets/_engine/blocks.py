"""A block of items: its answers and gold, and the sums over its answers that models need."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from crowdsets._engine.answers import Answers, Array, pointers
from crowdsets._engine.rows import TINY, row_sums
from crowdsets._engine.statistics import Layout, Operator, Statistic, Tables

MAX_PIECE_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class Gold:
    """Known truth: `labels[j]` is the boolean row of classes true of item `rows[j]`."""

    rows: Array  # ascending
    labels: Array
    known: Array | None = None  # like `labels`: the cells that were checked. None: all of them
    exclusive: bool = False  # one class is true, so ruling some out raises the others

    @property
    def mask(self) -> Array:
        return np.broadcast_to(True, self.labels.shape) if self.known is None else self.known

    @property
    def complete(self) -> Array:
        """Whether each item's truth is known in full."""
        return np.asarray(self.mask.all(axis=1))

    def only(self, kept: Array) -> Gold | None:
        """Without the gold items that are false in `kept`."""
        taken = self.take(self.rows[kept])
        return taken and replace(taken, rows=self.rows[kept])

    def scorable(self) -> Gold | None:
        """Without the items whose one class is only narrowed down."""
        return self.only(self.complete) if self.exclusive else self

    def take(self, rows: Array) -> Gold | None:
        """The gold of the items `rows`, renumbered by their place in it."""
        found = np.minimum(np.searchsorted(self.rows, rows), len(self.rows) - 1)
        held = self.rows[found] == rows
        known = None if self.known is None else self.known[found[held]]
        taken = Gold(np.flatnonzero(held), self.labels[found[held]], known, self.exclusive)
        return taken if held.any() else None


class Block:
    """Some items' answers, with the sparse matrices built from them on first use.

    `keys()` gives the integer that seeds each item's random draws; by default its position.
    """

    outside: Array | None = None  # items x classes: evidence that is not the answers'
    weights: Array | None = None  # what each answer counts for in every sum; by default 1

    def __init__(
        self, answers: Answers, gold: Gold | None = None, keys: Callable[[], Array] | None = None
    ) -> None:
        self.answers, self.gold, self._keys = answers, gold, keys
        self.shape = answers.n_items, answers.n_classes
        self._forms: dict[Statistic, tuple[Statistic, float]] = {}
        self._operators: dict[Statistic, Operator] = {}

    @cached_property
    def item_keys(self) -> Array:
        return self._keys() if self._keys else np.arange(self.shape[0])

    @cached_property
    def n_answers(self) -> Array:
        """Of each item."""
        return self.answers.per_item()

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.answers)

    def _form(self, statistic: Statistic) -> tuple[Statistic, float]:
        """The statistic as a multiple of another: a weighting that is constant becomes "one"."""
        if statistic not in self._forms:
            factor = self.layout.constant(statistic)
            weighting, factor = (statistic.weighting, 1.0) if factor is None else ("one", factor)
            self._forms[statistic] = statistic._replace(weighting=weighting, total=False), factor
        return self._forms[statistic]

    def _weights(self, weighting: str, per_tick: bool) -> Array:
        if self.weights is None:
            return self.layout.weights(weighting, per_tick)
        own = self.layout.per_tick(self.weights) if per_tick else self.weights
        return own if weighting == "one" else own * self.layout.weights(weighting, per_tick)

    def _operator(self, form: Statistic) -> Operator:
        plain = form._replace(weighting="one")
        if plain not in self._operators:
            self._operators[plain] = Operator(self.layout, plain)
        if form == plain and self.weights is None:
            return self._operators[plain]
        return self._operators[plain].weighted(self._weights(form.weighting, form.per_tick))

    def but(self, **changes: Any) -> Self:
        """The same block with other `gold`, `weights` or `outside`. It shares the matrices."""
        new = copy(self)
        vars(new).update(changes, layout=self.layout)
        return new

    def pieces(self, width: int) -> list[Self]:
        """The block, cut if need be so that a table of its answers x `width` is of bounded size."""
        answers = self.answers
        count = -(-max(answers.n_answers, answers.n_items) * width // MAX_PIECE_CELLS)
        if count <= 1 or width <= self.shape[1]:
            return [self]
        load = answers.item_ptr + np.arange(answers.n_items + 1)
        cuts = np.unique(np.searchsorted(load, np.linspace(0, load[-1], count + 1)))
        return [type(self)(answers.span(start, stop)) for start, stop in pairwise(cuts)]

    def evidence(self, tables: Tables) -> Array:
        """A new items x classes array: the sum of what the tables give to each."""
        merged: Tables = {}
        for statistic, table in tables.items():
            form, factor = self._form(statistic)
            table = table if factor == 1 else factor * table
            merged[form] = merged[form] + table if form in merged else table
        operators = {form: self._operator(form) for form in merged}
        parts = (operators[form].evidence(table) for form, table in merged.items())
        result = next(parts)
        if result.shape[1] == 1 < self.shape[1]:
            result = np.repeat(result, self.shape[1], axis=1)
        for part in parts:
            result += part
        return result

    def expected_counts(self, statistics: Iterable[Statistic], posterior: Array) -> Tables:
        """The expected counts of each statistic. Entries may share memory."""
        forms = {statistic: self._form(statistic) for statistic in statistics}
        operators = {form: self._operator(form) for form, _ in forms.values()}
        counts = {form: operator.expected_counts(posterior) for form, operator in operators.items()}
        return {
            statistic: counts[form] if factor == 1 else factor * counts[form]
            for statistic, (form, factor) in forms.items()
        }

    def votes(self, weighting: str = "one") -> Array:
        """Items x classes: the ticks, each weighted by the size of its set."""
        layout = self.layout
        plain = weighting == "one" or layout.distinct_sizes.max(initial=0) <= 1
        weights = None if plain and self.weights is None else self._weights(weighting, True)
        votes = np.bincount(layout.item_cells, weights, minlength=self.shape[0] * self.shape[1])
        return votes.reshape(self.shape).astype(float, copy=False)

    def by_annotator(self, values: Array) -> Array:
        """Each annotator's sum of the rows of `values` over the items that they answered."""
        return self._operator(Statistic("answer")).transposed @ values

    def with_gold(self, proba: Array) -> Array:
        """`proba`, overwritten by the truth where that is known."""
        if gold := self.gold:
            known = np.where(gold.mask, gold.labels, proba[gold.rows] + TINY * gold.exclusive)
            proba[gold.rows] = known / row_sums(known)[:, None] if gold.exclusive else known
        return proba

    def with_answers(self, answers: Answers) -> Self:
        """The same items and gold, with their answers coded another way."""
        return type(self)(answers, self.gold, self._keys)

    def take(self, rows: Array) -> Block:
        return Block(self.answers.take(rows), self.gold and self.gold.take(rows))

    @classmethod
    def concat(cls, blocks: Sequence[Block]) -> Block:
        """The blocks' items, end to end."""
        starts = pointers(np.array([block.shape[0] for block in blocks]))
        known = [(b.gold, s) for b, s in zip(blocks, starts, strict=False) if b.gold]
        parts = [(gold.rows + start, gold.labels, gold.mask) for gold, start in known]
        gold = None
        if parts:
            rows, labels, mask = map(np.concatenate, zip(*parts, strict=True))
            gold = Gold(rows, labels, mask, known[0][0].exclusive)
        return Block(Answers.concat([block.answers for block in blocks]), gold)

    def totals(self, statistics: Iterable[Statistic]) -> Tables:
        """The counts of each statistic if every class were true of every item."""
        return self.expected_counts(statistics, np.ones(self.shape))


class LeaveOneOut(Block):
    """A row for each answer, which holds the other answers on its item. It serves to predict."""

    def __init__(
        self, answers: Answers, gold: Gold | None = None, keys: Callable[[], Array] | None = None
    ) -> None:
        super().__init__(answers)
        self.shape = answers.n_answers, answers.n_classes
        self.whole, self.items = Block(answers), answers.items()
        self.left_out = Block(replace(answers, item_ptr=np.arange(answers.n_answers + 1)))

    @cached_property
    def n_answers(self) -> Array:
        return self.whole.n_answers[self.items] - 1

    def evidence(self, tables: Tables) -> Array:
        return self.whole.evidence(tables)[self.items] - self.left_out.evidence(tables)

    def votes(self, weighting: str = "one") -> Array:
        return self.whole.votes(weighting)[self.items] - self.left_out.votes(weighting)
