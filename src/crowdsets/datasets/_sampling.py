"""Random draws whose cost follows what is drawn, not the table it is drawn from."""

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Array

Seed = int | np.random.Generator | np.random.RandomState | None

_CELLS_AT_ONCE = 2**21
_WEIGHTED_REDRAWS = 20


def generator(random_state: Seed) -> np.random.Generator:
    """A NumPy generator from anything that scikit-learn or NumPy takes as a seed."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    return np.random.default_rng(random_state)


def allot(rng: np.random.Generator, shares: Array, total: int) -> Array:
    """`total` codes in random order, each as often as its share asks, by largest remainder."""
    exact = shares * total
    counts = np.floor(exact).astype(np.int64)
    counts[np.argsort(counts - exact, kind="stable")[: total - counts.sum()]] += 1
    return rng.permutation(np.repeat(np.arange(len(shares)), counts))


def distinct_draws(rng: np.random.Generator, n_rows: int, size: int, weights: Array) -> Array:
    """Rows of `size` distinct codes in ascending order, drawn by `weights`."""
    n_codes = len(weights)
    if size == n_codes:
        return np.tile(np.arange(size, dtype=np.int32), (n_rows, 1))
    draw = _race if 4 * size >= n_codes else _redraw_repeats
    step = max(1, _CELLS_AT_ONCE // (4 * size))
    rows = np.empty((n_rows, size), dtype=np.int32)
    for start in range(0, n_rows, step):
        rows[start : start + step] = draw(rng, min(step, n_rows - start), size, weights)
    return rows


def _race(rng: np.random.Generator, n_rows: int, size: int, weights: Array) -> Array:
    arrival = rng.standard_exponential((n_rows, len(weights))) / weights
    return np.sort(np.argpartition(arrival, size - 1, axis=1)[:, :size], axis=1)


def _redraw_repeats(rng: np.random.Generator, n_rows: int, size: int, weights: Array) -> Array:
    n_codes = len(weights)
    chances = weights / weights.sum() if np.ptp(weights) else None
    rows = rng.choice(n_codes, (n_rows, size), p=chances)
    pending, attempt = np.arange(n_rows), 0
    while len(pending):
        part = np.sort(rows[pending], axis=1)
        repeated = part[:, 1:] == part[:, :-1]
        attempt += 1
        if attempt > _WEIGHTED_REDRAWS:  # the heavy codes are all taken, and would recur for ever
            chances = None
        part[:, 1:][repeated] = rng.choice(n_codes, int(repeated.sum()), p=chances)
        rows[pending] = part
        pending = pending[repeated.any(axis=1)]
    return rows


def coin_flips(rng: np.random.Generator, rates: Array, n_columns: int) -> tuple[Array, Array]:
    """Rows and columns of the heads among `n_columns` flips at each row's rate.

    Jumps from one head to the next by a geometric draw, so tails cost nothing.
    """
    row = np.flatnonzero(rates > 0)
    with np.errstate(divide="ignore"):
        mean_gap = -1 / np.log1p(-rates[row])
    column = np.full(len(row), -1.0)
    rows, columns = [row[:0]], [column[:0]]
    while len(row):
        column = column + 1 + np.floor(rng.standard_exponential(len(row)) * mean_gap)
        inside = np.flatnonzero(column < n_columns)
        row, column, mean_gap = row[inside], column[inside], mean_gap[inside]
        rows.append(row)
        columns.append(column)
    return np.concatenate(rows), np.concatenate(columns).astype(np.int32)


def indicator(rows: Array, columns: Array, shape: tuple[int, int]) -> sparse.csr_array:
    """A boolean matrix that is true at the given places."""
    return sparse.csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape=shape)
