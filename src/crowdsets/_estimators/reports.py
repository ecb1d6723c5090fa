"""Tables for people, as methods of the aggregators."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from crowdsets._annotations import Annotations
from crowdsets._core import label_sets, trust
from crowdsets._core.blocks import Block, Data, Gold
from crowdsets._core.gain import answer_worth, belief_from_votes, expected_gain, squared_error
from crowdsets._core.ledger import Ledger
from crowdsets._core.model import Model
from crowdsets._core.truth import Labels
from crowdsets._core.voting import tally
from crowdsets._engine.answers import Array
from crowdsets._estimators import item_table
from crowdsets._estimators import parameters as rules
from crowdsets._estimators.annotator_table import class_table, overall_table
from crowdsets._estimators.gold import as_gold
from crowdsets._estimators.inputs import aligned, enrol, is_distributed
from crowdsets._estimators.item_table import Columns

LEVEL = rules.Rule(lambda v: rules.NON_NEGATIVE.accepts(v) and 0 < v < 1, "between 0 and 1")
COVERAGE = rules.Rule(lambda v: rules.NON_NEGATIVE.accepts(v) and 0 < v <= 1, "above 0, up to 1")


class ItemReports:
    """The reports of every aggregator. Without a model, the vote stands in for the truth."""

    _multilabel: ClassVar[bool]
    classes_: Array
    _arrays: Any  # this and the next three are methods of `Aggregator`
    _block_proba: Any
    _blocks: Any
    _fitted_input: Any

    def _count(self, data: Data, places: Array | None = None) -> Ledger:
        return Ledger.against_vote(data, self._multilabel)

    def _keep_ledger(self, data: Data, annotator_ids: Array) -> None:
        """Count, during a fit, what the reports need to know of each annotator."""
        self._ledger, self._ledger_ids = self._count(data), annotator_ids

    def _add_to_ledger(self, answers: Annotations, gold: Gold | None) -> None:
        arrays, places, ids = enrol(answers, self._ledger_ids)
        with self._blocks(arrays, gold) as data:
            self._ledger = self._ledger.plus(self._count(data, places), places, len(ids))
        self._ledger_ids = ids

    def _full_ledger(self) -> Ledger:
        return self._ledger

    def _block_belief(self, block: Block, rates: Array, prior: Array) -> Array:
        """Probabilities, which shares of a vote are not: one vote of one is no certainty."""
        n_answers = np.diff(block.answers.item_ptr)
        return belief_from_votes(tally(block), n_answers, rates, prior, self._multilabel)

    def _block_claims(self, block: Block) -> Array:
        """The probabilities behind a confidence."""
        proba = self._block_proba(block)
        return item_table.open_if_unseen(block, proba) if self._multilabel else proba

    def _block_sets(self, block: Block, proba: Array, least: int, most: int) -> tuple[Array, Array]:
        return label_sets.independent_sets(proba, least, most)

    def _in_memory(self, X: Any) -> Annotations:
        if is_distributed(X):
            raise ValueError(
                "This report is made in memory. Pass the items of interest as Annotations, such "
                "as Annotations.from_long(frame.compute()), or a part of them at a time."
            )
        return self._fitted_input(X)

    def _item_columns(self, X: Any, y: Any, function: Callable[[Block], Columns]) -> Columns:
        """The columns that `function` gives block by block, with ids, answer counts and gold."""
        answers = self._in_memory(X)
        gold = as_gold(y, answers.item_ids, self.classes_, self._multilabel)
        with self._blocks(self._arrays(answers), gold) as data:
            parts = list(data.map(function))
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        columns["gold"] = np.zeros(len(answers), dtype=bool)
        if gold:
            columns["gold"][gold.rows] = True
        return columns | {"item": answers.item_ids, "n_answers": np.diff(answers._answers.item_ptr)}

    def annotator_report(
        self, *, per_class: bool = False, confidence: float = 0.95
    ) -> pd.DataFrame:
        """Whom to trust: a row for each annotator of the fit, indexed by their id.

        A model judges answers by the truth that it inferred. A vote judges each answer by the
        item's other answers, so its rates are lower and it flags fewer people. Gold counts in both.

        Parameters
        ----------
        per_class : bool, default=False
            Give only the rates, with a row for each annotator and class.
        confidence : float, default=0.95
            The level of the intervals.

        Returns
        -------
        DataFrame
            ``n_answers`` and ``mean_set_size``; ``hit_rate`` and ``false_tick_rate``, the shares
            of true and of false boxes that get a tick, each with ``_low`` and ``_high``; ``bits``,
            what one answer tells about an item; ``flag``, which is "ok", "unknown" (too little to
            go by), "random", "adversarial", "tick_everything" or "tick_nothing"; and ``flagged``,
            true for the last four.

        Examples
        --------
        >>> from crowdsets import CandidateEM
        >>> from crowdsets.datasets import make_candidate_crowd
        >>> crowd = make_candidate_crowd(200, 10, spammers={"random": 0.2}, random_state=0)
        >>> CandidateEM().fit(crowd.answers).annotator_report()["flag"].value_counts().to_dict()
        {'ok': 8, 'random': 2}
        """
        check_is_fitted(self)
        rules.FLAG.check("per_class", per_class)
        LEVEL.check("confidence", confidence)
        ledger, ids = self._full_ledger(), self._ledger_ids
        if per_class:
            return class_table(ledger, ids, self.classes_, confidence)
        return overall_table(ledger, ids, self._multilabel, confidence)

    def item_report(self, X: Any, y: Any = None) -> pd.DataFrame:
        """What to check: a row for each item, indexed by its id, the likeliest mistakes first.

        Parameters
        ----------
        X : Annotations
            Or another form that `fit` takes, in memory.
        y : optional
            Gold, as in `fit`. Those items get their known truth and come last.

        Returns
        -------
        DataFrame
            ``label`` (a tuple under ``labels`` if several can be true), as `predict` gives it;
            ``confidence``, the probability that it is right in full; ``n_answers``; ``tie``, true
            if another decision is just as likely; ``vote``, what counting the ticks gives;
            ``vote_tie``; and ``differs_from_vote``, which is false if the vote tied on the label.
            With several labels, ``least_sure`` names the one to look at first.
        """

        def columns(block: Block) -> Columns:
            proba = block.with_gold(self._block_claims(block))
            return item_table.decisions(block, proba, self._multilabel)

        return item_table.item_frame(self._item_columns(X, y, columns), self.classes_)

    def predict_sets(
        self,
        X: Any,
        coverage: float | None = None,
        *,
        min_labels: int = 0,
        max_labels: int | None = None,
    ) -> pd.DataFrame:
        """A set of labels for each item, indexed by its id, in the order of `X`.

        With one true class, the smallest set that holds the probability `coverage`. With several
        labels, the likeliest whole set, which need not be the labels that are likeliest one by one.

        Parameters
        ----------
        X : Annotations
            Or another form that `fit` takes, in memory.
        coverage : float, optional
            For one true class only; 0.9 by default.
        min_labels, max_labels : int, optional
            The least and the greatest size of a set. They come before `coverage`.

        Returns
        -------
        DataFrame
            ``labels``, a tuple in the order of `classes_`; ``n_labels``; and ``probability``, that
            the set holds the true class or, with several labels, is exactly right.
        """
        check_is_fitted(self)
        least, most = item_table.size_limits(min_labels, max_labels, len(self.classes_))
        if self._multilabel and coverage is not None:
            raise ValueError(
                "coverage is for one true class. With several labels the likeliest whole set is "
                "given: bound its size with min_labels= and max_labels=."
            )
        COVERAGE.check("coverage", held := 0.9 if coverage is None else coverage)
        cover = partial(label_sets.covering_sets, coverage=held)

        def columns(block: Block) -> Columns:
            choose = partial(self._block_sets, block) if self._multilabel else cover
            chosen, chance = choose(self._block_claims(block), least, most)
            return {"labels": chosen, "probability": chance}

        return item_table.set_frame(self._item_columns(X, None, columns), self.classes_)

    def next_items(self, X: Any, n: int | None = None, *, y: Any = None) -> pd.DataFrame:
        """Where to spend the next answers: items by the expected gain from one more, best first.

        Parameters
        ----------
        X : Annotations
            Or another form that `fit` takes, in memory. Items may have no answer yet.
        n : int, optional
            How many items to give. All by default.
        y : optional
            Gold, as in `fit`. Those items gain nothing.

        Returns
        -------
        DataFrame
            Indexed by item id. ``gain`` is the expected fall in the squared error of the item's
            probabilities; ``n_answers``.
        """
        check_is_fitted(self)
        (rules.NONE | rules.LEVEL).check("n", n)
        answers, ledger = self._in_memory(X), self._full_ledger()
        rates, prior = trust.crowd_rates(ledger), ledger.prevalence
        bits = trust.bits(ledger, trust.skills(ledger, self._multilabel), self._multilabel)

        def columns(block: Block) -> Columns:
            return {"gain": squared_error(block.with_gold(self._block_belief(block, rates, prior)))}

        table = self._item_columns(answers, y, columns)
        worth = answer_worth(bits, ledger.answers)
        table["gain"] = expected_gain(table["gain"], aligned(answers, self._ledger_ids), worth)
        return item_table.gain_frame(table, n)


class ModelReports(ItemReports):
    """The same reports from an annotator model's counts and posterior."""

    _model: Model
    annotator_ids_: Array

    def _count(self, data: Data, places: Array | None = None) -> Ledger:
        rows = None if places is None else np.minimum(places, len(self.annotator_ids_))
        return Ledger.of(data, self._model, rows)

    def _keep_known_rates(self) -> None:
        self._ledger, self._ledger_ids = Ledger.of_known_rates(self._model), self.annotator_ids_

    def _full_ledger(self) -> Ledger:
        return self._ledger.under(self._model)

    def _block_belief(self, block: Block, rates: Array, prior: Array) -> Array:
        return self._block_proba(block)

    def _block_claims(self, block: Block) -> Array:
        return self._block_proba(block)

    def _block_sets(self, block: Block, proba: Array, least: int, most: int) -> tuple[Array, Array]:
        truth = self._model.truth
        if not isinstance(truth, Labels) or len(truth.weights) == 1:
            return super()._block_sets(block, proba, least, most)
        evidence = block.spread(self._model.predictor.tables)
        return label_sets.mixture_sets(truth, evidence, proba, least, most)
