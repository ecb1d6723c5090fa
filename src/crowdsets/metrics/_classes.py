"""Agreement on categories and on each class: alpha, Fleiss' kappa and Gwet's AC1."""

from typing import Any, Literal, NamedTuple, overload

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from crowdsets._annotations import Annotations
from crowdsets._engine.answers import Answers
from crowdsets._table import Table
from crowdsets.metrics._boxes import Boxes, alpha_from, share, with_bounds
from crowdsets.metrics._inputs import CONFIDENCE, comparable, is_single_choice, with_empty_as_class


class Coefficient(NamedTuple):
    """A coefficient of agreement with its interval."""

    estimate: float
    low: float
    high: float


def class_agreement(answers: Annotations) -> pd.DataFrame:
    """Agreement on each class, taken as a yes-or-no question.

    A class counts on the items where two or more answers were shown it.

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

        The last three are NaN for a class that no two answers on an item were shown.

    See Also
    --------
    fleiss_kappa, gwet_ac1 : With ``per_class=True``, each class's coefficient and its interval.

    Examples
    --------
    >>> from crowdsets.datasets import make_multilabel_crowd
    >>> class_agreement(make_multilabel_crowd(n_classes=4).answers).shape
    (4, 4)
    """
    boxes = Boxes(comparable(answers), by_answer=True)
    alpha = alpha_from(boxes.observed, boxes.weight * boxes.chance)
    columns = {
        "n_ticks": boxes.n_ticks.round().astype(np.int64),
        "alpha": np.where(boxes.weight > 0, alpha, np.nan),
        "raw_agreement": 1 - share(boxes.observed, boxes.weight),
        "positive_agreement": 1 - share(boxes.observed / 2, boxes.n_ticks),
    }
    return Table(columns, index=pd.Index(answers.classes, name="class"))


@overload
def fleiss_kappa(
    answers: Annotations, *, per_class: Literal[False] = ..., confidence: float = ...
) -> Coefficient: ...
@overload
def fleiss_kappa(
    answers: Annotations, *, per_class: Literal[True], confidence: float = ...
) -> pd.DataFrame: ...
def fleiss_kappa(answers: Annotations, *, per_class: bool = False, confidence: float = 0.95) -> Any:
    """Fleiss' kappa, for any number of answers an item.

    With one tick an answer the classes are the categories. With several, each box is a yes-or-no
    question, and the disagreement is summed over the classes.

    Parameters
    ----------
    answers : Annotations
    per_class : bool, default=False
        Give a row for each class, taken as a yes-or-no question.
    confidence : float, default=0.95
        The level of the interval.

    Returns
    -------
    Coefficient or DataFrame
        ``estimate``, ``low`` and ``high``. They are NaN if all answers are the same (0/0).

    Examples
    --------
    >>> from crowdsets import Annotations
    >>> answers = Annotations.from_array([[0, 0, 0], [0, 0, 1], [1, 1, 1], [2, 2, 2]])
    >>> round(fleiss_kappa(answers).estimate, 3)
    0.745
    """
    return _coefficient(answers, per_class, confidence, gwet=False)


@overload
def gwet_ac1(
    answers: Annotations, *, per_class: Literal[False] = ..., confidence: float = ...
) -> Coefficient: ...
@overload
def gwet_ac1(
    answers: Annotations, *, per_class: Literal[True], confidence: float = ...
) -> pd.DataFrame: ...
def gwet_ac1(answers: Annotations, *, per_class: bool = False, confidence: float = 0.95) -> Any:
    """Gwet's AC1, which unlike kappa stays high where one answer is far the commonest.

    Categories and boxes are as in `fleiss_kappa`. Declared classes that nobody chose count as
    categories.

    Parameters
    ----------
    answers : Annotations
    per_class, confidence
        As in `fleiss_kappa`.

    Returns
    -------
    Coefficient or DataFrame
        ``estimate``, ``low`` and ``high``.

    Examples
    --------
    >>> from crowdsets import Annotations
    >>> answers = Annotations.from_array([[0, 0]] * 9 + [[0, 1]])
    >>> round(fleiss_kappa(answers).estimate, 2), round(gwet_ac1(answers).estimate, 2)
    (-0.05, 0.89)
    """
    return _coefficient(answers, per_class, confidence, gwet=True)


def _coefficient(source: Annotations, per_class: bool, confidence: float, gwet: bool) -> Any:
    CONFIDENCE.check("confidence", confidence)
    answers = comparable(source)
    if per_class:
        boxes = Boxes(answers, by_answer=False, n_options=2 if gwet else 0)
        ratio, chance, squares, n_items = boxes.by_class()
    else:
        answers, n_items = with_empty_as_class(answers), (answers.per_item() > 0).sum()
        n_options = _n_options(answers) if gwet else 0
        parts = Boxes(answers, by_answer=False, pool_rare=True, n_options=n_options).by_item()
        ratio = share(parts.observed.sum(), chance := parts.expected.sum())
        squares = np.sum((parts.observed - ratio * parts.expected) ** 2)
    quantile = stdtrit(np.maximum(n_items - 1, 1), (1 + confidence) / 2)  # of Student's t
    bounded = with_bounds(ratio, chance, squares, quantile * np.sqrt(share(n_items, n_items - 1)))
    if not per_class:
        return Coefficient(*map(float, bounded))
    index = pd.Index(source.classes, name="class")
    return Table(np.column_stack(bounded), index, Coefficient._fields)


def _n_options(answers: Answers) -> float:
    """How many options a single choice had, on average. A box of its own has two: yes and no."""
    if not is_single_choice(answers):
        return 2
    n_options = len(answers.offers.box) / answers.n_answers if answers.offers else answers.n_classes
    return max(2, n_options)
