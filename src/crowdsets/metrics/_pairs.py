"""Agreement by pair of annotators: alpha on the crowd's scale, and Cohen's kappa."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from scipy.special import ndtri

from crowdsets._annotations import Annotations
from crowdsets._engine.answers import Answers, Array, owners, pointers
from crowdsets.metrics._boxes import Boxes, too_rare
from crowdsets.metrics._disagreement import (
    Disagreement,
    alpha_from,
    expected_distances,
    share,
    with_margin,
)
from crowdsets.metrics._distances import DistanceLike, distance_name, make_distance
from crowdsets.metrics._inputs import (
    check_level,
    has_offers,
    pairable,
    scale_points,
    with_empty_as_class,
)
from crowdsets.metrics._meetings import Meetings, boxes_in_common, numbered, pair_table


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
    if distance_name(distance, paired) == "box":
        columns = _box_alpha(paired)
    else:
        columns = _answer_alpha(paired, answers, distance)
    return pair_table(paired, answers.annotator_ids, columns, min_items, annotators)


def _answer_alpha(answers: Answers, source: Annotations, distance: DistanceLike) -> Callable:
    measures = [make_distance(each, answers, source) for each in (distance, "jaccard")]
    expected = expected_distances(measures[0], answers.item_ptr).sum() / answers.n_answers

    def columns(met: Meetings) -> dict[str, Array]:
        apart, jaccard = (
            met.total(each.between(each.codes[met.first], each.codes[met.second])) / met.n_items
            for each in measures
        )
        return {"alpha": alpha_from(apart, expected), "raw_overlap": 1 - jaccard}

    return columns


def _box_alpha(answers: Answers) -> Callable:
    chance, _ = Boxes(answers, by_answer=True, pool_rare=True).chance()
    ticks, in_common = answers.tick_matrix(), boxes_in_common(answers)

    def columns(met: Meetings) -> dict[str, Array]:
        boxes = in_common(met.first, met.second)
        votes = (ticks[met.first] + ticks[met.second]) * boxes
        pair = met.pair[owners(votes.indptr)]
        apart, either = (np.bincount(pair, w, len(met.n_items)) for w in (votes.data == 1, None))
        alpha = alpha_from(apart, met.total(boxes @ chance))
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
    check_level(confidence)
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
        error = share(np.sqrt(met.total((observed - ratio[met.pair] * expected) ** 2)), chance)
        margin = np.where(met.n_items > 1, quantile * error, np.nan)
        kappa, low, high = with_margin(1 - ratio, margin)
        return {"kappa": kappa, "low": low, "high": high}

    return pair_table(paired, answers.annotator_ids, columns, min_items, annotators)


def _on_boxes(answers: Answers) -> Callable[[Meetings], Disagreement]:
    """A box on which two annotators tick at rates a and b is expected to differ by a + b - 2ab."""
    ticks, n_classes = answers.tick_matrix(), answers.n_classes
    in_common = boxes_in_common(answers) if has_offers(answers) else None

    def compare(met: Meetings) -> Disagreement:
        # Each box is coded 1 if the first ticked it, plus 2 if the second did.
        boxes = ticks[met.first] + 2 * ticks[met.second]
        if in_common:
            shown = in_common(met.first, met.second)
            boxes = boxes * shown + 4 * shown
        row, code = owners(boxes.indptr), boxes.data.astype(np.int8)
        x, y = code & 1, code >> 1 & 1
        keys, cell = numbered(met.pair[row] * n_classes + boxes.indices)
        pair = keys // max(n_classes, 1)
        size = met.n_items[pair]
        if in_common:
            rare = too_rare(np.bincount(cell), size)
            cell = np.where(rare, len(keys) + pair, np.arange(len(keys)))[cell]
            size = np.maximum(np.bincount(cell), 1)
        a, b = (np.bincount(cell, each, len(size)) / size for each in (x, y))
        expected = np.bincount(row, x * (1 - 2 * b)[cell] + y * (1 - 2 * a)[cell], len(met.pair))
        if in_common:
            expected = expected + np.bincount(row, (2 * a * b)[cell], len(met.pair))
        else:  # also the boxes that neither ticked, which are not listed
            expected = expected + np.bincount(pair, 2 * a * b, len(met.n_items))[met.pair]
        return Disagreement(np.bincount(row, x != y, len(met.pair)), expected)

    return compare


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
