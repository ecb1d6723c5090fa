"""What all aggregators share: input, gold, decisions and their place in scikit-learn."""

import os
from copy import copy
from dataclasses import replace
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crowdsets import _storage
from crowdsets._aggregation.fitted import Fitted, enrol
from crowdsets._aggregation.item_keys import Given
from crowdsets._aggregation.plan import Plan
from crowdsets._aggregation.threads import in_blocks
from crowdsets._annotations.column import id_index
from crowdsets._annotations.ids import shown
from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._estimators import inputs
from crowdsets._estimators.inputs import fitted_input, is_distributed
from crowdsets._estimators.measuring import Measuring
from crowdsets._estimators.reports import Reports
from crowdsets._gold.matching import carries_ids, find
from crowdsets._storage.pickles import VersionCheck, require_version

# The aggregators that can be saved, by the word that a file has for each.
SAVED_AS: dict[str, type["Aggregator"]] = {}
_VERSIONS = "_version", "_crowdsets_version"  # in a pickle


def _cluster() -> Any:
    """What fits, predicts and scores on Dask, which is imported only once such answers turn up."""
    return import_module("crowdsets.distributed._estimators")


class Aggregator(Reports, Measuring, TransformerMixin, BaseEstimator):
    """Turns answers into a class, or a set of labels, for each item.

    All that it learns is in the one value `fitted_`. Subclasses have parameters, and make a `Plan`
    of them. `Reports` and `Measuring` only group methods.
    """

    multilabel: ClassVar[bool]  # whether several labels can be true
    refusals: ClassVar[dict[str, str]] = {}  # the error for "offers" or "confidence" in answers
    classes: Any
    n_jobs: int | None = None
    warm_start: bool = False
    fitted_: Fitted
    _output: str | None = None  # as given to `set_output`

    def __init_subclass__(cls, saved_as: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if saved_as:
            SAVED_AS[saved_as] = cls

    def _plan(self) -> Plan:
        """How it would learn, once its parameters are checked."""
        raise NotImplementedError

    @property
    def _fitted(self) -> Fitted:
        check_is_fitted(self)
        return self.fitted_

    @property
    def classes_(self) -> Array:
        """The classes, in the order of the columns."""
        return self._fitted.classes

    @property
    def labels_(self) -> Any:
        """The labels of the items that were last fitted, with gold kept."""
        if (labels := self._fitted.labels) is None:
            raise AttributeError("A saved model has no labels_. Call predict on the answers.")
        return labels

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the answers, and return the estimator.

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
        """
        return self._fit(X, y, self.classes)

    def _fit(self, X: Any, y: Any, classes: Any) -> Self:
        plan, start = self._plan(), vars(self).get("fitted_") if self.warm_start else None
        draft = copy(self)  # it replaces this estimator's state only if nothing interrupts it
        if is_distributed(X):
            draft.__dict__.pop("n_features_in_", None)
            draft.fitted_ = _cluster().fit(plan, X, y, classes, start)
        else:
            answers, gold, _ = given = inputs.training_input(draft, X, y, classes)
            with in_blocks(answers._answers, gold, self.n_jobs, answers.item_ids) as data:
                fitted = plan.fit(data, answers.classes, answers.annotator_ids, start=start)
                draft._keep(fitted, data.stack(fitted.decisions), given)
        self.__dict__ = draft.__dict__
        return self

    def _keep(self, fitted: Fitted, decided: Array, given: Given) -> None:
        by_position = hasattr(self, "n_features_in_")
        self.fitted_ = replace(fitted, by_position=by_position, decided=decided).noting(given)

    def _with_batch(self, given: Given) -> Fitted:
        plan, before = self._plan(), self.fitted_.noting(given)
        if changed := plan.changes(before):
            raise ValueError(
                f"The model was fitted with {changed}, and partial_fit cannot turn it into "
                "another. Set the parameters back, or call fit."
            )
        arrays, ids = enrol(given.answers, before.annotator_ids)
        if not arrays.n_answers:
            with in_blocks(before.arrays(given.answers), given.gold) as data:
                return replace(before, decided=data.stack(before.decisions))
        with in_blocks(arrays, given.gold, self.n_jobs) as data:
            fitted = plan.fit(data, before.classes, ids, before=before)
            decided = data.stack(fitted.decisions)
        fitted = replace(fitted, by_position=before.by_position, decided=decided)
        return replace(fitted, seen=before.seen, trained_on=before.trained_on)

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
        if not hasattr(self, "fitted_"):
            return self._fit(X, y, classes if settled is None else settled)
        answers = inputs.as_annotations(self, X, self.classes_, reset=False)
        self.fitted_ = self._with_batch(inputs.with_gold(answers, X, y, self.multilabel))
        return self

    def _per_item(self, X: Any, decide: bool) -> Any:
        fitted = self._fitted
        if is_distributed(X):
            return _cluster().predict(fitted, X, decide)
        with in_blocks(fitted.arrays(fitted_input(self, X).answers), None, self.n_jobs) as data:
            function = fitted.predict if decide else fitted.proba
            # On a block of its own, whose matrices are let go at once.
            return data.stack(lambda block: function(Block(block.answers)))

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
        Gold may lower that threshold: see `threshold_`. `X` is as in `predict_proba`.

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
            ids = fitted_input(self, X).answers.item_ids
            return pd.DataFrame(proba, index=id_index(ids, "item"))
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
            return _cluster().score(self._fitted, X, sample_weight)
        answers = self._fitted.arrays(fitted_input(self, X).answers)
        weights = inputs.item_weights(sample_weight, answers.n_items)
        total = weights @ answers.per_item()
        if not total > 0:
            raise ValueError("X holds no answers with weight, so there is nothing to score.")
        with in_blocks(answers, None, self.n_jobs) as data:
            return float(weights @ data.stack(self.fitted_.scorer) / total)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which `crowdsets.load` opens in any later release.

        It holds no pickle, no answers, no `labels_` and no readable item id. An existing file is
        replaced, unless writing fails.

        Parameters
        ----------
        path : str or path
            Such as ``"model.npz"``. Any ending will do.
        """
        fitted, parameters = self._fitted, self.get_params(deep=False)
        if not (kinds := [kind for kind, cls in SAVED_AS.items() if cls is type(self)]):
            raise ValueError(f"load could not make a {type(self).__name__}. Pickle it instead.")
        if not isinstance(parameters.get("random_state"), int | np.integer | None):
            parameters["random_state"] = None  # a generator's state is no part of the model
        width = getattr(self, "n_features_in_", None)
        _storage.write(_storage.Saved(kinds[0], parameters, fitted, width), path)

    def __getstate__(self) -> dict[str, Any]:
        """Labels that lie on a cluster are left out, so that a pickle needs no Dask."""
        state = dict(super().__getstate__())
        if (fitted := state.get("fitted_")) is None:
            return state
        decided = None if is_distributed(fitted.decided) else fitted.decided
        return {"_version": VersionCheck(), **state, "fitted_": replace(fitted, decided=decided)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "classes_" in state:
            require_version(state.get("_crowdsets_version", "0.1.0"))
        super().__setstate__({k: v for k, v in state.items() if k not in _VERSIONS})

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns of `transform`: the classes, as text."""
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
        taken = tags.input_tags
        taken.categorical = taken.positive_only = taken.allow_nan = True
        taken.sparse = self.classes is not None
        return tags
