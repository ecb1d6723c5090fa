"""Krippendorff's alpha, and a report that helps to read it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from html import escape
from numbers import Integral

import numpy as np
from sklearn.utils import check_random_state

from crowdsets._annotations import Annotations
from crowdsets._engine.answers import Array
from crowdsets.metrics._boxes import Boxes
from crowdsets.metrics._disagreement import (
    Disagreement,
    alpha_from,
    expected_distances,
    observed_distances,
)
from crowdsets.metrics._distances import DistanceLike, distance_name, make_distance
from crowdsets.metrics._inputs import check_level, pairable

_MAX_BOOTSTRAP_UNITS = 2000


class _Comparison:
    """The disagreement among whole answers or, where they were shown different boxes, boxes."""

    def __init__(self, source: Annotations, distance: DistanceLike) -> None:
        self.source, self.answers = source, pairable(source)
        self.name = distance_name(distance, self.answers)
        if self.name == "box":
            parts = self.boxes.by_item(*self.boxes.chance())
            self.parts, self.weight, self.exact = parts, self.boxes.weight.sum(), True
        else:
            measure, item_ptr = make_distance(distance, self.answers, source), self.answers.item_ptr
            self.parts = Disagreement(
                observed_distances(measure, item_ptr), expected_distances(measure, item_ptr)
            )
            self.weight, self.exact = self.answers.n_answers, measure.exact

    @cached_property
    def boxes(self) -> Boxes:
        return Boxes(self.answers, by_answer=True, pool_rare=True)

    def raw_overlap(self) -> float:
        if self.name == "box":
            ticks, alone = self.boxes.n_ticks.sum(), self.boxes.observed.sum() / 2
            return float(alpha_from(2 * alone, ticks + alone))
        apart = self.parts.observed
        if self.name != "jaccard":
            jaccard = make_distance("jaccard", self.answers, self.source)
            apart = observed_distances(jaccard, self.answers.item_ptr)
            self.exact &= jaccard.exact
        return float(1 - apart.sum() / self.weight)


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
    observed, expected = _Comparison(answers, distance).parts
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
    check_level(confidence)
    if not isinstance(n_resamples, Integral) or not 2 <= n_resamples <= 10**6:
        raise ValueError(f"n_resamples must be a whole number, 2 to 10^6; got {n_resamples!r}.")
    rng = check_random_state(random_state)

    comparison = _Comparison(answers, distance)
    observed, expected = (part.sum() for part in comparison.parts)
    raw_overlap, n_items = comparison.raw_overlap(), comparison.answers.n_items
    low = high = np.nan
    if n_items > 1:
        alphas = _resampled_alphas(rng, n_resamples, comparison.parts)
        low, high = np.quantile(alphas, [(1 - confidence) / 2, (1 + confidence) / 2])
    return AgreementReport(
        alpha=float(alpha_from(observed, expected)),
        interval=(float(low), float(high)),
        confidence=float(confidence),
        raw_overlap=raw_overlap,
        observed_disagreement=float(observed / comparison.weight),
        expected_disagreement=float(expected / comparison.weight),
        distance=comparison.name,
        n_items=n_items,
        n_answers=comparison.answers.n_answers,
        n_items_left_out=len(answers) - n_items,
        exact=comparison.exact,
    )


def _resampled_alphas(rng: np.random.RandomState, n_resamples: int, parts: Disagreement) -> Array:
    """Alpha on items drawn with replacement.

    A resample needs only two sums over items, so many items can be dealt into random groups and
    the groups resampled.
    """
    n_units = min(len(parts.observed), _MAX_BOOTSTRAP_UNITS)
    unit = rng.permutation(len(parts.observed)) % n_units
    totals = np.array([np.bincount(unit, values) for values in parts])
    draws = (
        np.bincount(rng.randint(n_units, size=n_units), None, n_units) for _ in range(n_resamples)
    )
    return alpha_from(*np.transpose([totals @ weights for weights in draws]))
