"""What random gold measures, as methods of the aggregators."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from crowdsets._aggregation.fitted import Fitted
from crowdsets._aggregation.plan import Plan
from crowdsets._aggregation.threads import in_blocks
from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import shown
from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Blocks
from crowdsets._engine.gold import Gold
from crowdsets._estimators import parameters as rules
from crowdsets._estimators.inputs import fitted_input
from crowdsets._fit.method import Model
from crowdsets._gold.correction import Correction
from crowdsets._gold.picking import Picking
from crowdsets._reports.evaluation import (
    CROSS_FITTED_WORTH,
    Trial,
    comparison_table,
    evaluation_table,
    prevalence_table,
)
from crowdsets._reports.random_gold import random_part, require_random
from crowdsets._reports.review import items_to_review

N_FOLDS = 10
CROSS_FITTED_CELLS = 2**21  # of gold items x classes, over all folds; more get fewer folds
MAX_REFITTED = 2_000  # items without gold, on which a smaller panel is fitted


class Sample(NamedTuple):
    """Random gold. The last two have an entry for each gold item."""

    answers: Annotations
    gold: Gold
    data: Blocks
    checked: Block  # the gold items alone
    in_fit: Array  # whether the fit had its gold
    folds: Array


@contextmanager
def _sample(model: Any, X: Any, y: Any) -> Iterator[Sample]:
    given = fitted_input(model, X, y)
    fitted, answers, gold = model.fitted_, given.answers, random_part(given.gold)
    if gold.exclusive and not gold.complete.all():
        raise ValueError(
            f"The gold of {shown(answers.item_ids[gold.rows[~gold.complete]])} only rules "
            "classes out. With one true class, it must name that of every item that was drawn."
        )
    keys, arrays = given.keys(gold), fitted.arrays(answers)
    n_folds = np.clip(CROSS_FITTED_CELLS // gold.labels.size, 2, N_FOLDS)
    folds = np.argsort(np.argsort(keys, kind="stable")) % n_folds
    with in_blocks(arrays, gold, model.n_jobs) as data:
        require_random(Picking.of(data, fitted.uncorrected, fitted.target), fitted.classes)
        checked = Block(arrays, gold).take(gold.rows)
        yield Sample(answers, gold, data, checked, fitted.trained_on.holds(keys), folds)


def _held_out_proba(fitted: Fitted, plan: Plan, sample: Sample) -> Array:
    """The gold items' probabilities, had the model's fit lacked their own gold."""
    answers, gold, _, checked, in_fit, folds = sample
    if fitted.correction and fitted.gold_map:
        return fitted.correction.cross_fit(checked, fitted.uncorrected(checked), in_fit, folds)
    if in_fit.sum() < fitted.trained_on.size:
        raise ValueError(
            "With calibrate=False, evaluate must repeat the fit, but that also had gold which "
            "is not given here. Fit on this gold alone, or on none of it."
        )
    proba = fitted.proba(checked)
    for fold in np.unique(folds[in_fit]):
        test = in_fit & (folds == fold)
        with in_blocks(answers._answers, gold.only(in_fit & ~test), None, answers.item_ids) as data:
            other = plan.fit(data, fitted.classes, answers.annotator_ids)
        proba[test] = other.proba(Block(other.arrays(answers[gold.rows[test]])))
    return proba


class Measuring:
    """The methods of an aggregator that measure with random gold."""

    fitted_: Fitted
    item_report: Callable[..., pd.DataFrame]

    def evaluate(self, X: Any, gold: Any, *, confidence: float = 0.95) -> pd.DataFrame:
        """How good the labels of the unchecked items are, beside those of the vote.

        The fit may have had the same gold: each item is then judged as if it had not.

        Parameters
        ----------
        X : Annotations
            Or another form that `fit` takes, in memory: all items that the gold was drawn from.
        gold : dict, Series or frame
            Or another form that `fit` takes. Its items must have been drawn at random. Of a review
            sheet the random rows count, and at most a tenth of them may be blank.
        confidence : float, default=0.95
            The level of the intervals.

        Returns
        -------
        DataFrame
            Indexed by ``class`` and ``metric``. The class "overall" comes first, with
            ``accuracy``; with several labels, that is of the whole set and follows ``micro_f1``,
            ``micro_precision`` and ``micro_recall``. Each class has ``precision``, ``recall`` and
            ``f1``. The columns are ``estimate``, ``low`` and ``high``; ``vote``, ``vote_low`` and
            ``vote_high``; ``difference``, the estimate less the vote's on the same items, with
            ``_low`` and ``_high``; ``n_true`` and ``n_predicted`` among the gold items; and
            ``lost``, true for a class that the labels surely miss more often than not.

        Raises
        ------
        GoldNotRandomError
            If the gold is plainly no random sample, such as the top of `item_report`.

        Examples
        --------
        >>> from crowdsets import ApprovalVoting
        >>> from crowdsets.datasets import make_candidate_crowd
        >>> crowd = make_candidate_crowd(1000, 10, answers_per_item=3, random_state=0)
        >>> gold = {item: crowd.truth[item] for item in range(0, 1000, 10)}
        >>> table = ApprovalVoting().fit(crowd.answers).evaluate(crowd.answers, gold)
        >>> table.loc[("overall", "accuracy"), ["estimate", "low", "high"]].astype(float).round(2)
        estimate    0.77
        low         0.68
        high        0.85
        Name: (overall, accuracy), dtype: float64
        """
        rules.SHARE.check("confidence", confidence)
        return evaluation_table(trial_of(self, X, gold), confidence)

    def compare(self, X: Any, gold: Any, *, confidence: float = 0.95) -> pd.DataFrame:
        """The model beside the vote, each annotator alone, and the best 1, 3 and 5 annotators.

        The best are the most accurate on the gold, fitted again with it. Each gold item is judged
        by a choice and a fit that lacked its gold. They are given where over 70% of the pairs of
        item and annotator have an answer. Annotators need ten gold items to be listed.

        Parameters
        ----------
        X, gold, confidence
            As in `evaluate`.

        Returns
        -------
        DataFrame
            Indexed by ``kind`` ("model", "vote", "annotator" or "best") and ``name`` (an id, or a
            number of annotators). ``estimate``, ``low`` and ``high`` are accuracy, where an answer
            of several ticks is right by its share, or micro-F1. ``difference``, with ``_low`` and
            ``_high``, is that less the model's on the same ``n_items``. The best also have
            ``annotators``, those whom all the gold picks, and ``answers_saved``, the others' work.
        """
        rules.SHARE.check("confidence", confidence)
        return comparison_of(self, trial_of(self, X, gold), confidence)

    def to_review(
        self, X: Any, gold: Any, accuracy: float = 0.95, confidence: float = 0.95
    ) -> pd.DataFrame:
        """The items that a person must check, so that a promised share of all labels is right.

        `review_sheet` takes the result as `items`. With that sheet as further gold, none is left.

        Parameters
        ----------
        X, gold
            As in `evaluate`. The fit may have had the same gold.
        accuracy : float, default=0.95
            The share of the items that must be right, with several labels in their whole set.
        confidence : float, default=0.95
            The chance, over the draw of the gold, that the promise is kept.

        Returns
        -------
        DataFrame
            Rows of `item_report`. Gold items are never among them.

        Raises
        ------
        ValueError
            If the random gold is too little for the promise. It says how much would do.
        """
        rules.SHARE.check("accuracy", accuracy)
        rules.SHARE.check("confidence", confidence)
        trial = trial_of(self, X, gold)
        return items_to_review(self.item_report(X, gold), trial, accuracy, confidence)

    def prevalence(self, X: Any, gold: Any, *, confidence: float = 0.95) -> pd.DataFrame:
        """How common each class truly is among the items of `X`.

        The answers narrow the intervals, and the gold keeps them right however biased the answers
        are. It does not matter whether the fit had the same gold.

        Parameters
        ----------
        X, gold, confidence
            As in `evaluate`.

        Returns
        -------
        DataFrame
            Indexed by class: ``estimate``, ``low`` and ``high``, as shares of the items.

        Raises
        ------
        GoldNotRandomError
            If the gold is plainly no random sample.
        """
        rules.SHARE.check("confidence", confidence)
        with _sample(self, X, gold) as (_, gold, data, checked, in_fit, folds):
            fitted, uncorrected = self.fitted_, self.fitted_.uncorrected
            correction = Correction.fit(data, uncorrected, fitted.target)
            every = np.ones_like(in_fit)  # this correction had all the gold
            held_out = correction.cross_fit(checked, uncorrected(checked), every, folds)
            predictor = partial(correction.predict, uncorrected=uncorrected)
            return prevalence_table(data, predictor, gold, held_out, fitted.classes, confidence)


def trial_of(model: Any, X: Any, y: Any) -> Trial:
    """The one cross-fit that `evaluate`, `compare` and `to_review` rest on."""
    with _sample(model, X, y) as sample:
        fitted, checked, worth = model.fitted_, sample.checked, 1.0
        if isinstance(fitted.model, Model) and sample.in_fit.any():
            proba, worth = _held_out_proba(fitted, model._plan(), sample), CROSS_FITTED_WORTH
        else:
            proba = fitted.claims(checked)
    columns, said = fitted.target.beside_vote(checked, proba), fitted.target.decide(proba)
    vote, confidence = columns["vote"], columns["confidence"]
    voted = vote if vote.ndim == 2 else vote[:, None] == np.arange(proba.shape[1])
    return Trial(sample.answers, sample.gold, sample.folds, said, confidence, voted, worth)


def comparison_of(model: Any, trial: Trial, level: float) -> pd.DataFrame:
    """`compare` from a trial. Smaller panels are fitted on the gold items and some others."""
    others = np.random.default_rng(0).permutation(len(trial.answers))[:MAX_REFITTED]
    rows = np.union1d(trial.gold.rows, others)
    answers = trial.answers[rows]
    gold = replace(trial.gold, rows=rows.searchsorted(trial.gold.rows))

    def refit(annotators: Array, test: Array) -> Array:
        own = answers.select(annotators=annotators)
        labels = clone(model).fit(own, gold.only(~test)).predict(own[gold.rows[test]])
        return labels == 1 if labels.ndim == 2 else np.equal.outer(labels, answers.classes)

    return comparison_table(trial, type(model).__name__, refit, level)
