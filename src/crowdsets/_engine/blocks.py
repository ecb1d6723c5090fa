"""A block of items: its answers and gold, and the sums over its answers that models need."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Self, TypeVar

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Answers, Array, pointers
from crowdsets._engine.gold import Gold
from crowdsets._engine.hashing import content_keys, numbered
from crowdsets._engine.layout import Layout, Operator, twin
from crowdsets._engine.rows import TINY, column_sums, row_sums
from crowdsets._engine.statistics import ANSWERS, Statistic, Tables

T = TypeVar("T")

MAX_PIECE_CELLS = 2**20
CELLS_PER_ANSWER = 4
PROBE_ITEMS = 1024  # a block is searched for equal items if a quarter of so many repeat another


class Block:
    """Some items' answers, with the sparse matrices built from them on first use.

    Its arrays are items x columns, and the columns are the classes unless it is `compact`.
    `keys()` gives the integer that seeds each item's random draws; by default its position.
    """

    weights: Array | None = None  # what each answer counts for in every sum; by default 1
    copies: Array | None = None  # how many equal items each row stands for; by default 1
    _rows: Array | None = None  # of those items

    def __init__(
        self,
        answers: Answers,
        gold: Gold | None = None,
        keys: Callable[[], Array] | None = None,
        outside: Array | None = None,
    ) -> None:
        """`outside` (items x classes) is evidence that is not the answers'."""
        self.answers, self.gold, self._keys, self.outside = answers, gold, keys, outside
        self.shape = answers.n_items, answers.n_classes

    @cached_property
    def item_keys(self) -> Array:
        return self._keys() if self._keys else np.arange(self.answers.n_items)

    @cached_property
    def n_answers(self) -> Array:
        """Of each item."""
        return self.answers.per_item()

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.answers)

    def _with(self, **fields: object) -> Self:
        """A copy with other fields, which shares the matrices."""
        new = twin(self)
        vars(new).update({"layout": self.layout} | fields)
        return new

    def weighted(self, weights: Array | None) -> Self:
        """The same with these weights of the answers, or with none."""
        return self._with(weights=weights)

    def knowing(self, gold: Gold | None = None, outside: Array | None = None) -> Self:
        """The same with just this knowledge beside the answers."""
        return self._with(gold=gold, outside=outside)

    def of_classes(self, classes: Array) -> Self:
        """The same items without gold, and with only the boxes of these classes."""
        new = self.cached(
            "classes",
            classes.tobytes(),
            lambda: type(self)(self.answers.of_classes(classes), None, self._keys),
        )
        return new.knowing(None, None if self.outside is None else self.outside[:, classes])

    def cached(self, name: Hashable, version: object, compute: Callable[[], T]) -> T:
        """`compute()`, which the block and its likes keep until `version` changes."""
        if (kept := self.layout.cache.get(name)) is None or kept[0] != version:
            kept = self.layout.cache[name] = version, compute()
        return kept[1]

    def cached_array(self, name: str, version: object, compute: Callable[[], T]) -> T:
        """`cached` for items x columns, which is kept only if it is small beside the answers."""
        small = self.shape[0] * self.shape[1] <= CELLS_PER_ANSWER * self.answers.n_answers
        return self.cached(name, version, compute) if small else compute()

    def compact(self, merge: bool = True) -> Block:
        """The same in less space, which `expanded` undoes. Gold needs all rows and columns.

        Few options among many classes become the columns. With `merge`, equal items share a row.
        """
        if self.gold or self.copies is not None or self.layout.options is not None:
            return self
        if self.answers.offers and (layout := self.layout.narrowed) is not self.layout:
            new = self._with(layout=layout, shape=(self.shape[0], layout.width))
            if self.outside is not None and layout.classes is not None:
                new.outside = np.take_along_axis(self.outside, layout.classes, axis=1)
            return new
        return self._merged_or_self() if merge else self

    def distinct(self) -> Block:
        """Each set of equal items as one row, where that saves work. It serves to count."""
        return self._merged_or_self()._with(_rows=None)

    def _merged_or_self(self) -> Block:
        extras = self.gold, self.outside, self.weights, self.copies
        plain = all(extra is None for extra in extras)
        return (plain and self.cached("merged", None, self._merged)) or self

    def _merged(self) -> Block | None:
        if self.shape[0] < 2 * PROBE_ITEMS:
            return None
        if len(np.unique(content_keys(self.answers.span(0, PROBE_ITEMS)))) > 0.75 * PROBE_ITEMS:
            return None
        rows, example = numbered(content_keys(self.answers))
        merged = Block(self.answers.take(example))
        merged.copies, merged._rows = np.bincount(rows) * 1.0, rows
        return merged

    def counted(self, values: Array) -> Array:
        """Values with a row per item, each times the items that it stands for."""
        return values if self.copies is None else (values.T * self.copies).T

    def answer_counts(self, weights: Array | None = None) -> Array:
        """Each annotator's sum of a weight per answer."""
        if self.copies is not None:
            weights = self.answer_copies() * (1 if weights is None else weights)
        return np.bincount(self.answers.annotator, weights, self.answers.n_annotators)

    def answer_copies(self) -> Array:
        """For each answer, the items that its row stands for."""
        return np.repeat(self.counted(np.ones(self.shape[0])), self.n_answers)

    def class_sums(self, values: Array) -> Array:
        """The sum of an items x columns array for each class."""
        if (classes := self.layout.classes) is None:
            return column_sums(self.counted(values))
        return np.bincount(classes.ravel() + 1, values.ravel(), self.answers.n_classes + 1)[1:]

    def expanded(self, values: Array) -> Array:
        """A compact block's array with a row for each item and a column for each class."""
        if self._rows is not None:
            return values.take(self._rows, axis=0)
        options, classes = self.layout.options, self.layout.classes
        if options is None or classes is None:
            return values
        entries = values[classes >= 0], options.indices, options.indptr
        return sparse.csr_array(entries, options.shape).toarray()

    def _form(self, statistic: Statistic) -> tuple[Statistic, float]:
        """The statistic as a multiple of the plainest one that it equals on this block."""
        factor: float | None = 1.0
        if statistic.weighting != "one":
            factor = self.cached(statistic, None, partial(self.layout.constant, statistic))
        weighting, factor = (statistic.weighting, 1.0) if factor is None else ("one", factor)
        kind = statistic.kind
        if kind in ("shown", "shown_pair") and not self.answers.offers:
            kind = "answer"
        return Statistic(kind, weighting, statistic.per_class), factor

    def _weights(self, form: Statistic) -> Array | None:
        """For each entry of the form's matrix, unless they are all 1."""
        weights = self.weights
        if form.weighting != "one":
            own = self.layout.weights(form.weighting)
            weights = own if weights is None else own * weights
        return None if weights is None else self.layout.repeat(weights, form.kind)

    def _operator(self, form: Statistic) -> Operator:
        plain, operators = form._replace(weighting="one"), self.layout.operators
        if plain not in operators:
            operators[plain] = Operator(self.layout, plain)
        if self.weights is None and form.weighting == "one":
            return operators[plain]
        weighted = lambda: (self.weights, operators[plain].weighted(self._weights(form)))  # noqa: E731
        return self.cached(("weighted", form), id(self.weights), weighted)[1]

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
            if table.ndim == 3 and form.kind == "answer":  # every box was shown
                table = table.sum(axis=1)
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
        posterior = self.counted(posterior)
        counts = {form: operator.expected_counts(posterior) for form, operator in operators.items()}
        result = {}
        for statistic, (form, factor) in forms.items():
            count = counts[form] if factor == 1 else factor * counts[form]
            if statistic.kind == "shown_pair" and form.kind == "answer":
                count = np.repeat(count[:, None], count.shape[1], axis=1)
            result[statistic] = count
        return result

    def _per_cell(self, cells: Array, statistic: Statistic) -> Array:
        form, factor = self._form(statistic)
        sums = np.bincount(cells, self._weights(form), self.shape[0] * self.shape[1])
        return np.multiply(sums, factor, dtype=float).reshape(self.shape)

    def votes(self, weighting: str = "one") -> Array:
        """Items x columns: the ticks, each under the weighting of its answer."""
        return self._per_cell(self.layout.tick_cells, Statistic("tick", weighting))

    def shown(self) -> Array:
        """Items x columns, or x 1 without offers: the answers that were shown each box."""
        if self.answers.offers:
            return self._per_cell(self.layout.shown_cells, Statistic("shown"))
        return self.total_weight()

    def total_weight(self) -> Array:
        """Items x 1: the answers' weights, added."""
        if self.weights is None:
            return self.n_answers[:, None] * 1.0
        return self.evidence_of(ANSWERS, np.ones((self.answers.n_annotators, 1)))

    def evidence_of(self, statistic: Statistic, table: Array) -> Array:
        """Like `evidence` for one table, but with a single column if all columns are equal."""
        form, factor = self._form(statistic)
        return self._operator(form).evidence(table if factor == 1 else factor * table)

    def per_answer(self, values: Array, kind: str) -> Array:
        """For each answer, the sum of items x columns `values` over its "tick" or "shown" boxes."""
        if kind == "shown" and not self.answers.offers:
            return np.repeat(row_sums(values), self.n_answers)
        cells = self.layout.tick_cells if kind == "tick" else self.layout.shown_cells
        answer = self.layout.repeat(np.arange(self.answers.n_answers), kind)
        return np.bincount(answer, values.ravel()[cells], self.answers.n_answers).astype(float)

    def ruled_out(self) -> Array | None:
        """Items x columns: true for a class that is none of the item's options."""
        if not (offers := self.answers.offers) or not offers.closed.any():
            return None
        n_closed = np.diff(pointers(offers.closed)[self.answers.item_ptr])
        out = np.repeat((n_closed == self.n_answers) & (n_closed > 0), self.shape[1])
        out[self.layout.shown_cells] = False
        return out.reshape(self.shape)

    def by_annotator(self, values: Array) -> Array:
        """Each annotator's sum of the rows of `values` over the items that they answered."""
        return self._operator(ANSWERS).transposed @ self.counted(values)

    def with_gold(self, proba: Array) -> Array:
        """`proba`, overwritten by the truth where that is known."""
        if gold := self.gold:
            known = np.where(gold.mask, gold.labels, proba[gold.rows] + TINY * gold.exclusive)
            proba[gold.rows] = known / row_sums(known)[:, None] if gold.exclusive else known
        return proba

    def with_answers(self, answers: Answers) -> Self:
        """The same items and gold, with their answers coded another way."""
        return type(self)(answers, self.gold, self._keys, self.outside)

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

    def totals(self, statistics: Iterable[Statistic], worth: Array | None = None) -> Tables:
        """The counts of each statistic if every class were true of every item.

        `worth` (items x columns, or x 1) is what each cell counts for.
        """
        statistics, worth = tuple(statistics), np.ones(1) if worth is None else worth

        def count(worth: Array | float) -> Tables:
            cells = np.broadcast_to(worth, self.shape).copy()
            if self.layout.classes is not None:
                cells[self.layout.classes < 0] = 0
            return self.expected_counts(statistics, cells)

        large = self.answers.n_annotators * self.answers.n_classes > self.answers.n_answers / 2
        if large or self.weights is not None or not worth.size or worth.min() < worth.max():
            return count(worth)
        plain = self.cached(frozenset(statistics), None, partial(count, 1.0))
        return {statistic: worth.max() * plain[statistic] for statistic in statistics}
