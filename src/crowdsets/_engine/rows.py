"""Row-wise arithmetic on items x classes arrays, where NumPy's own is slow along a short axis."""

from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Array

CERTAIN = 600.0  # log-odds that no answers outweigh, and whose exponential is still finite
TINY = 1e-300  # keeps zeros out of logarithms
TIE = 1e-12  # probabilities this close are equal, whatever order they were summed in
ROWS_AS_ONE = 256


def row_sums(matrix: Array) -> Array:
    return matrix @ np.ones(matrix.shape[-1])


def column_sums(matrix: Array) -> Array:
    return np.ones(len(matrix)) @ matrix


def row_maxima(matrix: Array) -> Array:
    return matrix.max(axis=1) if matrix.shape[1] > 24 else reduce(np.maximum, matrix.T).copy()


def by_column(operation: np.ufunc, row: Array, matrix: Array) -> None:
    """``matrix[:] = operation(row, matrix)``, with many rows laid end to end as one."""
    whole = len(matrix) - len(matrix) % ROWS_AS_ONE if matrix.flags.c_contiguous else 0
    if whole:
        wide = matrix[:whole].reshape(-1, ROWS_AS_ONE * len(row))
        operation(np.broadcast_to(row, (ROWS_AS_ONE, len(row))).ravel(), wide, out=wide)
    operation(row, matrix[whole:], out=matrix[whole:])


def softmax_rows(scores: Array) -> tuple[Array, Array]:
    """Normalised exponentials of each row, in place, and the log of each row's sum."""
    shift: Array | float = 0.0
    if scores.size and not -CERTAIN < scores.min() <= scores.max() < CERTAIN:
        shift = row_maxima(scores)
        scores -= shift[:, None]
    total = row_sums(np.exp(scores, out=scores))
    scores *= (1 / total)[:, None]
    return scores, np.log(total) + shift


def logistic(log_odds: Array, offset: Array | None = None) -> tuple[Array, float]:
    """The probabilities of ``log_odds + offset``, in place, and the sum of ``log(1 + odds)``.

    `offset` has an entry per column. The passes are few and all stay within one array.
    """
    values = np.ascontiguousarray(log_odds)
    by_column(np.subtract, np.zeros(values.shape[1]) if offset is None else -offset, values)
    top = max(values.max(initial=0), 0) + 1
    if top > CERTAIN:
        np.minimum(values, CERTAIN, out=values)
    log_sum = -np.einsum("ij->", values)
    np.exp(values, out=values)
    values += 1
    # One logarithm serves as many factors as cannot overflow together.
    flat, group = values.ravel(), int(np.clip(CERTAIN // top, 1, 16))
    whole = len(flat) - len(flat) % group
    log_sum += np.log(flat[:whole].reshape(group, -1).prod(axis=0)).sum()
    log_sum += np.log(flat[whole:]).sum()
    return np.divide(1, values, out=values), float(log_sum)


def entries(matrix: Any, rows: Array, columns: Array) -> Array:
    """``matrix[rows, columns]``. Converting a sparse product sorts it, which makes that quick."""
    if not len(rows):
        return np.zeros(0)
    if sparse.issparse(matrix):
        matrix = matrix.tocsr() if matrix.format == "csc" else matrix.tocsc()
    return matrix[rows, columns]
