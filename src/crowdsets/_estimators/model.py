"""What all aggregators with an annotator model share: the fit, its attributes and the score."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from crowdsets._annotations import Annotations
from crowdsets._core.answers import Answers, Array
from crowdsets._core.blocks import Block, Data
from crowdsets._core.census import Census
from crowdsets._core.held_out import item_scores
from crowdsets._core.loop import State
from crowdsets._core.model import Model
from crowdsets._core.priors import normalised
from crowdsets._core.procedure import Procedure, Result, Settings
from crowdsets._estimators import parameters as rules
from crowdsets._estimators.base import Aggregator
from crowdsets._estimators.inputs import aligned
from crowdsets._estimators.reports import ModelReports


class ModelAggregator(ModelReports, Aggregator):
    """An annotator model joined to a truth model. Subclasses say which, in `_run`."""

    _rules: ClassVar = {
        "calibrate": rules.FLAG,
        "init": rules.one_of("vote", "random"),
        "stop": rules.one_of("objective", "relative", "rates"),
        "max_iter": rules.COUNT,
        "tol": rules.NON_NEGATIVE,
        "n_init": rules.COUNT,
        "random_state": rules.SEED,
        "n_jobs": rules.JOBS,
        "verbose": rules.LEVEL,
    }
    calibrate: bool
    init: str
    stop: str
    max_iter: int
    tol: float
    n_init: int
    random_state: Any
    verbose: int

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments, unchanged, as attributes of the same names."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _run(self, procedure: Procedure) -> Result:
        raise NotImplementedError

    def _seeds(self) -> tuple[int, ...]:
        source = self.random_state
        if isinstance(source, np.random.Generator):
            return tuple(source.integers(2**31, size=self.n_init))
        if self.n_init == 1 and self.init == "vote":
            return (0,)  # nothing is drawn, so the global generator is left alone
        return tuple(check_random_state(source).randint(2**31 - 1, size=self.n_init))

    @contextmanager
    def _progress(self) -> Iterator[Callable[[str, State], None]]:
        if not self.verbose:
            yield lambda stage, state: None
            return
        with tqdm(desc=type(self).__name__, unit=" iterations") as bar:

            def show(stage: str, state: State) -> None:
                bar.set_postfix(stage=stage, objective=f"{state.bounds[-1]:.6g}", refresh=False)
                bar.update()

            yield show

    def _fit_data(self, data: Data, classes: Array, annotator_ids: Array) -> None:
        with self._progress() as progress:
            settings = Settings(
                self.max_iter,
                self.tol,
                self.stop,
                self.init,
                self._seeds(),
                self.calibrate,
                progress,
            )
            result = self._run(Procedure(data, Census.of(data), settings))
        self._adopt(result, classes, annotator_ids)
        if not result.converged:
            warnings.warn(
                f"{type(self).__name__} did not converge in {self.max_iter} iterations. "
                "Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _adopt(self, result: Result, classes: Array, annotator_ids: Array) -> None:
        self._model: Model = result.model
        self.classes_, self.annotator_ids_ = classes, annotator_ids
        self.lower_bounds_ = np.array(result.bounds)
        self.n_iter_, self.converged_ = len(result.bounds), result.converged

    def _arrays(self, answers: Annotations) -> Answers:
        return aligned(answers, self.annotator_ids_)

    def _block_proba(self, block: Block) -> Array:
        return self._model.predictor(block)

    def _rate(self, which: int) -> Array:
        rate = normalised(self._model.rate_posteriors()[which])[0, :-1]
        return np.broadcast_to(rate, (len(rate), len(self.classes_)))

    @property
    def annotator_model_(self) -> str:
        """The annotator model that was fitted."""
        return self._model.name

    @property
    def hit_rate_(self) -> Array:
        """Annotators x classes: the chance of ticking the class where it is true."""
        return self._rate(0)

    @property
    def false_tick_rate_(self) -> Array:
        """Annotators x classes: the chance of a wrong tick.

        With one true class, of ticking each other class where the column's class is true. With
        several labels, of ticking the column's label where it is false.
        """
        return self._rate(1)

    @property
    def class_prior_(self) -> Array:
        """The probability of each class or label before any answer is seen."""
        return self._model.truth.prior

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """How well the model predicts each answer from the item's other answers.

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
            The mean log-probability of an answer.
        """
        answers, model = self._arrays(self._fitted_input(X)), self._model
        weights = np.ones(answers.n_items) if sample_weight is None else np.asarray(sample_weight)
        if weights.shape != (answers.n_items,):
            raise ValueError(
                f"sample_weight has shape {weights.shape}. Give one weight for each of the "
                f"{answers.n_items:,} items."
            )
        total = weights @ np.diff(answers.item_ptr)
        if not total > 0:
            raise ValueError("X holds no answers with weight, so there is nothing to score.")
        with self._blocks(answers) as data:
            scores = data.stack(item_scores, model.predictor, model.tables(model.emission))
        return float(weights @ scores / total)
