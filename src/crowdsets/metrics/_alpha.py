"""Krippendorff's alpha for sets, and a report that helps to read it."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_random_state

from crowdsets._annotations import Annotations
from crowdsets._engine.answers import Array
from crowdsets.metrics._comparison import Comparison, alpha_from, pairable
from crowdsets.metrics._similarity import jaccard, named_similarity

_MAX_BOOTSTRAP_UNITS = 2000


def krippendorff_alpha(answers: Annotations, distance: str = "masi") -> float:
    """Agreement beyond chance: 1 is perfect, 0 is chance, and below 0 is worse than chance.

    Any overlap between annotators works; items with fewer than two answers are left out.

    Parameters
    ----------
    answers : Annotations
    distance : {"masi", "jaccard", "exact"}, default="masi"
        The distance between two sets. "jaccard" is one minus intersection over union. "masi"
        first multiplies that share by 2/3 if one set lies inside the other and by 1/3 if they
        cross. "exact" is 0 for equal sets and otherwise 1. Two empty sets are at distance 0.

    Returns
    -------
    float
        1.0 if all the answers compared are the same, where the formula gives 0/0.

    See Also
    --------
    agreement_report : Alpha with its interval and the raw overlap.

    Notes
    -----
    The result is exact, except on many thousands of distinct sets that are also large. There
    it is estimated from millions of pairs, and `agreement_report` says so.

    Examples
    --------
    >>> import pandas as pd
    >>> from crowdsets import Annotations
    >>> frame = pd.DataFrame({"item": [1, 1, 2, 2], "annotator": ["A", "B", "A", "B"]})
    >>> frame["labels"] = [["cat"], ["cat", "dog"], ["fox"], ["fox"]]
    >>> round(krippendorff_alpha(Annotations.from_long(frame)), 3)
    0.571
    """
    similarity = named_similarity(distance)
    comparison = Comparison(pairable(answers))
    observed, expected = comparison.observed(similarity), comparison.expected(similarity)
    return float(alpha_from(observed.sum(), expected.sum()))


@dataclass(frozen=True, repr=False)
class AgreementReport:
    """Krippendorff's alpha with what it takes to read it.

    Attributes
    ----------
    alpha : float
    interval : (float, float)
        The bootstrap interval over items; NaN if there is only one item.
    confidence : float
        The interval's level.
    raw_overlap : float
        The mean Jaccard overlap of two answers on one item, with no correction for chance.
    observed_disagreement, expected_disagreement : float
        The mean distance of two answers on one item, and of any two answers.
    distance : str
    n_items, n_answers : int
        The items with two or more answers, and their answers.
    n_items_left_out : int
        The items with fewer.
    exact : bool
        False if the figures were estimated from a sample of the pairs of answers.
    notes : tuple of str
        The reasons for values that may surprise.
    """

    alpha: float
    interval: tuple[float, float]
    confidence: float
    raw_overlap: float
    observed_disagreement: float
    expected_disagreement: float
    distance: str
    n_items: int
    n_answers: int
    n_items_left_out: int
    exact: bool

    @property
    def notes(self) -> tuple[str, ...]:
        applies = {
            "All answers are the same, so the formula gives 0/0; that is reported as 1.": (
                self.expected_disagreement == 0
            ),
            "With one item, chance is judged from that item's own answers, so alpha is 0 unless "
            "they are all the same, and there is no interval.": self.n_items == 1,
            "The sets are too many and too large to compare in full, so the figures come from "
            "a sample of millions of pairs.": not self.exact,
        }
        return tuple(note for note, true in applies.items() if true)

    def __repr__(self) -> str:
        low, high = self.interval
        interval = "none" if np.isnan(low) else f"{low:.3f} to {high:.3f}"
        lines = [
            f"Krippendorff's alpha  {self.alpha:.3f} ({self.distance} distance)",
            f"{f'{100 * self.confidence:g}% interval':22}{interval}",
            f"Raw Jaccard overlap   {self.raw_overlap:.3f}",
            f"Items                 {self.n_items:,} with {self.n_answers:,} answers "
            f"({self.n_items_left_out:,} with fewer than two left out)",
        ]
        return "\n".join([*lines, *self.notes])


def agreement_report(
    answers: Annotations,
    distance: str = "masi",
    *,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | np.random.RandomState | None = 0,
) -> AgreementReport:
    """Krippendorff's alpha with its bootstrap interval, the raw overlap and the counts.

    Parameters
    ----------
    answers : Annotations
    distance : {"masi", "jaccard", "exact"}, default="masi"
        See `krippendorff_alpha`.
    confidence : float, default=0.95
        The level of the interval.
    n_resamples : int, default=1000
        How often the items are resampled.
    random_state : int, RandomState or None, default=0
        The seed of the resampling.

    Returns
    -------
    AgreementReport

    Examples
    --------
    >>> from crowdsets.datasets import make_multilabel_crowd
    >>> crowd = make_multilabel_crowd(300, ratio=(1, 0, 0), answers_per_item=3, random_state=0)
    >>> report = agreement_report(crowd.answers)
    >>> report.interval[0] < report.alpha < report.interval[1] < report.raw_overlap
    True
    """
    similarity = named_similarity(distance)
    if not isinstance(confidence, Real) or not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95; got {confidence!r}.")
    if not isinstance(n_resamples, Integral) or not 2 <= n_resamples <= 10**6:
        raise ValueError(f"n_resamples must be a whole number, 2 to 10^6; got {n_resamples!r}.")
    rng = check_random_state(random_state)

    comparison = Comparison(pairable(answers))
    observed, expected = comparison.observed(similarity), comparison.expected(similarity)
    apart = observed if similarity is jaccard else comparison.observed(jaccard)
    n_items, n_answers = len(observed), int(comparison.counts.sum())
    low = high = np.nan
    if n_items > 1:
        alphas = _resampled_alphas(rng, n_resamples, comparison.counts, observed, expected)
        low, high = np.quantile(alphas, [(1 - confidence) / 2, (1 + confidence) / 2])
    return AgreementReport(
        alpha=float(alpha_from(observed.sum(), expected.sum())),
        interval=(float(low), float(high)),
        confidence=float(confidence),
        raw_overlap=float(1 - apart.sum() / n_answers),
        observed_disagreement=float(observed.sum() / n_answers),
        expected_disagreement=float(expected.sum() / n_answers),
        distance=similarity.__name__,
        n_items=n_items,
        n_answers=n_answers,
        n_items_left_out=len(answers) - n_items,
        exact=comparison.exact,
    )


def _resampled_alphas(
    rng: np.random.RandomState, n_resamples: int, counts: Array, observed: Array, expected: Array
) -> Array:
    """Alpha on items drawn with replacement.

    Expected disagreement is quadratic in the items' weights; its first-order change is twice that
    of the mean distance to the original answers. A resample then needs only three sums over items,
    so many items can be dealt into random groups and the groups resampled.
    """
    n_units = min(len(counts), _MAX_BOOTSTRAP_UNITS)
    unit = rng.permutation(len(counts)) % n_units
    totals = np.array([np.bincount(unit, values) for values in (counts, observed, expected)])
    draws = (
        np.bincount(rng.randint(n_units, size=n_units), None, n_units) for _ in range(n_resamples)
    )
    n_answers, within, across = np.transpose([totals @ weights for weights in draws])
    return alpha_from(within, 2 * across - n_answers * expected.sum() / counts.sum())
