"""What random gold measures, as methods of the aggregators."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import shown
from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Blocks
from crowdsets._engine.gold import Gold
from crowdsets._estimators import parameters as rules
from crowdsets._estimators.base import BaseAggregator
from crowdsets._reports.evaluation import evaluation_table
from crowdsets._reports.prevalence import prevalence_table
from crowdsets._reports.random_gold import require_random
from crowdsets._selection.correction import Correction
from crowdsets._selection.lift import NO_COUNTS
from crowdsets._selection.picking import Picking

N_FOLDS = 10


class Sample(NamedTuple):
    """Random gold. The last two have an entry for each gold item."""

    answers: Annotations
    gold: Gold
    data: Blocks
    checked: Block  # the gold items alone
    told: Array  # whether the fit had its gold
    folds: Array


class Measuring(BaseAggregator):
    @contextmanager
    def _sample(self, X: Any, y: Any, confidence: float) -> Iterator[Sample]:
        rules.SHARE.check("confidence", confidence)
        answers = self._in_memory(X)
        if (gold := self._gold(X, y, answers)) is None:
            raise ValueError(
                "gold holds no known truth. Draw about 100 items at random, as with "
                "model.to_frame(X).sample(100), and have them checked."
            )
        if gold.exclusive and not gold.complete.all():
            raise ValueError(
                f"The gold of {shown(answers.item_ids[gold.rows[~gold.complete]])} only rules "
                "classes out. With one true class, it must name that of every item that was drawn."
            )
        keys, arrays = self._gold_keys(X, answers, gold), self._arrays(answers)
        folds = np.argsort(np.argsort(keys, kind="stable")) % N_FOLDS
        with self._blocks(arrays, gold) as data:
            require_random(Picking.of(data, self._blind(), self._target), self.classes_)
            checked = Block(arrays, gold).take(gold.rows)
            yield Sample(answers, gold, data, checked, self._told.holds(keys), folds)

    def _untold_proba(self, sample: Sample) -> Array:
        """The gold items' probabilities, had the fit lacked their own gold. A vote ignores it."""
        return self._block_proba(sample.checked)

    def evaluate(self, X: Any, gold: Any, *, confidence: float = 0.95) -> pd.DataFrame:
        """How good the labels of the unchecked items are, beside those of the vote.

        The fit may have had the same gold: each item is then judged as if it had not.

        Parameters
        ----------
        X : Annotations
            Or another form that `fit` takes, in memory: all items that the gold was drawn from.
        gold : dict, Series or frame
            Or another form that `fit` takes. Its items must have been drawn at random.
        confidence : float, default=0.95
            The level of the intervals.

        Returns
        -------
        DataFrame
            Indexed by ``class`` and ``metric``. The class "overall" comes first, with
            ``accuracy``; with several labels, that is of the whole set and follows ``micro_f1``,
            ``micro_precision`` and ``micro_recall``. Each class has ``precision``, ``recall`` and
            ``f1``. The columns are ``estimate``, ``low`` and ``high``; ``vote``, ``vote_low`` and
            ``vote_high``; ``n_true`` and ``n_predicted`` among the gold items; and ``lost``, true
            for a class that the labels surely miss more often than not.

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
        target = self._target
        with self._sample(X, gold, confidence) as sample:
            said = target.decide(self._untold_proba(sample))
        vote = target.beside_vote(sample.checked, said.astype(float))["vote"]
        return evaluation_table(
            said,
            vote if vote.ndim == 2 else vote[:, None] == np.arange(len(self.classes_)),
            sample.gold,
            self.classes_,
            multilabel=target.multilabel,
            cross_fitted=self._learns_from_gold and bool(sample.told.any()),
            level=confidence,
        )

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
        with self._sample(X, gold, confidence) as sample:
            blind, checked = self._blind(), sample.checked
            correction = replace(
                Correction.fit(sample.data, blind, self._target), f1_sums=NO_COUNTS
            )
            everyone = np.ones_like(sample.told)
            held_out = correction.cross_fit(checked, blind(checked), everyone, sample.folds)
            predictor = partial(correction.predict, blind=blind)
            return prevalence_table(
                sample.data, predictor, sample.gold, held_out, self.classes_, confidence
            )
