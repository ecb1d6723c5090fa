"""What all aggregators share: input, gold, decisions and their place in scikit-learn."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from crowdsets._annotations import Annotations
from crowdsets._annotations.column import id_index
from crowdsets._annotations.ids import shown
from crowdsets._core.blocks import Block, Blocks, Data, Gold
from crowdsets._core.trust import crowd_rates
from crowdsets._engine.answers import Answers, Array
from crowdsets._estimators.gold import as_gold, with_gold_classes
from crowdsets._estimators.inputs import (
    as_annotations,
    is_column,
    is_distributed,
    item_weights,
    within,
)
from crowdsets._estimators.item_keys import item_keys
from crowdsets._estimators.matching import carries_ids, find
from crowdsets._estimators.parameters import Rule
from crowdsets._estimators.reports import ItemReports

TIE = 1e-12  # probabilities this close are equal, whatever order they were summed in

_libraries = cache(ThreadpoolController)  # finding them takes milliseconds


class Aggregator(ItemReports, TransformerMixin, BaseEstimator):
    """Turns answers into a class, or a set of labels, for each item."""

    _multilabel: ClassVar[bool]
    _rules: ClassVar[dict[str, Rule]] = {}
    classes: Any
    classes_: Array
    _gold_ids: tuple[Array, ...] = ()  # the items whose truth the fit was told, batch by batch

    def _fit_data(self, data: Data, classes: Array, annotator_ids: Array) -> None:
        """Set the fitted attributes, except those with a row per item."""
        self.classes_ = classes
        self._keep_ledger(data, annotator_ids)

    def _arrays(self, answers: Annotations) -> Answers:
        """The answers, numbered as `_block_proba` expects."""
        return answers._answers

    def _block_proba(self, block: Block) -> Array:
        raise NotImplementedError

    def _scorer(self, data: Data) -> Callable[[Block], Array]:
        """From a block of `data` to the summed log-probability of each item's answers."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        for name, rule in self._rules.items():
            rule.check(f"{name} of {type(self).__name__}", getattr(self, name))

    @contextmanager
    def _blocks(
        self, answers: Answers, gold: Gold | None = None, item_ids: Array | None = None
    ) -> Iterator[Blocks]:
        keys = None if item_ids is None else partial(item_keys, item_ids)
        n_threads = effective_n_jobs(getattr(self, "n_jobs", None))
        # The products are too small for BLAS's own threads, which would also fight with ours.
        with ThreadPoolExecutor(n_threads) as pool, _libraries().limit(limits=1, user_api="blas"):
            yield Blocks(answers, gold, pool if n_threads > 1 else None, keys)

    @contextmanager
    def _draft(self) -> Iterator[Self]:
        """A copy to fit. It replaces this estimator's state only if nothing interrupts it."""
        self._check_parameters()
        draft = copy(self)
        yield draft
        self.__dict__ = draft.__dict__

    def _training_input(self, X: Any, y: Any, classes: Any) -> tuple[Annotations, Gold | None]:
        answers = as_annotations(self, X, classes, reset=True)
        if classes is None and not isinstance(X, Annotations):
            coded = hasattr(self, "n_features_in_")
            answers = with_gold_classes(answers, y, self._multilabel, coded)
        if answers.n_answers == 0:
            raise ValueError("X holds no answers, so there is nothing to fit. Check its source.")
        if len(answers.classes) == 0:
            raise ValueError("Nobody ticked anything, so the classes are unknown. Give classes=.")
        return answers, self._gold(X, y, answers)

    def _gold(self, X: Any, y: Any, answers: Annotations) -> Gold | None:
        return as_gold(y, answers.item_ids, answers.classes, self._multilabel, named=carries_ids(X))

    def _fitted_input(self, X: Any) -> Annotations:
        check_is_fitted(self)
        if self.classes is None and is_column(X):
            # A column has no list of classes, so the fit may have lacked a rare one.
            return within(as_annotations(self, X, None, reset=False), self.classes_)
        return as_annotations(self, X, self.classes_, reset=False)

    def _decide(self, proba: Array) -> Array:
        if self._multilabel:
            return (proba > 0.5 + TIE).astype(int)
        best = np.take_along_axis(proba, proba.argmax(axis=1)[:, None], axis=1)
        return self.classes_[(proba >= best - TIE).argmax(axis=1)]

    def _block_labels(self, block: Block) -> Array:
        """The decisions on a block's items, with gold kept."""
        return self._decide(block.with_gold(self._block_proba(block)))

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
            also come as a 0/1 matrix, with rows of NaN for the gaps.

        Returns
        -------
        self
        """
        with self._draft() as draft:
            draft._gold_ids = ()
            if is_distributed(X):
                from crowdsets.distributed import _fit

                _fit(draft, X, y)
            else:
                draft._fit_input(X, y, self.classes)
        return self

    def _fit_input(self, X: Any, y: Any, classes: Any) -> None:
        answers, gold = self._training_input(X, y, classes)
        with self._blocks(answers._answers, gold, answers.item_ids) as data:
            self._fit_data(data, answers.classes, answers.annotator_ids)
            self.labels_ = data.stack(self._block_labels)
        self._remember(answers._answers, gold)
        self._note_gold(X, answers, gold)

    def _note_gold(self, X: Any, answers: Annotations, gold: Gold | None) -> None:
        if gold and carries_ids(X):
            self._gold_ids += (answers.item_ids[gold.rows],)

    def _remember(self, answers: Answers, gold: Gold | None) -> None:
        """Keep what `_add_batch` needs of the answers that were just fitted."""

    def _refit_data(self, data: Blocks, outside: Array) -> None:
        """Fit the training answers again, with further evidence. A vote has nothing to fit."""

    def _beliefs(self, data: Blocks) -> Array:
        """Probabilities from the answers alone, with gold kept. Shares of a vote are none."""
        ledger = self._full_ledger()
        crowd = crowd_rates(ledger), ledger.prevalence
        return data.stack(lambda block: block.with_gold(self._block_belief(block, *crowd)))

    def _add_batch(self, answers: Annotations, gold: Gold | None) -> None:
        """Learn from further items. A vote only adds to what it reports."""
        self._add_to_ledger(answers, gold)

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None) -> Self:
        """Learn from a batch of new items, at a cost that does not grow with those before it.

        The first call is `fit`. If a call fails, the model stays as it was.

        Parameters
        ----------
        X : Annotations
            Or another form that `fit` takes. Annotators may be new, except in a matrix, which
            knows them by position. An item that was given before counts as a further item.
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
                draft._fit_input(X, y, classes if settled is None else settled)
                return self
            answers = as_annotations(draft, X, self.classes_, reset=False)
            gold = draft._gold(X, y, answers)
            if answers.n_answers:
                draft._add_batch(answers, gold)
            with self._blocks(draft._arrays(answers), gold) as data:
                draft.labels_ = data.stack(draft._block_labels)
            draft._note_gold(X, answers, gold)
        return self

    def _per_item(self, X: Any, decide: bool) -> Any:
        if is_distributed(X):
            from crowdsets.distributed import _predict

            return _predict(self, X, decide)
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
        chosen = getattr(self, "_sklearn_output_config", {})
        output = chosen.get("transform", get_config()["transform_output"])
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
            The mean log-probability of an answer, on one scale for models and votes.
        """
        if is_distributed(X):
            from crowdsets.distributed import _score

            return _score(self, X, sample_weight)
        answers = self._arrays(self._fitted_input(X))
        weights = item_weights(sample_weight, answers.n_items)
        total = weights @ np.diff(answers.item_ptr)
        if not total > 0:
            raise ValueError("X holds no answers with weight, so there is nothing to score.")
        with self._blocks(answers) as data:
            return float(weights @ data.stack(self._scorer(data)) / total)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns of `transform`: the classes, as text."""
        check_is_fitted(self)
        return np.array([str(value) for value in self.classes_], dtype=object)

    def __getstate__(self) -> dict[str, Any]:
        """Labels that lie on a cluster are left out, so that a pickle needs no Dask."""
        return {k: v for k, v in super().__getstate__().items() if not is_distributed(v)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.categorical = inputs.positive_only = inputs.allow_nan = True
        inputs.sparse = self.classes is not None
        return tags
