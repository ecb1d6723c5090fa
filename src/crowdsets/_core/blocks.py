"""Blocks of items, and the mapping of one function over them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise, repeat
from typing import Any, Protocol, TypeVar

import numpy as np

from crowdsets._core.features import Feature, Layout, Operator, Tables
from crowdsets._engine.answers import Answers, Array

T = TypeVar("T")
Sums = dict[Any, Any]  # numbers and arrays that add over blocks, key by key

# Items x classes in a block: enough to hide the cost of a call, and still within the cache.
BLOCK_CELLS = 2**18
MAX_BLOCK_CELLS = 2**21
THREADED_START_ANSWERS = 20_000


@dataclass(frozen=True, eq=False)
class Gold:
    """Known truth: `labels[j]` is the boolean row of classes true of item `rows[j]`."""

    rows: Array  # ascending
    labels: Array

    def take(self, rows: Array) -> Gold | None:
        """The gold of the items `rows`, renumbered by their place in it."""
        found = np.minimum(np.searchsorted(self.rows, rows), len(self.rows) - 1)
        known = self.rows[found] == rows
        return Gold(np.flatnonzero(known), self.labels[found[known]]) if known.any() else None


class Block:
    """Some items' answers, with the sparse matrices built from them on first use.

    `keys()` gives the integer that seeds each item's random draws; by default its position.
    """

    outside: Array | None = None  # items x classes: evidence that is not the answers'

    def __init__(
        self, answers: Answers, gold: Gold | None = None, keys: Callable[[], Array] | None = None
    ) -> None:
        self.answers, self.gold, self._keys = answers, gold, keys
        self.shape = (answers.n_items, answers.n_classes)
        self._forms: dict[Feature, tuple[Feature, float]] = {}
        self._operators: dict[Feature, Operator] = {}

    @cached_property
    def item_keys(self) -> Array:
        return self._keys() if self._keys else np.arange(self.shape[0])

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.answers)

    def _form(self, feature: Feature) -> tuple[Feature, float]:
        """The feature as a multiple of another. Weightings that are constant here become "one"."""
        if feature not in self._forms:
            factor = self.layout.constant(feature)
            weighting, factor = (feature.weighting, 1.0) if factor is None else ("one", factor)
            self._forms[feature] = feature._replace(weighting=weighting, total=False), factor
        return self._forms[feature]

    def _operator(self, form: Feature) -> Operator:
        if form.weighting != "one":
            plain = self._operator(form._replace(weighting="one"))
            return plain.weighted(self.layout.weights(form.weighting, form.per_tick))
        if form not in self._operators:
            self._operators[form] = Operator(self.layout, form)
        return self._operators[form]

    def spread(self, tables: Tables) -> Array:
        """A new items x classes array: the sum of what the tables give to each."""
        merged: Tables = {}
        for feature, table in tables.items():
            form, factor = self._form(feature)
            table = table if factor == 1 else factor * table
            merged[form] = merged[form] + table if form in merged else table
        operators = {form: self._operator(form) for form in merged}
        parts = (operators[form].spread(table) for form, table in merged.items())
        result = next(parts)
        if result.shape[1] == 1 < self.shape[1]:
            result = np.repeat(result, self.shape[1], axis=1)
        for part in parts:
            result += part
        return result

    def collect(self, features: Iterable[Feature], posterior: Array) -> Tables:
        """The expected counts of each feature. Entries may share memory."""
        forms = {feature: self._form(feature) for feature in features}
        operators = {form: self._operator(form) for form, _ in forms.values()}
        counts = {form: operator.collect(posterior) for form, operator in operators.items()}
        return {
            feature: counts[form] if factor == 1 else factor * counts[form]
            for feature, (form, factor) in forms.items()
        }

    def with_gold(self, proba: Array) -> Array:
        """`proba`, with the rows of gold items overwritten by their truth."""
        if self.gold:
            proba[self.gold.rows] = self.gold.labels
        return proba

    def totals(self, features: Iterable[Feature]) -> Tables:
        """The counts of each feature if every class were true of every item."""
        return self.collect(features, np.ones(self.shape))


def add_up(parts: Iterable[Sums]) -> Sums:
    """Add dictionaries key by key, in the order given, leaving the parts untouched."""
    total: Sums = {}
    owned = set()
    for part in parts:
        for key, value in part.items():
            if key in owned:
                total[key] += value
            elif key in total:
                total[key] = total[key] + value
                owned.add(key)
            else:
                total[key] = value
    return total


class Data(Protocol):
    """All that a fit asks of its answers. Functions are pure and results are small."""

    n_annotators: int
    n_classes: int

    def map(self, function: Callable[..., T], *args: Any) -> Iterable[T]:
        """``function(block, *args)`` for each block, in order."""

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        """The sum of ``function(block, *args)`` over the blocks."""

    def step(
        self, function: Callable[..., tuple[Sums, Any]], states: Any, *args: Any
    ) -> tuple[Sums, Any]:
        """Like `sum` for ``function(block, state, *args) -> (sums, new state)``.

        The states stay with the blocks. The caller only hands them back, or None at first.
        """


def cut_points(answers: Answers) -> Array:
    """Bounds of equal blocks. They depend on the data alone, so results ignore `n_jobs`.

    Each block returns tables with a row per annotator, so it should hold several answers for
    each, as far as memory allows.
    """
    cells = answers.n_items * answers.n_classes
    for_cache = max(cells, answers.n_answers) / BLOCK_CELLS
    for_tables = answers.n_answers / (32 * max(answers.n_annotators, 1))
    for_ticks = len(answers.tick) / (2 * BLOCK_CELLS)
    for_memory = max(cells / MAX_BLOCK_CELLS, min(for_cache / 2, 8), min(for_ticks, 16))
    count = int(np.ceil(max(min(for_cache, for_tables), for_memory, 1)))
    count = min(count + (count > 1 and count % 2), max(answers.n_items, 1))
    return np.linspace(0, answers.n_items, count + 1).astype(int)


def _positions(rows: slice) -> Array:
    return np.arange(rows.start, rows.stop)


class Blocks:
    """`Data` in memory, mapped over in turn or on a pool of threads.

    `keys` gives the `Block.item_keys` of a slice of the items, and only random starts call it.
    """

    def __init__(
        self,
        answers: Answers,
        gold: Gold | None = None,
        pool: Executor | None = None,
        keys: Callable[[slice], Array] | None = None,
    ) -> None:
        self.n_annotators, self.n_classes = answers.n_annotators, answers.n_classes
        self.blocks: Sequence[Block] = [
            Block(
                answers.span(start, stop),
                gold and gold.take(np.arange(start, stop)),
                partial(keys or _positions, slice(start, stop)),
            )
            for start, stop in pairwise(cut_points(answers))
        ]
        self._map: Callable[..., Iterator[Any]] = pool.map if pool and len(self.blocks) > 1 else map
        # One block leaves the threads free for a fit's starts, if those are not too short.
        free = len(self.blocks) == 1 and answers.n_answers >= THREADED_START_ANSWERS
        self.map_starts: Callable[..., Iterator[Any]] = pool.map if pool and free else map

    def map(self, function: Callable[..., T], *args: Any) -> Iterable[T]:
        return self._map(lambda block: function(block, *args), self.blocks)

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        return add_up(self.map(function, *args))

    def step(
        self, function: Callable[..., tuple[Sums, Any]], states: Any, *args: Any
    ) -> tuple[Sums, Any]:
        results = self._map(
            lambda block, state: function(block, state, *args), self.blocks, states or repeat(None)
        )
        kept = []

        def sums() -> Iterator[Sums]:
            for part, state in results:
                kept.append(state)
                yield part

        return add_up(sums()), kept

    def stack(self, function: Callable[..., Array], *args: Any) -> Array:
        """The rows that ``function(block, *args)`` gives, for all items, in one array."""
        n_items, start = sum(block.shape[0] for block in self.blocks), 0
        for part in self.map(function, *args):
            if start == 0:
                rows = np.empty((n_items, *part.shape[1:]), dtype=part.dtype)
            rows[start : start + len(part)] = part
            start += len(part)
        return rows
