"""Tables for people, as methods of the aggregators."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from crowdsets._aggregation.annotators import annotators_of, own_annotators
from crowdsets._aggregation.fitted import Fitted
from crowdsets._aggregation.item_keys import Given
from crowdsets._aggregation.threads import in_blocks
from crowdsets._engine.blocks import Block
from crowdsets._engine.rows import row_sums
from crowdsets._estimators import parameters as rules
from crowdsets._estimators.inputs import fitted_input
from crowdsets._reports import items, sets
from crowdsets._reports.items import ItemColumns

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


class Reports:
    """The methods of an aggregator that give tables of annotators and items."""

    fitted_: Fitted
    n_jobs: int | None

    def _item_columns(self, given: Given, function: Callable[[Block], ItemColumns]) -> ItemColumns:
        """The columns that `function` gives block by block, with ids, answer counts and gold."""
        answers, gold, _ = given
        with in_blocks(self.fitted_.arrays(answers), gold, self.n_jobs) as data:
            parts = list(data.map(function))
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        columns["checked"] = np.zeros(len(answers), dtype=bool)
        if gold:
            columns["checked"][gold.rows] = gold.complete
        return columns | {"item": answers.item_ids, "n_answers": answers._answers.per_item()}

    def _beside_vote(self, block: Block, with_proba: bool = False) -> ItemColumns:
        proba = block.with_gold(self.fitted_.claims(block))
        columns = self.fitted_.target.beside_vote(block, proba)
        return columns | {"proba": proba} if with_proba else columns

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
            Give only the rates, with a row for each annotator and class. They include
            ``sensitivity`` and ``specificity`` for that class against the rest.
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
        if X is None:
            report = own_annotators(self.fitted_)
        else:
            report = annotators_of(self.fitted_, fitted_input(self, X, y), self.n_jobs)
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
        columns = self._item_columns(fitted_input(self, X, y), self._beside_vote)
        return items.item_frame(columns, self.fitted_.classes)

    def to_frame(self, X: Any, gold: Any = None) -> pd.DataFrame:
        """The labels to deliver: a row for each item, indexed by its id, in the order of `X`.

        Save it with `crowdsets.io.write_table`. An expert can correct ``labels`` and mark
        ``checked`` there, and `crowdsets.read_gold` reads the marked rows back.

        Parameters
        ----------
        X, gold
            As `X` and `y` in `item_report`: the gold items get their known truth.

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
        given = fitted_input(self, X, gold)
        columns = self._item_columns(given, partial(self._beside_vote, with_proba=True))
        return items.delivered_frame(columns, self.fitted_.classes)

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
        least, most = _size_limits(min_labels, max_labels, len(self.fitted_.classes))
        if self.fitted_.target.multilabel and coverage is not None:
            raise ValueError(
                "coverage is for one true class. With several labels the likeliest whole set is "
                "given: bound its size with min_labels= and max_labels=."
            )
        COVERAGE.check("coverage", held := 0.9 if coverage is None else coverage)

        def columns(block: Block) -> ItemColumns:
            if self.fitted_.target.multilabel:
                chosen, chance = self.fitted_.likeliest_sets(block, least, most)
            else:
                chosen, chance = sets.covering_sets(self.fitted_.claims(block), least, most, held)
            return {"labels": chosen, "probability": chance}

        table = self._item_columns(fitted_input(self, X), columns)
        return items.set_frame(table, self.fitted_.classes)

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
        (rules.NONE | rules.LEVEL).check("n", n)
        given, fitted = fitted_input(self, X, y), self.fitted_

        def columns(block: Block) -> ItemColumns:
            proba = fitted.known_belief(block)
            return {"error": row_sums(proba * (1 - proba))}

        table, bits = self._item_columns(given, columns), own_annotators(fitted).bits
        return items.gain_frame(table, fitted.arrays(given.answers), bits, fitted.boxes.checked, n)
