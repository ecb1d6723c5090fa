"""Any scikit-learn classifier, trained on probabilities and asked for probabilities."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pandas.api.types import infer_dtype
from scipy.special import expit, softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from crowdsets._annotations import positions
from crowdsets._engine.answers import Array
from crowdsets._engine.rows import row_maxima, row_sums
from crowdsets._estimators.features import take_rows

NEGLIGIBLE = 0.05  # beside an item's likeliest class; such classes get no training row
CUTS = (np.arange(5) + 0.5) / 5  # the thresholds at which soft labels become sets of labels

Folds = list[tuple[Array, Array]]
Learn = Callable[[Any, Array], "Learner"]
Rows = tuple[Array, Array, Array]  # for each training row: its item, its target and its weight


def last_step(estimator: Any) -> Any:
    """The classifier at the end of any pipelines, and inside any searches."""
    if isinstance(estimator, GridSearchCV | RandomizedSearchCV):
        return last_step(estimator.estimator)
    return last_step(estimator[-1]) if type(estimator) is Pipeline else estimator


def needs_label_matrix(estimator: Any) -> bool:
    """Whether the classifier is for several labels only, like `MultiOutputClassifier`."""
    return not get_tags(last_step(estimator)).target_tags.single_output


def _takes_weights(estimator: Any) -> bool:
    """Whether `fit` takes weights, and so does any classifier that it hands them on to."""
    inner = estimator.get_params(deep=False).get("estimator")
    own = has_fit_parameter(estimator, "sample_weight")
    return own and (inner is None or _takes_weights(inner))


def _class_rows(proba: Array, names: Array) -> Rows:
    """A row for each class that an item may well have. An item's weights add up to 1."""
    kept = proba * (proba >= NEGLIGIBLE * row_maxima(proba)[:, None])
    items, classes = np.nonzero(kept)
    return items, names[classes], kept[items, classes] / row_sums(kept)[items]


def _set_rows(proba: Array) -> Rows:
    """A row for each distinct set that an item's probabilities give at the thresholds."""
    sizes = np.array([row_sums(proba > cut) for cut in CUTS]).T
    copies = (sizes[:, :, None] == sizes[:, None, :]).sum(axis=2)
    items, cuts = np.nonzero(np.diff(sizes, prepend=-1))
    return items, (proba[items] > CUTS[cuts, None]).astype(int), copies[items, cuts] / len(CUTS)


def _fit(estimator: Any, X: Any, hard: Array, soft: Rows) -> Any:
    """Fit on the weighted rows, or on the likeliest labels if the classifier takes no weights.

    The earlier steps of a pipeline see each item once, and need no routing.
    """
    if type(estimator) is Pipeline:
        if len(estimator) > 1:
            head = estimator[:-1]
            X = head.fit_transform(X, hard)
            estimator.steps[:-1] = head.steps
        _fit(estimator[-1], X, hard, soft)
    elif _takes_weights(estimator):
        estimator.fit(take_rows(X, soft[0]), soft[1], sample_weight=soft[2])
    else:
        estimator.fit(X, hard)
    return estimator


def _class_proba(model: Any, X: Any) -> Array:
    """Items x ``model.classes_``, from whichever method the classifier has."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), dtype=float)
    if not hasattr(model, "decision_function"):
        return (np.asarray(model.predict(X))[:, None] == model.classes_).astype(float)
    scores = model.decision_function(X)
    if scores.ndim == 1:
        return expit(np.column_stack([-scores, scores]))
    if scores.shape[1] != len(model.classes_):
        raise ValueError("The classifier must score each class: set decision_function_shape='ovr'.")
    return softmax(scores, axis=1)


def _label_proba(model: Any, X: Any) -> Array:
    """Items x labels, from a classifier that was fitted on a 0/1 matrix."""
    if hasattr(model, "predict_proba"):
        proba = model.predict_proba(X)
        return np.column_stack([p[:, 1] for p in proba]) if isinstance(proba, list) else proba
    if hasattr(model, "decision_function"):
        return expit(model.decision_function(X))
    return model.predict(X)


@dataclass(frozen=True, eq=False)
class Learner:
    """Fitted classifiers, the columns that each predicts, and a constant for all other columns.

    A classifier needs two classes. A label that is likely everywhere or nowhere gets its mean.
    """

    models: list[Any]
    columns: list[Array]
    constant: Array
    of_matrix: bool = False  # whether a model was fitted on a 0/1 matrix

    @classmethod
    def fit(cls, estimator: Any, X: Any, proba: Array, classes: Array, multilabel: bool) -> Learner:
        with config_context(enable_metadata_routing=False):
            if multilabel:
                return cls._of_labels(estimator, X, proba)
            return cls._of_classes(estimator, X, proba, classes)

    @classmethod
    def _of_classes(cls, estimator: Any, X: Any, proba: Array, classes: Array) -> Learner:
        usable = infer_dtype(classes) in ("string", "integer", "boolean")
        names = classes if usable else np.arange(len(classes))
        best = proba.argmax(axis=1)
        if (best == best[0]).all():
            return cls([], [], proba.mean(axis=0))
        model = _fit(clone(estimator), X, names[best], _class_rows(proba, names))
        return cls([model], [positions(model.classes_, names)], np.zeros(len(names)))

    @classmethod
    def _of_labels(cls, estimator: Any, X: Any, proba: Array) -> Learner:
        hard, mean = (proba > 0.5).astype(int), proba.mean(axis=0)
        varied = np.flatnonzero(np.ptp(hard, axis=0))
        tags = get_tags(last_step(estimator)).classifier_tags
        can_take_matrix = len(varied) > 1 and tags is not None and tags.multi_label
        if can_take_matrix or (len(varied) and needs_label_matrix(estimator)):
            model = _fit(clone(estimator), X, hard[:, varied], _set_rows(proba[:, varied]))
            return cls([model], [varied], mean, of_matrix=True)
        pairs = (np.column_stack([1 - proba[:, j], proba[:, j]]) for j in varied)
        models = [
            _fit(clone(estimator), X, hard[:, j], _class_rows(pair, np.arange(2)))
            for j, pair in zip(varied, pairs, strict=True)
        ]
        return cls(models, list(varied[:, None]), mean)

    def proba(self, X: Any, n_items: int) -> Array:
        """Items x classes. Without `predict_proba` they are only scores between 0 and 1."""
        proba = np.tile(self.constant, (n_items, 1))
        for model, columns in zip(self.models, self.columns, strict=True):
            if self.of_matrix:
                proba[:, columns] = _label_proba(model, X)
            else:
                proba[:, columns] = _class_proba(model, X)[:, -len(columns) :]
        return proba


def draw_folds(n_items: int, n_folds: int, seed: Any) -> Folds:
    if isinstance(seed, np.random.Generator):
        seed = int(seed.integers(2**31))
    splitter = KFold(min(n_folds, n_items), shuffle=True, random_state=seed)
    return list(splitter.split(np.arange(n_items)))


def _fold(learn: Learn, X: Any, proba: Array, train: Array, test: Array) -> Array:
    return learn(take_rows(X, train), proba[train]).proba(take_rows(X, test), len(test))


def out_of_fold(learn: Learn, X: Any, proba: Array, folds: Folds, n_jobs: int | None) -> Array:
    """From training probabilities to what classifiers trained on the other items say."""
    parts = Parallel(n_jobs)(delayed(_fold)(learn, X, proba, *fold) for fold in folds)
    return np.concatenate(parts)[np.argsort(np.concatenate([test for _, test in folds]))]
