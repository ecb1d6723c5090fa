"""What all aggregators share: input, gold, decisions and their place in scikit-learn."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crowdsets._annotations import Annotations
from crowdsets._annotations.column import id_index
from crowdsets._annotations.ids import shown
from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Blocks
from crowdsets._engine.gold import Gold
from crowdsets._engine.hashing import content_keys
from crowdsets._estimators import cluster
from crowdsets._estimators.cluster import is_distributed
from crowdsets._estimators.inputs import (
    as_annotations,
    is_column,
    item_weights,
    within,
)
from crowdsets._estimators.item_keys import id_keys, text_keys
from crowdsets._estimators.learning import Learning
from crowdsets._estimators.parameters import Rule
from crowdsets._estimators.recoded import refuse_recoded
from crowdsets._estimators.seen import Seen
from crowdsets._estimators.storage import Storable
from crowdsets._gold.forms import as_gold, with_gold_classes
from crowdsets._gold.matching import carries_ids, find


class BaseAggregator(TransformerMixin, Learning, Storable):
    """Turns answers into a class, or a set of labels, for each item."""

    _rules: ClassVar[dict[str, Rule]] = {}
    classes: Any
    _seen = _told = Seen()  # the items with real ids, and the items whose gold the fit had
    _output: str | None = None  # as given to `set_output`

    def _check_parameters(self) -> None:
        for name, rule in self._rules.items():
            rule.check(f"{name} of {type(self).__name__}", getattr(self, name))

    @contextmanager
    def _draft(self) -> Iterator[Self]:
        """A copy to fit. It replaces this estimator's state only if nothing interrupts it."""
        self._check_parameters()
        draft = copy(self)
        yield draft
        self.__dict__ = draft.__dict__

    def _training_input(self, X: Any, y: Any, classes: Any) -> tuple[Annotations, Gold | None]:
        answers = as_annotations(self, X, classes, reset=True)
        if not self._target.multilabel:
            refuse_recoded(y, answers._answers)
        if classes is None and not isinstance(X, Annotations):
            coded = hasattr(self, "n_features_in_")
            answers = with_gold_classes(answers, y, self._target.multilabel, coded)
        if answers.n_answers == 0:
            raise ValueError("X holds no answers, so there is nothing to fit. Check its source.")
        if len(answers.classes) == 0:
            raise ValueError("Nobody ticked anything, so the classes are unknown. Give classes=.")
        return answers, self._gold(X, y, answers)

    def _gold(self, X: Any, y: Any, answers: Annotations) -> Gold | None:
        return as_gold(
            y, answers.item_ids, answers.classes, self._target.multilabel, named=carries_ids(X)
        )

    def _fitted_input(self, X: Any) -> Annotations:
        check_is_fitted(self)
        if self.classes is None and is_column(X):
            # A column has no list of classes, so the fit may have lacked a rare one.
            return within(as_annotations(self, X, None, reset=False), self.classes_)
        return as_annotations(self, X, self.classes_, reset=False)

    def _in_memory(self, X: Any) -> Annotations:
        if is_distributed(X):
            raise ValueError(
                "This report is made in memory. Pass the items of interest as Annotations, such "
                "as Annotations.from_long(frame.compute()), or a part of them at a time."
            )
        return self._fitted_input(X)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the answers.

        Parameters
        ----------
        X : Annotations
            Or a sparse matrix in the layout of `Annotations.to_sparse` (give `classes`), an
            items x annotators array of class codes with NaN for unseen items, or the column
            that `Annotations.to_column` gives.
        y : dict, array-like of length n_items, or pandas Series, optional
            Gold: the known class, or set of labels, of some items. A dict or a Series is matched
            by item id. In a sequence, None or NaN marks an item without gold. Several labels may
            also come as a 0/1 matrix, with NaN for each label that was not checked. Of a frame
            with a column ``checked``, such as `to_frame`, only the marked rows count.

        Returns
        -------
        self
        """
        with self._draft() as draft:
            draft._seen = draft._told = Seen()
            draft.__dict__.pop("_decided", None)
            if is_distributed(X):
                cluster.backend().fit(draft, X, y)
            else:
                draft._fit_input(X, y, self.classes)
        return self

    def _fit_input(self, X: Any, y: Any, classes: Any) -> Block:
        answers, gold = self._training_input(X, y, classes)
        with self._blocks(answers._answers, gold, answers.item_ids) as data:
            self._fit_data(data, answers.classes, answers.annotator_ids)
            self._decide(data)
        self._note_items(X, answers, gold)
        return Block(answers._answers, gold)

    def _decide(self, data: Blocks) -> None:
        self.__dict__.pop("labels_", None)
        self._decided = data.stack(self._block_decisions)

    @cached_property
    def labels_(self) -> Any:
        """The labels of the items that were last fitted, with gold kept."""
        if not hasattr(self, "_decided"):
            check_is_fitted(self)
            raise AttributeError("A saved model has no labels_. Call predict on the answers.")
        return self._target.spelled(self._decided, self.classes_)

    def _gold_keys(self, X: Any, answers: Annotations, gold: Gold) -> Array:
        if carries_ids(X):
            return text_keys(answers.item_ids[gold.rows])
        return content_keys(answers._answers.take(gold.rows))

    def _note_items(self, X: Any, answers: Annotations, gold: Gold | None) -> None:
        """Remember the items and which had gold. Those that came before are refused."""
        if carries_ids(X) and not answers._numbered:
            if (again := self._seen.holds(keys := id_keys(answers.item_ids))).any():
                raise ValueError(
                    f"The model has already had {again.sum():,} of these items: "
                    f"{shown(answers.item_ids[again], 3)}. A batch must hold all answers on its "
                    "items. Join the batches with Annotations.concat and call fit, or give other "
                    "items other ids."
                )
            self._seen = self._seen.plus(keys)
        if gold:
            self._told = self._told.plus(self._gold_keys(X, answers, gold))

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None) -> Self:
        """Learn from a batch of new items, at a cost that does not grow with those before it.

        The first call is `fit`. If a call fails, the model stays as it was.

        Parameters
        ----------
        X : Annotations
            Or another form that `fit` takes. Annotators may be new, except in a matrix, which
            knows them by position. An item id that the model has had before is refused.
        y : optional
            Gold for items of the batch, as in `fit`.
        classes : list, optional
            All classes, if the first batch may lack some. None can be added later.

        Returns
        -------
        self
            Its `labels_` are those of this batch.
        """
        if is_distributed(X):
            raise ValueError("partial_fit takes a batch in memory. Use fit for distributed data.")
        settled = getattr(self, "classes_", self.classes)
        both = classes is not None and settled is not None
        if both and sorted(find(classes, settled)) != list(range(len(settled))):
            raise ValueError(
                f"classes={shown(classes)} are not the model's ({shown(settled)}). Declare "
                "all classes before the first batch, or call fit to start again."
            )
        with self._draft() as draft:
            if not hasattr(self, "classes_"):
                draft._remember(draft._fit_input(X, y, classes if settled is None else settled))
                return self
            answers = as_annotations(draft, X, self.classes_, reset=False)
            gold = draft._gold(X, y, answers)
            draft._note_items(X, answers, gold)
            if answers.n_answers:
                draft._add_batch(answers, gold)
            with self._blocks(draft._arrays(answers), gold) as data:
                draft._decide(data)
        return self

    def _per_item(self, X: Any, decide: bool) -> Any:
        if is_distributed(X):
            return cluster.backend().predict(self, X, decide)
        with self._blocks(self._arrays(self._fitted_input(X))) as data:
            return data.stack(self._block_labels if decide else self._block_proba)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class or label, from the fit and each item's own answers.

        Parameters
        ----------
        X : Annotations
            Or another form that `fit` takes. Items and annotators may be new.

        Returns
        -------
        ndarray of shape (n_items, n_classes)
            Rows follow ``X.item_ids`` and columns `classes_`. With one true class, rows sum to 1.
        """
        return self._per_item(X, decide=False)

    def predict(self, X: Any) -> Array:
        """The likeliest class of each item, or its labels that are likelier than not.

        A tie between classes goes to the first in `classes_`. A label at exactly 0.5 is left out.

        Parameters
        ----------
        X : Annotations
            Or another form that `fit` takes.

        Returns
        -------
        ndarray of shape (n_items,) or (n_items, n_classes)
            Your own class values, or for several labels a 0/1 matrix.
        """
        return self._per_item(X, decide=True)

    def transform(self, X: Any) -> Any:
        """`predict_proba`, as a step of a pipeline. Gold never shows through it.

        After ``set_output(transform="pandas")`` the result is indexed by item id.
        """
        proba = self.predict_proba(X)
        output = self._output or get_config()["transform_output"]
        if output != "default" and is_distributed(X):
            raise ValueError(
                f"The output {output!r} would bring all items into memory without their ids. "
                "Call predict_proba(X), which gives a Dask DataFrame."
            )
        if output == "pandas" and carries_ids(X) and not isinstance(X, pd.Series | pd.DataFrame):
            return pd.DataFrame(proba, index=id_index(self._fitted_input(X).item_ids, "item"))
        return proba

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """``fit(X, y).predict(X)``. For the same labels with gold kept, read `labels_`."""
        return self.fit(X, y).predict(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """How well each answer is predicted from its item's other answers.

        Higher is better. It needs no gold, so on held-out items it can drive a grid search.

        Parameters
        ----------
        X : Annotations
            Or another form that `fit` takes.
        y : ignored
        sample_weight : array-like of shape (n_items,), optional

        Returns
        -------
        float
            The mean log-probability of an answer, among all sets of ticks that could have been
            given. Models and votes are on one scale.
        """
        if is_distributed(X):
            return cluster.backend().score(self, X, sample_weight)
        answers = self._arrays(self._fitted_input(X))
        weights = item_weights(sample_weight, answers.n_items)
        total = weights @ answers.per_item()
        if not total > 0:
            raise ValueError("X holds no answers with weight, so there is nothing to score.")
        with self._blocks(answers) as data:
            return float(weights @ data.stack(self._scorer()) / total)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns of `transform`: the classes, as text."""
        check_is_fitted(self)
        return np.array([str(value) for value in self.classes_], dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the container that `transform` gives: "default", "pandas" or "polars"."""
        self._output = transform or self._output
        return super().set_output(transform=transform)

    def __sklearn_clone__(self) -> Self:
        new = super().__sklearn_clone__()
        return new.set_output(transform=self._output) if self._output else new

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.categorical = inputs.positive_only = inputs.allow_nan = True
        inputs.sparse = self.classes is not None
        return tags
