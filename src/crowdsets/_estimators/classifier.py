"""A classifier that is learned together with the annotators."""

import warnings
from copy import copy
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from crowdsets._aggregation.fitted import Fitted
from crowdsets._aggregation.item_keys import Given
from crowdsets._aggregation.plan import Plan
from crowdsets._aggregation.threads import in_blocks
from crowdsets._engine.answers import Array
from crowdsets._engine.rows import row_sums
from crowdsets._estimators import features, learner
from crowdsets._estimators import parameters as rules
from crowdsets._estimators.base import Aggregator
from crowdsets._estimators.features import as_answers, as_features, feature_rows, take_rows
from crowdsets._estimators.inputs import fitted_input, item_weights, training_input
from crowdsets._estimators.learner import Learner, last_step, needs_label_matrix
from crowdsets._estimators.multilabel import BMMB
from crowdsets._estimators.one_class import CandidateEM
from crowdsets._estimators.parameters import Rule, parameter
from crowdsets._fit.feature_evidence import FeatureEvidence, decisive
from crowdsets._gold.forms import as_gold
from crowdsets._gold.matching import ITEM

TELLING_ITEMS = 100  # on fewer, useful features may show no gain either
CLASSIFIER = Rule(
    lambda v: isinstance(v, BaseEstimator) and is_classifier(v), "a scikit-learn classifier"
)
AGGREGATOR = rules.NONE | Rule(lambda v: isinstance(v, Aggregator), "an aggregator, such as BMMB()")
FOLDS = Rule(lambda v: rules.COUNT.accepts(v) and v > 1, "a whole number from 2 up")


def _from_aggregator(name: str) -> property:
    return property(lambda self: getattr(self.aggregator_, name), doc=f"``aggregator_.{name}``.")


@dataclass(eq=False, repr=False)
class CrowdClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier and the annotators' rates, each learned with the help of the other.

    Each round trains the classifier on the items' current probabilities, takes its out-of-fold
    predictions as further evidence, and fits the annotators again. It costs up to
    ``max_iter * cv + 1`` fits of the classifier.

    Parameters
    ----------
    estimator : classifier
        Any, or a pipeline that ends in one. It gets soft labels if it takes `sample_weight`, and
        the likeliest labels otherwise. For several labels, one that cannot predict a 0/1 matrix
        is cloned for each label.
    aggregator : aggregator, optional
        `CandidateEM()` by default, which means one true class. Give `BMMB()` if several labels
        can be true. That is the default only for a classifier that needs a 0/1 matrix.
    cv : int, default=5
        The number of folds. No item's evidence comes from a classifier that was trained on it.
    max_iter : int, default=5
        The most rounds.
    tol : float, default=0.01
        Stop once a round changes less than this share of the labels.
    item : str, default="item"
        If a frame of features has this column, it holds the item ids and is no feature.
    random_state : int or generator, default=0
        Draws the folds.
    n_jobs : int, optional
        How many folds are fitted at once.

    Attributes
    ----------
    classes_, annotator_ids_, item_ids_ : ndarray
        The order of the columns and rows of the arrays below.
    labels_ : ndarray of shape (n_items,) or (n_items, n_classes)
        The training items' labels, from answers and features together, with gold kept.
    label_proba_ : ndarray of shape (n_items, n_classes)
        Their probabilities.
    hit_rate_, false_tick_rate_ : ndarray of shape (n_annotators, n_classes)
        Unless the aggregator is a vote, which has only `annotator_report`.
    aggregator_ : aggregator
        As the joint fit left it. It predicts from answers alone.
    estimator_ : classifier
        Fitted on all items. Where there is one for each label, they are in `estimators_`.
    n_iter_ : int
    converged_ : bool

    Notes
    -----
    This is the scheme of Raykar et al. (2010), with any classifier and any annotator model.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from crowdsets.datasets import make_candidate_crowd
    >>> features, truth = load_iris(return_X_y=True)
    >>> answers = make_candidate_crowd(truth=truth, answers_per_item=2, random_state=0).answers
    >>> model = CrowdClassifier(GaussianNB()).fit(features, answers)
    >>> model.score(features, truth) > 0.9
    True
    """

    estimator: Any = field(metadata={"rule": CLASSIFIER})
    aggregator: Any = parameter(None, AGGREGATOR)
    _: KW_ONLY
    cv: int = parameter(5, FOLDS)
    max_iter: int = parameter(5, rules.COUNT)
    tol: float = parameter(0.01, rules.NON_NEGATIVE)
    item: Any = ITEM
    random_state: Any = parameter(0, rules.SEED)
    n_jobs: int | None = parameter(None, rules.JOBS)

    annotator_ids_ = _from_aggregator("annotator_ids_")
    hit_rate_ = _from_aggregator("hit_rate_")
    false_tick_rate_ = _from_aggregator("false_tick_rate_")

    def fit(self, X: Any, y: Any, gold: Any = None) -> Self:
        """Learn from the items' features and answers, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix, frame or list, with a row per item
            Whatever the classifier takes. A frame's ids (its `item` column, or a pandas index)
            must be those of the answers. Rows without ids follow ``y.item_ids``.
        y : Annotations
            Or another form that aggregators take.
        gold : optional
            Known truth, as an aggregator takes it.
        """
        rules.check_parameters(self)
        draft = copy(self)  # it replaces this estimator's state only if nothing interrupts it
        draft._fit(X, as_answers(y), gold)
        self.__dict__ = draft.__dict__
        return self

    def _new_aggregator(self) -> Aggregator:
        if self.aggregator is None:
            return BMMB() if needs_label_matrix(self.estimator) else CandidateEM()
        if needs_label_matrix(self.estimator) and not self.aggregator.multilabel:
            raise ValueError(
                f"{type(last_step(self.estimator)).__name__} predicts several labels, but "
                f"{type(self.aggregator).__name__} gives one class. Use aggregator=BMMB()."
            )
        return clone(self.aggregator)

    def _fit(self, X: Any, y: Any, gold: Any) -> None:
        if get_tags(self.estimator).input_tags.pairwise:
            raise ValueError(
                "CrowdClassifier takes features, not a precomputed kernel or distances. Let "
                f"{type(last_step(self.estimator)).__name__} compute them from the features."
            )
        X, ids, n_items = as_features(X, self.item)
        validate_data(self, X, skip_check_array=True)
        self.aggregator_ = aggregator = self._new_aggregator()
        plan = aggregator._plan()
        answers, _, _ = given = training_input(aggregator, y, gold, aggregator.classes)
        if (rows := feature_rows(ids, n_items, answers.item_ids, y)) is not None:
            X = take_rows(X, rows)
        if n_items < 2:
            raise ValueError("There is only 1 sample. Out-of-fold predictions need several items.")
        self.classes_, self.item_ids_ = answers.classes, answers.item_ids
        fitted = self._take_turns(X, plan, given)
        aggregator._keep(fitted, fitted.target.coded(self.label_proba_), given)
        self.labels_ = aggregator.labels_
        if not self._features_say.power and n_items >= TELLING_ITEMS:
            warnings.warn(
                "On held-out items the features predict nothing of the answers. Check that their "
                "rows follow answers.item_ids: the steps of a Pipeline drop a frame's index, so "
                "put them inside CrowdClassifier, or pass features.loc[answers.item_ids].",
                stacklevel=3,
            )
        self._learner = self._learn(X, self.label_proba_)

    def _take_turns(self, X: Any, plan: Plan, given: Given) -> Fitted:
        """Fit the annotators again with the classifier's evidence, until few labels change."""
        (answers, gold, _), n_jobs = given, self.aggregator_.n_jobs
        names = answers.classes, answers.annotator_ids
        folds = learner.draw_folds(len(answers), self.cv, self.random_state)
        with in_blocks(answers._answers, gold, n_jobs) as data:
            self._alone = fitted = plan.fit(data, *names)
            target, belief = fitted.target, data.stack(fitted.known_belief)
            proba, self.n_iter_, self.converged_ = decisive(belief, target), 0, False
            while self.n_iter_ < self.max_iter and not self.converged_:
                guess = learner.out_of_fold(self._learn, X, proba, folds, self.n_jobs)
                if plan.resumes:  # a vote, or matrices over sets, stay as the answers gave them
                    outside = FeatureEvidence.fit(guess, belief, target).evidence(guess)
                    with in_blocks(answers._answers, gold, n_jobs, outside=outside) as helped:
                        fitted = plan.fit(helped, *names, start=fitted)
                    belief = data.stack(fitted.known_belief)
                self._features_say = FeatureEvidence.fit(guess, belief, target)
                before, proba = target.coded(proba), self._features_say.combine(guess, belief)
                self.converged_ = bool(np.mean(target.coded(proba) != before) < self.tol)
                self.n_iter_ += 1
        self.label_proba_ = proba
        return fitted

    def _learn(self, X: Any, proba: Array) -> Learner:
        return Learner.fit(self.estimator, X, proba, self.classes_, self.aggregator_.multilabel)

    @property
    def estimators_(self) -> list[Any]:
        """The fitted classifiers: one, or one for each label that varies among the items."""
        return self._learner.models

    @property
    def estimator_(self) -> Any:
        """The fitted classifier, if there is just one."""
        if (n := len(self.estimators_)) != 1:
            raise AttributeError(f"{n} classifiers were fitted: see estimators_.")
        return self.estimators_[0]

    def annotator_report(self, *given: Any, **options: Any) -> pd.DataFrame:
        """Whom to trust: the `annotator_report` of `aggregator_`."""
        check_is_fitted(self)
        return self.aggregator_.annotator_report(*given, **options)

    def _features(self, X: Any) -> tuple[Any, Array | None, int]:
        check_is_fitted(self)
        X, ids, n_items = as_features(X, self.item)
        if len(getattr(X, "shape", ())) == 2:
            validate_data(self, X, reset=False, skip_check_array=True)
        return X, ids, n_items

    def _belief(self, fitted: Fitted, y: Any, ids: Array | None, n_items: int) -> Array:
        """The posterior from the answers alone, in the order of the features."""
        answers = fitted_input(self.aggregator_, y).answers
        rows = feature_rows(ids, n_items, answers.item_ids, y)
        with in_blocks(fitted.arrays(answers), None, self.aggregator_.n_jobs) as data:
            belief = data.stack(fitted.belief)
        return belief if rows is None else belief[np.argsort(rows)]

    def predict_proba(self, X: Any, answers: Any = None) -> Array:
        """The probability of each class or label, from the features and any answers.

        Parameters
        ----------
        X : features, as in `fit`
        answers : Annotations, optional
            On the same items, which should be new: for the training items read `label_proba_`.

        Returns
        -------
        ndarray of shape (n_items, n_classes)
            Rows follow `X` and columns `classes_`.
        """
        X, ids, n_items = self._features(X)
        proba = self._learner.proba(X, n_items)
        if answers is not None:
            belief = self._belief(self.aggregator_.fitted_, as_answers(answers), ids, n_items)
            return self._features_say.combine(proba, belief)
        if hasattr(self.estimator, "predict_proba") or self._features_say.power == 0:
            return proba
        return self._features_say.calibrated(proba)

    def predict(self, X: Any, answers: Any = None) -> Array:
        """The likeliest class of each row of `X`, or a 0/1 matrix of labels.

        The parameters are those of `predict_proba`.
        """
        proba = self.predict_proba(X, answers)
        return self.aggregator_.fitted_.target.named(proba, self.classes_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of the predictions from features alone.

        Parameters
        ----------
        X : features, as in `fit`
        y : true labels or answers
            True labels come as gold does, and gaps are left out; with several labels, the whole
            set must be right. With answers, the result is the mean probability that they alone
            give to a predicted class or label: below the accuracy, but it ranks classifiers.
        sample_weight : array-like of shape (n_items,), optional
        """
        _, ids, n_items = self._features(X)
        weights, judge = item_weights(sample_weight, n_items), self._alone
        target = self.aggregator_.fitted_.target
        said = target.decide(self.predict_proba(X))
        width = getattr(self.aggregator_, "n_features_in_", None)
        if features.are_answers(y) or features.is_answer_matrix(y, len(self.classes_), width):
            belief = self._belief(judge, y, ids, n_items)
            right = row_sums(target.options(said * 1.0) * target.options(belief)).mean(axis=1)
            return float(np.average(right, weights=weights))
        items = np.arange(n_items) if ids is None else ids
        truth = as_gold(y, items, self.classes_, target.multilabel, named=ids is not None)
        if (truth := truth and truth.scorable()) is None:
            raise ValueError(
                "y holds neither answers nor any true label, so nothing can be scored."
            )
        right = ((said[truth.rows] == truth.labels) | ~truth.mask).all(axis=1)
        return float(np.average(right, weights=weights[truth.rows]))

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        return tags
