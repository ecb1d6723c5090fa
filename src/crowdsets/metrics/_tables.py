"""Agreement by class and by pair of annotators."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral

import numpy as np
import pandas as pd
from scipy import sparse

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import objects, positions, shown
from crowdsets._engine.answers import Answers, Array, owners
from crowdsets._table import Table
from crowdsets.metrics._comparison import Comparison, alpha_from, answer_pairs, pairable
from crowdsets.metrics._similarity import DistinctSets, Similarity, jaccard, named_similarity

_MAX_ROWS = 5 * 10**7
_MAX_COMPARISONS = 2 * 10**9


def class_agreement(answers: Annotations) -> pd.DataFrame:
    """Agreement on each class, taken as a yes-or-no question.

    Items with fewer than two answers are left out.

    Parameters
    ----------
    answers : Annotations

    Returns
    -------
    DataFrame
        Indexed by class, with the columns

        - ``n_ticks``: how often the class was ticked.
        - ``alpha``: Krippendorff's alpha; 1 for a class that nobody or everybody ticked.
        - ``raw_agreement``: the chance that two answers on an item both tick it or both leave it.
        - ``positive_agreement``: the chance that another answer on the item repeats a tick;
          NaN for a class with no ticks.

    Examples
    --------
    >>> from crowdsets.datasets import make_multilabel_crowd
    >>> class_agreement(make_multilabel_crowd(n_classes=4).answers).shape
    (4, 4)
    """
    paired = pairable(answers)
    n_answers, n_classes = paired.n_answers, paired.n_classes
    votes = sparse.csr_array(
        (np.ones(len(paired.tick)), paired.tick.copy(), paired.tick_ptr[paired.item_ptr]),
        shape=(paired.n_items, n_classes),
    )
    votes.sum_duplicates()
    counts = np.diff(paired.item_ptr)[owners(votes.indptr)]
    n_ticks = np.bincount(paired.tick, minlength=n_classes)
    alone = np.bincount(votes.indices, votes.data * (counts - votes.data) / (counts - 1), n_classes)
    columns = {
        "n_ticks": n_ticks,
        "alpha": alpha_from(alone, n_ticks * ((n_answers - n_ticks) / (n_answers - 1))),
        "raw_agreement": 1 - 2 * alone / n_answers,
        "positive_agreement": 1 - alone / np.where(n_ticks, n_ticks, np.nan),
    }
    return Table(columns, index=pd.Index(answers.classes, name="class"))


def pairwise_agreement(
    answers: Annotations,
    distance: str = "masi",
    *,
    min_items: int = 1,
    annotators: Iterable[object] | None = None,
) -> pd.DataFrame:
    """Agreement of each pair of annotators, on the items that both answered.

    Parameters
    ----------
    answers : Annotations
    distance : {"masi", "jaccard", "exact"}, default="masi"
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
    similarity = named_similarity(distance)
    if not isinstance(min_items, Integral) or min_items < 1:
        raise ValueError(f"min_items must be a whole number of at least 1; got {min_items!r}.")
    paired = pairable(answers)
    wanted = np.bincount(paired.annotator, minlength=paired.n_annotators) >= min_items
    if annotators is not None:
        wanted &= _named(answers.annotator_ids, annotators)
    chosen = paired if wanted[paired.annotator].all() else paired.keep(wanted[paired.annotator])
    pair, n_items, sums = _pair_sums(chosen, wanted, similarity)
    if not (enough := n_items >= min_items).all():
        pair, n_items, sums = pair[enough], n_items[enough], sums[enough]

    ids = answers.annotator_ids[wanted]
    first, second = np.divmod(pair, max(1, len(ids)))
    expected = Comparison(paired).expected(similarity).sum() / paired.n_answers
    columns = {
        "annotator_a": pd.Index(ids).take(first),
        "annotator_b": pd.Index(ids).take(second),
        "n_items": n_items.astype(np.int64),
        "alpha": alpha_from(1 - sums.real / n_items, expected),
        "raw_overlap": sums.imag / n_items,
    }
    return Table(columns, copy=False)


def _named(ids: Array, names: Iterable[object]) -> Array:
    """A mask over `ids`."""
    if not pd.api.types.is_list_like(names):
        raise ValueError(f"annotators must be a list of ids; got {names!r}.")
    asked = objects(list(names))
    found = positions(asked, ids)
    if (found < 0).any():
        raise ValueError(
            f"Unknown annotators {shown(asked[found < 0])}; choose from answers.annotator_ids."
        )
    return np.bincount(found, minlength=len(ids)) > 0


def _pair_sums(
    answers: Answers, wanted: Array, similarity: Similarity
) -> tuple[Array, Array, Array]:
    """Each pair's number, its shared items, and its total similarity and overlap.

    The two totals are the parts of one complex number, so that one visit to memory adds both.
    """
    n_wanted, counts = int(wanted.sum()), np.diff(answers.item_ptr)
    n_comparisons = int(counts @ (counts - 1)) // 2
    n_rows = min(n_comparisons, n_wanted * (n_wanted - 1) // 2)
    if n_rows > _MAX_ROWS or n_comparisons > _MAX_COMPARISONS:
        raise ValueError(
            f"Up to {n_rows:,} pairs of annotators meet {n_comparisons:,} times; the limits are "
            f"{_MAX_ROWS:,} and {_MAX_COMPARISONS:,}. Choose some with annotators= or min_items=."
        )
    sets, code = DistinctSets(answers), (np.cumsum(wanted) - 1)[answers.annotator]
    # Where pairs meet often, a cell for every possible pair is smaller than a list of meetings.
    in_cells = n_wanted**2 <= 2 * n_comparisons
    n_items = np.zeros(n_wanted**2 if in_cells else 0, dtype=np.int32)
    sums, meetings = np.zeros(len(n_items), dtype=complex), []
    for _, rows, first, second in answer_pairs(answers.item_ptr, np.arange(answers.n_items)):
        ids, who = sets.of_answer[rows], code[rows]
        pair = ((who * n_wanted).take(first, 1) + who.take(second, 1)).ravel()
        left, right = ids.take(first, 1).ravel(), ids.take(second, 1).ravel()
        both = np.empty(len(pair), dtype=complex)
        both.real, both.imag = (sets.compare(each, left, right) for each in (similarity, jaccard))
        if in_cells:
            np.add.at(n_items, pair, np.int32(1))
            np.add.at(sums, pair, both)
        else:
            meetings.append((pair, both))
    if not meetings:
        met = np.flatnonzero(n_items > 0)
        return met, n_items[met], sums[met]
    pair, both = map(np.concatenate, zip(*meetings, strict=True))
    met, row = np.unique(pair, return_inverse=True)
    sums = np.zeros(len(met), dtype=complex)
    np.add.at(sums, row, both)
    return met, np.bincount(row), sums
