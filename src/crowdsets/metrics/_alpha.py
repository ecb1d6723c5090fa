"""Krippendorff's alpha, and a report that helps to read it."""

from dataclasses import dataclass
from html import escape

import numpy as np
from sklearn.utils import check_random_state

from crowdsets._annotations import Annotations
from crowdsets._engine.answers import Array
from crowdsets._estimators.parameters import COUNT
from crowdsets.metrics._boxes import Boxes, Disagreement, alpha_from
from crowdsets.metrics._distances import DistanceLike, make_measure, set_distance
from crowdsets.metrics._inputs import CONFIDENCE, pairable
from crowdsets.metrics._overlaps import jaccard

_MAX_BOOTSTRAP_UNITS = 2000


def krippendorff_alpha(answers: Annotations, distance: DistanceLike = "masi") -> float:
    """Agreement beyond chance: 1 is perfect, 0 is chance, and below 0 is worse than chance.

    Any overlap between annotators works; items with fewer than two answers are left out.

    Parameters
    ----------
    answers : Annotations
    distance : str or function, default="masi"
        Between sets: "jaccard" is one minus intersection over union. "masi" first multiplies
        that share by 2/3 if one set lies inside the other and by 1/3 if they cross. "exact", or
        "nominal", is 0 for equal sets and otherwise 1. Two empty sets are at distance 0. Where
        answers were shown different boxes, all of these compare box by box.

        On a scale, with one tick an answer: "interval" is the squared difference, and "ordinal"
        that of the ranks. The classes must be numbers, also as text, or declared in their order.

        A function gets two different answers and gives their distance, which is used as it is.
        They come as classes if every answer has one tick, and otherwise as frozensets.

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
    observed, expected = make_measure(distance, pairable(answers), answers)[1].by_item()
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
        Its name; "custom" for a function, and "box" where answers were shown different boxes.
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
            "The answers were shown different boxes, so each box is compared on its own, among "
            "those who were shown it.": self.distance == "box",
        }
        return tuple(note for note, true in applies.items() if true)

    def _rows(self) -> dict[str, str]:
        low, high = self.interval
        interval = "none" if np.isnan(low) else f"{low:.3f} to {high:.3f}"
        return {
            "Krippendorff's alpha": f"{self.alpha:.3f} ({self.distance} distance)",
            f"{100 * self.confidence:g}% interval": interval,
            "Raw Jaccard overlap": f"{self.raw_overlap:.3f}",
            "Items": f"{self.n_items:,} with {self.n_answers:,} answers "
            f"({self.n_items_left_out:,} with fewer than two left out)",
        }

    def __repr__(self) -> str:
        return "\n".join([*(f"{k:22}{v}" for k, v in self._rows().items()), *self.notes])

    def _repr_html_(self) -> str:
        row = '<tr><th style="text-align:left">{}</th><td style="text-align:left">{}</td></tr>'
        rows = "".join(row.format(escape(k), escape(v)) for k, v in self._rows().items())
        return f"<table>{rows}</table>" + "".join(f"<p>{escape(note)}</p>" for note in self.notes)


def agreement_report(
    answers: Annotations,
    distance: DistanceLike = "masi",
    *,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | np.random.RandomState | None = 0,
) -> AgreementReport:
    """Krippendorff's alpha with its bootstrap interval, the raw overlap and the counts.

    Parameters
    ----------
    answers : Annotations
    distance : str or function, default="masi"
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
    CONFIDENCE.check("confidence", confidence)
    if not COUNT.accepts(n_resamples) or not 2 <= n_resamples <= 10**6:
        raise ValueError(f"n_resamples must be a whole number, 2 to 10^6; got {n_resamples!r}.")
    rng, paired = check_random_state(random_state), pairable(answers)
    name, measure = make_measure(distance, paired, answers)
    parts = measure.by_item()
    observed, expected = parts.observed.sum(), parts.expected.sum()
    overlap = measure if name in ("jaccard", "box") else set_distance(paired, jaccard)
    if isinstance(overlap, Boxes):
        weight, union = overlap.weight.sum(), overlap.n_ticks.sum() + observed / 2
        raw_overlap = alpha_from(observed, union)
    else:
        weight = paired.n_answers
        raw_overlap = 1 - (observed if overlap is measure else overlap.observed().sum()) / weight
    low = high = np.nan
    if paired.n_items > 1:
        alphas = _resampled_alphas(rng, n_resamples, parts)
        low, high = np.quantile(alphas, [(1 - confidence) / 2, (1 + confidence) / 2])
    return AgreementReport(
        alpha=float(alpha_from(observed, expected)),
        interval=(float(low), float(high)),
        confidence=float(confidence),
        raw_overlap=float(raw_overlap),
        observed_disagreement=float(observed / weight),
        expected_disagreement=float(expected / weight),
        distance=name,
        n_items=paired.n_items,
        n_answers=paired.n_answers,
        n_items_left_out=len(answers) - paired.n_items,
        exact=measure.exact and overlap.exact,
    )


def _resampled_alphas(rng: np.random.RandomState, n_resamples: int, parts: Disagreement) -> Array:
    """Alpha on items drawn with replacement.

    A resample needs only two sums over items, so many items can be dealt into random groups and
    the groups resampled.
    """
    n_units = min(len(parts.observed), _MAX_BOOTSTRAP_UNITS)
    unit = rng.permutation(len(parts.observed)) % n_units
    totals = np.array([np.bincount(unit, values) for values in parts])
    sums = [totals.take(rng.randint(n_units, size=n_units), 1).sum(1) for _ in range(n_resamples)]
    return alpha_from(*np.transpose(sums))
