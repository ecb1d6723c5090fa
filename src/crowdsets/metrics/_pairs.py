"""Agreement by pair of annotators: alpha on the crowd's scale, and Cohen's kappa."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from crowdsets._annotations import Annotations
from crowdsets._engine.answers import Answers, Array, pointers
from crowdsets._estimators.parameters import COUNT
from crowdsets._table import Table
from crowdsets.metrics._boxes import Boxes, Disagreement, alpha_from, share, too_rare, with_bounds
from crowdsets.metrics._distances import Distance, DistanceLike, make_measure, set_distance
from crowdsets.metrics._inputs import (
    CONFIDENCE,
    chosen_annotators,
    has_offers,
    pairable,
    scale_points,
    with_empty_as_class,
)
from crowdsets.metrics._overlaps import batches, jaccard

_MAX_ROWS = 5 * 10**7
_MAX_MEETINGS = 2 * 10**9
_AT_ONCE = 2**16


@dataclass(frozen=True)
class Meetings:
    """All the meetings of some pairs of annotators. A meeting is their two answers on one item."""

    first: Array  # the position of one answer,
    second: Array  # of the other,
    pair: Array  # and their pair's number in this batch
    n_items: Array  # for each pair
    shown: sparse.csr_array | None  # the boxes that both answers were shown, if offers differ

    def total(self, values: Array) -> Array:
        """The sum over each pair's meetings."""
        return np.bincount(self.pair, values, len(self.n_items))

    def ticks(self, matrix: sparse.csr_array) -> list[sparse.csr_array]:
        """The first and the second answers' rows of the tick matrix, on the boxes of both."""
        both = [matrix[self.first], matrix[self.second]]
        return both if self.shown is None else [each * self.shown for each in both]


def pairwise_agreement(
    answers: Annotations,
    distance: DistanceLike = "masi",
    *,
    min_items: int = 1,
    annotators: Iterable[object] | None = None,
) -> pd.DataFrame:
    """Agreement of each pair of annotators, on the items that both answered.

    Parameters
    ----------
    answers : Annotations
    distance : str or function, default="masi"
        See `krippendorff_alpha`.
    min_items : int, default=1
        Leave out the pairs that share fewer items.
    annotators : list of ids, optional
        Compare only these annotators with each other.

    Returns
    -------
    DataFrame
        One row a pair, in the order of ``answers.annotator_ids``, with the columns

        - ``annotator_a``, ``annotator_b``: their ids.
        - ``n_items``: how many items both answered.
        - ``alpha``: one minus their mean distance over the whole crowd's expected disagreement.
          All pairs are thus on one scale, even those that share a single item.
        - ``raw_overlap``: their mean Jaccard overlap.

    Examples
    --------
    >>> from crowdsets.datasets import make_multilabel_crowd
    >>> table = pairwise_agreement(make_multilabel_crowd(50, 3).answers)
    >>> table[["annotator_a", "annotator_b", "n_items"]].to_numpy().tolist()
    [[0, 1, 50], [0, 2, 50], [1, 2, 50]]
    """
    paired = pairable(answers)
    _, measure = make_measure(distance, paired, answers)
    columns = _box_alpha(paired, measure) if isinstance(measure, Boxes) else _set_alpha(measure)
    return pair_table(paired, answers.annotator_ids, columns, min_items, annotators)


def _set_alpha(distance: Distance) -> Callable:
    expected = distance.expected().sum() / len(distance.codes)
    overlap = set_distance(distance.answers, jaccard)

    def columns(met: Meetings) -> dict[str, Array]:
        apart, unshared = (
            met.total(each.between(each.codes[met.first], each.codes[met.second])) / met.n_items
            for each in (distance, overlap)
        )
        return {"alpha": alpha_from(apart, expected), "raw_overlap": 1 - unshared}

    return columns


def _box_alpha(answers: Answers, boxes: Boxes) -> Callable:
    ticks = answers.tick_matrix()

    def columns(met: Meetings) -> dict[str, Array]:
        x, y = met.ticks(ticks)
        apart, either = (met.total(np.diff(each.indptr)) for each in (x != y, x + y))
        alpha = alpha_from(apart, met.total(met.shown @ boxes.chance))
        return {"alpha": alpha, "raw_overlap": alpha_from(apart, either)}

    return columns


def cohen_kappa(
    answers: Annotations,
    weights: str | None = None,
    *,
    confidence: float = 0.95,
    min_items: int = 1,
    annotators: Iterable[object] | None = None,
) -> pd.DataFrame:
    """Cohen's kappa for each pair of annotators, on the items that both answered.

    With one tick an answer the classes are the categories. With several, each box that both were
    shown is a yes-or-no question, and the disagreement is summed over the classes.

    Parameters
    ----------
    answers : Annotations
    weights : {"linear", "quadratic"}, optional
        Weigh a disagreement by the difference of its two points on a scale, or by its square.
        The classes must be numbers, also as text, or declared in their order.
    confidence : float, default=0.95
        The level of the intervals.
    min_items, annotators
        As in `pairwise_agreement`.

    Returns
    -------
    DataFrame
        One row a pair: ``annotator_a``, ``annotator_b`` and ``n_items``, as in
        `pairwise_agreement`; ``kappa``, which is NaN if all their answers are the same (0/0); and
        ``low`` and ``high``, which are also NaN for a single item.

    Examples
    --------
    >>> from crowdsets import Annotations
    >>> answers = Annotations.from_array([[0, 0], [1, 2], [2, 2], [2, 1], [0, 0]])
    >>> [cohen_kappa(answers, w)["kappa"].round(3).item() for w in (None, "quadratic")]
    [0.375, 0.75]
    """
    CONFIDENCE.check("confidence", confidence)
    if weights not in (None, "linear", "quadratic"):
        raise ValueError(f"weights must be None, 'linear' or 'quadratic'; got {weights!r}.")
    paired, quantile = pairable(answers), ndtri((1 + confidence) / 2)
    if weights is None:
        compare = _on_boxes(with_empty_as_class(paired))
    else:
        points = scale_points(paired, answers, f"weights={weights!r}")
        compare = _on_scale(points, squared=weights == "quadratic")

    def columns(met: Meetings) -> dict[str, Array]:
        observed, expected = compare(met)
        chance = met.total(expected)
        ratio = share(met.total(observed), chance)
        squares = met.total((observed - ratio[met.pair] * expected) ** 2)
        squares = np.where(met.n_items > 1, squares, np.nan)
        kappa, low, high = with_bounds(ratio, chance, squares, quantile)
        return {"kappa": kappa, "low": low, "high": high}

    return pair_table(paired, answers.annotator_ids, columns, min_items, annotators)


def _on_boxes(answers: Answers) -> Callable[[Meetings], Disagreement]:
    """A box on which two annotators tick at rates a and b is expected to differ by a + b - 2ab."""
    ticks = answers.tick_matrix()

    def compare(met: Meetings) -> Disagreement:
        x, y = met.ticks(ticks)
        observed = np.diff((x != y).indptr)
        if met.shown is None:  # the boxes that neither ticked are not listed, so go by the means
            _, x, y = _by_pair(met, x, y)
            across = (x @ y.sum(axis=0) + y @ x.sum(axis=0)) / met.n_items[met.pair]
            mean = (met.total(across) / met.n_items)[met.pair]
            return Disagreement(observed, np.diff(x.indptr + y.indptr) - 2 * across + mean)
        pair, x, y, shown = _by_pair(met, x, y, met.shown)
        rare = too_rare(times := shown.sum(axis=0), met.n_items[pair])
        group = np.where(rare, len(pair) + pair, np.arange(len(pair)))
        size = np.maximum(np.bincount(group, times), 1)
        a, b = ((np.bincount(group, each.sum(axis=0)) / size)[group] for each in (x, y))
        return Disagreement(observed, x @ (1 - 2 * b) + y @ (1 - 2 * a) + shown @ (2 * a * b))

    return compare


def _by_pair(met: Meetings, *matrices: sparse.csr_array) -> list:
    """The pair of each column, and the matrices with each pair's own copy of the classes."""
    n_rows, n_classes = matrices[0].shape
    columns = [np.repeat(met.pair * n_classes, np.diff(m.indptr)) + m.indices for m in matrices]
    if len(met.n_items) * n_classes <= 4 * sum(map(len, columns)):
        used = np.arange(len(met.n_items) * n_classes)
    else:
        codes, used = pd.factorize(np.concatenate(columns))
        columns = np.split(codes, np.cumsum([m.nnz for m in matrices[:-1]]))
    return [used // max(n_classes, 1)] + [
        sparse.csr_array((m.data, own, m.indptr), (n_rows, len(used)))
        for m, own in zip(matrices, columns, strict=True)
    ]


def _on_scale(points: Array, squared: bool) -> Callable[[Meetings], Disagreement]:
    points, mean_gap = points / (np.ptp(points) or 1), _mean_square if squared else _mean_difference

    def compare(met: Meetings) -> Disagreement:
        origin = np.empty(len(met.n_items))  # a point of the pair's own, so that 0/0 is exact
        origin[met.pair] = points[met.first]
        x, y = (points[each] - origin[met.pair] for each in (met.first, met.second))
        across = mean_gap(x, y, met) + mean_gap(y, x, met)
        expected = across - (met.total(across) / met.n_items / 2)[met.pair]
        return Disagreement(np.abs(x - y) ** (1 + squared), expected)

    return compare


def _mean_square(x: Array, y: Array, met: Meetings) -> Array:
    """Each x's mean squared difference from the y of its pair."""
    mean = (met.total(y) / met.n_items)[met.pair]
    return (x - mean) ** 2 + (met.total((y - mean) ** 2) / met.n_items)[met.pair]


def _mean_difference(x: Array, y: Array, met: Meetings) -> Array:
    """Each x's mean absolute difference from the y of its pair. All lie from -1 to 1."""
    keys = 4 * met.pair + y
    order, offsets = np.argsort(keys), pointers(met.n_items)
    running = np.append(0, np.cumsum(y[order]))
    start, stop = offsets[met.pair], offsets[met.pair + 1]
    cut = np.searchsorted(keys[order], 4 * met.pair + x)
    gaps = x * (2 * cut - start - stop) + running[start] + running[stop] - 2 * running[cut]
    return gaps / (stop - start)


def _numbered(keys: Array) -> tuple[Array, Array]:
    """The distinct keys in order, and the position of each key among them."""
    if not len(keys) or np.ptp(keys) > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    lowest = keys.min()
    present = np.bincount(keys - lowest) > 0
    return np.flatnonzero(present) + lowest, (np.cumsum(present) - 1)[keys - lowest]


def pair_table(
    answers: Answers,
    ids: Array,
    columns: Callable[[Meetings], dict[str, Array]],
    min_items: int,
    annotators: Iterable[object] | None,
) -> pd.DataFrame:
    """A row for each pair: their ids, their items, and what `columns` makes of their meetings."""
    COUNT.check("min_items", min_items)
    wanted = np.bincount(answers.annotator, minlength=len(ids)) >= min_items
    if annotators is not None:
        wanted &= chosen_annotators(ids, annotators)
    offered = answers.offer_matrix().astype(bool) if has_offers(answers) else None
    parts, shown = [], None
    for first, second in _answer_pairs(answers, wanted):
        if offered is not None:
            shown = offered[first] * offered[second]
            met = np.diff(shown.indptr) > 0
            first, second, shown = first[met], second[met], shown[met]
        keys = answers.annotator[first].astype(np.int64) * len(ids) + answers.annotator[second]
        keys, pair = _numbered(keys)
        n_items = np.bincount(pair)
        part = {"pair": keys, "n_items": n_items}
        part |= columns(Meetings(first, second, pair, n_items, shown))
        enough = n_items >= min_items
        parts.append(part if enough.all() else {name: v[enough] for name, v in part.items()})
    table = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    a, b = (pd.Index(ids).take(each) for each in np.divmod(table.pop("pair"), len(ids)))
    return Table({"annotator_a": a, "annotator_b": b} | table, copy=False)


def _answer_pairs(answers: Answers, wanted: Array) -> Iterator[tuple[Array, Array]]:
    """The positions of two wanted answers on one item, for a few first annotators at a time."""
    kept = wanted[answers.annotator]
    position, item_ptr = np.flatnonzero(kept), pointers(kept)[answers.item_ptr]
    n_later = np.repeat(item_ptr[1:], np.diff(item_ptr)) - np.arange(len(position)) - 1
    n_meetings, n_wanted = int(n_later.sum()), int(wanted.sum())
    n_rows = min(n_meetings, n_wanted * (n_wanted - 1) // 2)
    if n_rows > _MAX_ROWS or n_meetings > _MAX_MEETINGS:
        raise ValueError(
            f"Up to {n_rows:,} pairs of annotators meet {n_meetings:,} times; the limits are "
            f"{_MAX_ROWS:,} and {_MAX_MEETINGS:,}. Choose some with annotators= or min_items=."
        )
    annotator = answers.annotator[position]
    order, own = np.argsort(annotator, kind="stable"), pointers(np.bincount(annotator))
    for start, stop in list(batches(pointers(n_later[order])[own], _AT_ONCE)) or [(0, 0)]:
        first = order[own[start] : own[stop]]
        counts = n_later[first]
        offsets = pointers(counts)
        second = np.arange(offsets[-1]) + np.repeat(first + 1 - offsets[:-1], counts)
        yield np.repeat(position[first], counts), position[second]
