"""What the coefficients need of the answers, checked."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import objects, positions, shown
from crowdsets._engine.answers import Answers, Array
from crowdsets._estimators.parameters import SHARE

CONFIDENCE = SHARE._replace(wording="between 0 and 1, such as 0.95")


class NothingToCompareError(ValueError):
    """No question has two answers."""


def comparable(annotations: Annotations) -> Answers:
    """All the answers, if some of them can be compared."""
    if not isinstance(annotations, Annotations):
        raise ValueError(
            f"answers must be an Annotations, not {type(annotations).__name__}. Make one with "
            "Annotations.from_long, from_wide, from_indicators or from_sparse."
        )
    if not (annotations._answers.per_item() > 1).any():
        raise NothingToCompareError(
            "No item has answers from two annotators, so agreement cannot be measured. "
            "Have some items answered twice."
        )
    return annotations._answers


def pairable(annotations: Annotations) -> Answers:
    """The items with two or more answers: only they say anything about agreement."""
    answers = comparable(annotations)
    rows = np.flatnonzero(answers.per_item() > 1)
    return answers if len(rows) == answers.n_items else answers.take(rows)


def has_offers(answers: Answers) -> bool:
    """Whether the answers were shown different boxes, so that their sets are not comparable."""
    if answers.offers is None:
        return False
    times_shown = np.bincount(answers.offers.box)
    return bool(((times_shown > 0) & (times_shown < answers.n_answers)).any())


def is_single_choice(answers: Answers) -> bool:
    """Whether each answer names one class, and is not just a yes to the one box that it saw."""
    chosen = answers.offers is None or answers.offers.closed.all() or not has_offers(answers)
    return bool(chosen and (answers.sizes() == 1).all())


def with_empty_as_class(answers: Answers) -> Answers:
    """Where nobody gives two ticks, no tick is one more category to choose."""
    sizes = answers.sizes()
    if sizes.max() > 1 or sizes.all() or has_offers(answers):
        return answers
    tick = np.full(len(sizes), answers.n_classes, dtype=np.int32)
    tick[sizes == 1] = answers.tick
    tick_ptr, n_classes = np.arange(len(sizes) + 1), answers.n_classes + 1
    return replace(answers, tick_ptr=tick_ptr, tick=tick, n_classes=n_classes, offers=None)


def scale_points(answers: Answers, source: Annotations, option: str) -> Array:
    """Each answer's point on a scale: its class as a number, or else the class's position."""
    sizes = answers.sizes()
    if (several := np.count_nonzero(sizes > 1)) or not sizes.all():
        found = f"{several:,} have several" if several else f"{np.sum(sizes == 0):,} have none"
        remedy = "Leave it out to compare sets" if several else "Skip those with drop_empty()"
        raise ValueError(f"{option} needs one tick in each answer, but {found}. {remedy}.")
    used = np.bincount(answers.tick, minlength=answers.n_classes) > 0
    numbers = pd.to_numeric(pd.Series(source.classes).astype(str), errors="coerce").to_numpy(float)
    if np.isfinite(numbers[used]).all():
        return numbers[answers.tick]
    if used.sum() > 2 and not source._parts.declared:
        raise ValueError(
            f"{option} needs a scale, but {shown(source.classes[~np.isfinite(numbers)])} are not "
            "all numbers, and no order was declared. List the classes from lowest to highest, "
            "with classes= when reading or with answers.with_classes([...])."
        )
    return answers.tick.astype(float)


def chosen_annotators(ids: Array, names: Iterable[object]) -> Array:
    """Which of `ids` the user named."""
    if not pd.api.types.is_list_like(names):
        raise ValueError(f"annotators must be a list of ids; got {names!r}.")
    asked = objects(list(names))
    found = positions(asked, ids)
    if (found < 0).any():
        raise ValueError(
            f"Unknown annotators {shown(asked[found < 0])}; choose from answers.annotator_ids."
        )
    return np.bincount(found, minlength=len(ids)) > 0
