"""How far answers use offers and confidences, and the lines of the printed summary."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from crowdsets._annotations.build import counted
from crowdsets._annotations.ids import shown
from crowdsets._engine.answers import Answers


def in_effect(answers: Answers) -> Answers:
    """The answers as models see them: without offers that are all full, or only NaN confidences.

    The container keeps full offers, as they begin to tell when further classes join.
    """
    if answers.offers and len(answers.offers.box) == answers.n_answers * answers.n_classes:
        answers = replace(answers, offers=None)
    if answers.confidence is not None and np.isnan(answers.confidence).all():
        answers = replace(answers, confidence=None)
    return answers


def usage(answers: Answers) -> Counter[str]:
    """Counts for `details`, which add up over partitions."""
    counts = Counter(answers=answers.n_answers, boxes=answers.n_answers * answers.n_classes)
    if offers := answers.offers:
        partial = np.diff(offers.ptr) < answers.n_classes
        counts["boxes"] = len(offers.box)
        counts["closed"] = int((partial & offers.closed).sum())
        counts["open"] = int((partial & ~offers.closed).sum())
    if answers.confidence is not None:
        counts["confident"] = int((~np.isnan(answers.confidence)).sum())
    return counts


def details(answers: Any, counts: Counter[str]) -> list[str]:
    """The lines below the sizes, for `Annotations` or their distributed form."""
    kinds = {"closed": "the item's own options", "open": "questions per label"}
    offers = " and ".join(wording for kind, wording in kinds.items() if counts[kind])
    if offers:
        mean = counts["boxes"] / counts["answers"]
        offers += f", {mean:,.1f} of {len(answers.classes):,} classes an answer"
    given = f"given for {counts['confident']:,} of {counts['answers']:,} answers"
    lines = {
        "classes": shown(answers.classes),
        "offered": offers,
        "confidence": given if counts["confident"] else "",
        "left out": counted(answers.left_out),
        "merged": counted(answers.merged),
    }
    return [f"{name}: {text}" for name, text in lines.items() if text]
