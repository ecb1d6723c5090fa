"""How far the residuals of two answers on one item go together, in sums that add over batches."""

from collections.abc import Iterable

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.rows import row_sums
from crowdsets._engine.statistics import box_statistics


def _moments(block: Block, products: Array, squares: Array) -> Array:
    """From their sums on each item."""
    columns = [np.ones(len(products)), products, products**2, squares]
    return np.array([block.counted(column).sum() for column in columns])


def _mean_products(sums: Array, squares: Array, n: Array) -> Array:
    """From the sum of n values and that of their squares: each times the mean of the others."""
    return (sums**2 - squares) * ((n > 1) / np.maximum(n - 1, 1))


def of_values(block: Block, residuals: Array) -> Array:
    """The moments of a residual for each answer."""
    items, n = block.answers.items(), block.n_answers
    sums, squares = (np.bincount(items, x, len(n)) for x in (residuals, residuals**2))
    return _moments(block, _mean_products(sums, squares, n), squares * (n > 1))


def of_errors(block: Block, states: Iterable[tuple[Array, Array]], least_variance: float) -> Array:
    """The moments of the ticks less their means, box by box. Copies, by their weights, count once.

    Each state has its probability (items x columns) and the means (annotators x classes or 1).
    """
    n, votes, products, total = block.shown(), block.votes(), *np.zeros((2, block.shape[0]))
    for chance, means in states:
        tick, shown = box_statistics(means.shape[1] > 1)[:2]
        squares = block.evidence({tick: 1 - 2 * means, shown: means**2})
        sums = votes - block.evidence({shown: means})
        products += row_sums(chance * _mean_products(sums, squares, n))
        total += row_sums(chance * (n > 1) * (squares + least_variance * n))
    return _moments(block, products, total)


def of_ticks(block: Block, means: Array, factors: Array) -> Array:
    """The moments of the ticks less their `means`, times a factor for each annotator."""
    tick, shown = box_statistics(means.shape[1] > 1)[:2]
    n, factors = block.shown(), np.broadcast_to(factors[: len(means), None], means.shape)
    sums = block.evidence({tick: factors.copy(), shown: -factors * means})
    squares = block.evidence({tick: factors**2 * (1 - 2 * means), shown: (factors * means) ** 2})
    return _moments(block, row_sums(_mean_products(sums, squares, n)), row_sums((n > 1) * squares))


def correlation(moments: Array) -> tuple[float, float]:
    """From the sum of some moments: the correlation, and its standard error."""
    n, products, squared_products, squares = moments
    spread = max(squared_products - products**2 / max(n, 1), 0)
    return products / (squares + 1), np.sqrt(spread + 1) / (squares + 1)
