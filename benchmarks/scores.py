"""Scores of probabilities against the truth, and how they are printed.

`truth` is a class code for each item, or a 0/1 matrix for multi-label; `proba` is items x classes.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

FLOOR = 1e-6
_TIE = 1e-9
_BINS = 10


class Scores(NamedTuple):
    quality: float  # accuracy, or micro-F1 for multi-label
    log_loss: float
    calibration_error: float
    overconfidence: float


def credit(truth: np.ndarray, proba: np.ndarray) -> np.ndarray:
    """Each item's chance of being right if ties for the top class were broken at random."""
    top = proba >= proba.max(axis=1, keepdims=True) - _TIE
    return top[np.arange(len(truth)), truth] / top.sum(axis=1)


def accuracy(truth: np.ndarray, proba: np.ndarray) -> float:
    """Accuracy with ties split."""
    return float(credit(truth, proba).mean())


def micro_f1(truth: np.ndarray, proba: np.ndarray) -> float:
    """F1 over all items and labels of the decisions ``proba > 0.5``."""
    decided = proba > 0.5
    positives = decided.sum() + truth.sum()
    return float(2 * truth[decided].sum() / positives) if positives else 1.0


def log_loss(truth: np.ndarray, proba: np.ndarray) -> float:
    """Mean of -log(probability of the truth), floored; per label for multi-label."""
    if truth.ndim == 2:
        of_truth = np.where(truth, proba, 1 - proba)
    else:
        of_truth = proba[np.arange(len(truth)), truth]
    return float(-np.log(np.maximum(of_truth, FLOOR)).mean())


def calibration_error(truth: np.ndarray, proba: np.ndarray) -> float:
    """Mean gap between claimed and real frequency, in ten equal-width bins weighted by size.

    The claims are those for the top class, or for every label in the multi-label case.
    """
    if truth.ndim == 2:
        claimed, real = proba.ravel(), truth.ravel()
    else:
        claimed, real = proba.max(axis=1), credit(truth, proba)
    bins = np.minimum((claimed * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, claimed - real)).sum() / len(claimed))


def overconfidence(truth: np.ndarray, proba: np.ndarray) -> float:
    """Mean confidence less accuracy: of the top class, or of every label's yes or no."""
    if truth.ndim == 2:
        truth, proba = truth.ravel(), np.column_stack([1 - proba.ravel(), proba.ravel()])
    return float(proba.max(axis=1).mean()) - accuracy(truth, proba)


def score(truth: np.ndarray, proba: np.ndarray) -> Scores:
    """All the scores."""
    quality = micro_f1 if truth.ndim == 2 else accuracy
    measures = quality, log_loss, calibration_error, overconfidence
    return Scores(*(measure(truth, proba) for measure in measures))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a markdown table, each row as soon as it is ready; floats get three decimals."""
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


@dataclass(frozen=True)
class Target:
    """A measured figure and the limit that it should reach or, with `at_most`, stay within."""

    name: str
    value: float
    limit: float
    at_most: bool = False

    @property
    def met(self) -> bool:
        slack = self.limit - self.value if self.at_most else self.value - self.limit
        return slack >= -_TIE


def print_targets(targets: Sequence[Target], only_missed: bool = False) -> None:
    """Print each target as met or missed, and how many are met."""
    rows = [
        (
            target.name,
            f"{target.value:.4g}",
            f"{'≤' if target.at_most else '≥'} {target.limit:.4g}",
            "met" if target.met else "**missed**",
        )
        for target in targets
        if not (only_missed and target.met)
    ]
    if rows:
        print_table("Targets", ["Target", "Measured", "Limit", "Result"], rows)
    if targets:
        print(f"\n{sum(target.met for target in targets)} of {len(targets)} targets are met.")
