"""Tables for people, as methods of the aggregators."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._estimators import parameters as rules
from crowdsets._estimators.inputs import enrol
from crowdsets._estimators.learning import Renumbering
from crowdsets._estimators.measuring import Measuring
from crowdsets._reports import items, sets
from crowdsets._reports.annotators import AnnotatorReport
from crowdsets._reports.gain import answer_worth, expected_gain, squared_error
from crowdsets._reports.items import ItemColumns
from crowdsets._selection.copies import error_correlation
from crowdsets._selection.correction import Correction

COVERAGE = rules.Rule(lambda v: rules.NON_NEGATIVE.accepts(v) and 0 < v <= 1, "above 0, up to 1")


def _size_limits(min_labels: Any, max_labels: Any, n_classes: int) -> tuple[int, int]:
    """The least and the greatest size of a set, checked."""
    rules.LEVEL.check("min_labels", min_labels)
    (rules.NONE | rules.LEVEL).check("max_labels", max_labels)
    most = n_classes if max_labels is None else min(max_labels, n_classes)
    if min_labels > most:
        limit = f"max_labels={most}" if most < n_classes else f"the {n_classes} classes"
        raise ValueError(f"min_labels={min_labels} is more than {limit}. Lower it.")
    return int(min_labels), int(most)


class Aggregator(Measuring):
    """An aggregator with its reports."""

    def _error_correlation(self) -> sparse.csr_array | None:
        """Of each two annotators, if the fit measured it."""
        return None

    def _annotators(self) -> AnnotatorReport:
        known = self._rates(), self._correction is not None, self._error_correlation()
        return AnnotatorReport(
            self._annotator_ids, self.classes_, self._target, self._boxes, *known
        )

    def _annotators_of(self, X: Any, y: Any) -> AnnotatorReport:
        answers, known = self._in_memory(X), self._annotator_ids
        if not answers.n_answers:
            raise ValueError("X holds no answers, so there is nobody to judge. Check its source.")
        arrays, places, ids = enrol(answers, known)
        renumber = Renumbering(np.minimum(places, len(known)), len(known) + 1)
        gold, correction = self._gold(X, y, answers), self._correction
        with self._blocks(arrays, gold) as data:
            if gold:  # afresh, since the fit may have had it, and so that newcomers differ
                blind = renumber.before(self._blind())
                correction = Correction.fit(data, blind, self._target)
                judge = partial(correction.judge, blind=blind)
                boxes = self._count_boxes(data, renumber).corrected(data, correction, judge)
            else:
                boxes = self._judged(data, renumber)
            correlation = error_correlation(data, self._target)
        known_of_them = boxes, boxes.rates, correction is not None, correlation
        return AnnotatorReport(ids[places], self.classes_, self._target, *known_of_them)

    def _block_claims(self, block: Block) -> Array:
        """The probabilities behind a confidence."""
        return self._block_proba(block)

    def _block_sets(self, block: Block, proba: Array, least: int, most: int) -> tuple[Array, Array]:
        return sets.independent_sets(proba, least, most)

    def _item_columns(
        self, X: Any, y: Any, function: Callable[[Block], ItemColumns]
    ) -> ItemColumns:
        """The columns that `function` gives block by block, with ids, answer counts and gold."""
        answers = self._in_memory(X)
        gold = self._gold(X, y, answers)
        with self._blocks(self._arrays(answers), gold) as data:
            parts = list(data.map(function))
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        columns["checked"] = np.zeros(len(answers), dtype=bool)
        if gold:
            columns["checked"][gold.rows] = gold.complete
        return columns | {"item": answers.item_ids, "n_answers": answers._answers.per_item()}

    def annotator_report(
        self, X: Any = None, y: Any = None, *, per_class: bool = False, confidence: float = 0.95
    ) -> pd.DataFrame:
        """Whom to trust: a row for each annotator, indexed by their id.

        Without gold, the rates measure agreement with the inferred labels, which may share the
        crowd's mistakes. A vote infers them from an item's other answers, so its rates are lower
        and it flags fewer people. With gold, the intervals hold the rates against the truth.

        Parameters
        ----------
        X : Annotations, optional
            Or another form that `fit` takes, in memory. Its annotators are judged on these answers
            alone, and the model stays as it is. By default, all answers of the fit are judged.
        y : optional
            Gold for items of `X`, as in `fit`.
        per_class : bool, default=False
            Give only the rates, with a row for each annotator and class.
        confidence : float, default=0.95
            The level of the intervals.

        Returns
        -------
        DataFrame
            ``n_answers`` and ``mean_set_size``; ``hit_rate`` and ``false_tick_rate``, the shares
            of true and of false boxes that get a tick, each with ``_low`` and ``_high``;
            ``against``, which is "inferred labels" or "truth"; ``bits``, what one answer tells
            about an item; ``flag``, which is "ok", "unknown" (too little to go by), "random",
            "adversarial", "tick_everything" or "tick_nothing"; ``flagged``, true for the last
            four; and ``near_copies``, a tuple of those who make the same mistakes. Without `X`,
            a vote or a fit with ``calibrate=False`` has not looked for those, and lacks the column.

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
        rules.SHARE.check("confidence", confidence)
        if X is None and y is not None:
            raise ValueError("y is gold for the items of X, so give X too.")
        report = self._annotators() if X is None else self._annotators_of(X, y)
        return report.by_class(confidence) if per_class else report.overall(confidence)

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
            With several labels, ``least_sure`` names the one to look at first. ``checked`` is true
            for gold. A reviewer marks further rows there, and `fit` takes the marked ones as gold.
        """

        def columns(block: Block) -> ItemColumns:
            proba = block.with_gold(self._block_claims(block))
            return self._target.beside_vote(block, proba)

        return items.item_frame(self._item_columns(X, y, columns), self.classes_)

    def to_frame(self, X: Any, gold: Any = None) -> pd.DataFrame:
        """The labels to deliver: a row for each item, indexed by its id, in the order of `X`.

        Save it with `crowdsets.io.write_table`. An expert can correct ``labels`` and mark
        ``checked`` there, and `crowdsets.read_gold` reads the marked rows back.

        Parameters
        ----------
        X : Annotations
            Or another form that `fit` takes, in memory.
        gold : optional
            As in `fit`. Those items get their known truth.

        Returns
        -------
        DataFrame
            ``labels``, as text joined by ``|``; ``confidence``, the probability that they are right
            in full; ``checked``, true where gold gives all of them; and for each class its
            probability, headed ``p_`` and its name.

        Examples
        --------
        >>> from crowdsets import Annotations, CandidateVoting
        >>> answers = Annotations.from_long(
        ...     {"item": ["a", "b"], "annotator": ["A", "A"], "labels": ["cat|dog", "cat"]}
        ... )
        >>> CandidateVoting().fit(answers).to_frame(answers, {"b": "dog"}).reset_index()
          item labels  confidence  checked  p_cat  p_dog
        0    a    cat         0.5    False    0.5    0.5
        1    b    dog         1.0     True    0.0    1.0
        """

        def columns(block: Block) -> ItemColumns:
            proba = block.with_gold(self._block_claims(block))
            return self._target.beside_vote(block, proba) | {"proba": proba}

        return items.delivered_frame(self._item_columns(X, gold, columns), self.classes_)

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
        least, most = _size_limits(min_labels, max_labels, len(self.classes_))
        if self._target.multilabel and coverage is not None:
            raise ValueError(
                "coverage is for one true class. With several labels the likeliest whole set is "
                "given: bound its size with min_labels= and max_labels=."
            )
        COVERAGE.check("coverage", held := 0.9 if coverage is None else coverage)
        cover = partial(sets.covering_sets, coverage=held)

        def columns(block: Block) -> ItemColumns:
            choose = partial(self._block_sets, block) if self._target.multilabel else cover
            chosen, chance = choose(self._block_claims(block), least, most)
            return {"labels": chosen, "probability": chance}

        return items.set_frame(self._item_columns(X, None, columns), self.classes_)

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
        answers = self._in_memory(X)

        def columns(block: Block) -> ItemColumns:
            return {"gain": squared_error(block.with_gold(self._block_belief(block)))}

        table = self._item_columns(X, y, columns)
        worth = answer_worth(self._annotators().bits, self._boxes.checked)
        table["gain"] = expected_gain(table["gain"], self._arrays(answers), worth)
        return items.gain_frame(table, n)
