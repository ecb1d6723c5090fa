"""What all aggregators with an annotator model share: the fit, its attributes and the score."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import check_random_state

from crowdsets._annotations import Annotations, positions
from crowdsets._annotations.ids import shown
from crowdsets._core.blocks import Block, Blocks, Data, Gold
from crowdsets._core.census import Census, join
from crowdsets._core.held_out import item_scores
from crowdsets._core.loop import State
from crowdsets._core.model import Model
from crowdsets._core.priors import normalised
from crowdsets._core.procedure import Procedure, Result, Settings
from crowdsets._core.resume import absorb, resume
from crowdsets._engine.answers import Answers, Array
from crowdsets._estimators import parameters as rules
from crowdsets._estimators.base import Aggregator
from crowdsets._estimators.inputs import aligned, annotator_rows, enrol
from crowdsets._estimators.reports import ModelReports

MAX_WARM_GROWTH = 4  # choices that were made on a smaller share of the answers are made again
# Early batches are too few to choose a model by, or to judge their own items well. So the first
# answers are kept, and fitted afresh whenever they have grown by a factor. That costs a bounded
# multiple of the batches' own size.
MAX_KEPT_ANSWERS, REFIT_GROWTH = 50_000, 1.1


class ModelAggregator(ModelReports, Aggregator):
    """An annotator model joined to a truth model. Subclasses say which, in `_run`."""

    _rules: ClassVar = {
        "calibrate": rules.FLAG,
        "init": rules.one_of("vote", "random"),
        "stop": rules.one_of("objective", "relative", "rates"),
        "max_iter": rules.COUNT,
        "tol": rules.NON_NEGATIVE,
        "n_init": rules.COUNT,
        "warm_start": rules.FLAG,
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
    warm_start: bool = False
    random_state: Any
    verbose: int
    _kept: Block | None = None  # every item so far, while they are few
    _next_refit = 0.0  # in answers

    @cached_property
    def _model(self) -> Model:  # type: ignore[override]
        """A fit puts its model in the place of this."""
        raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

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
        from tqdm.auto import tqdm  # in a notebook without widgets, the import itself warns

        with tqdm(desc=type(self).__name__, unit=" iterations") as bar:

            def show(stage: str, state: State) -> None:
                bar.set_postfix(stage=stage, objective=f"{state.bounds[-1]:.6g}", refresh=False)
                bar.update()

            yield show

    def _structure(self) -> str:
        """The parameters that say which model is fitted, as opposed to how it is searched for."""
        search = {"classes", *ModelAggregator._rules}
        return repr({k: v for k, v in self.get_params(deep=False).items() if k not in search})

    def _is_warm(self, census: Census, classes: Array) -> bool:
        return (
            self.warm_start
            and getattr(self, "_fitted_structure", None) == self._structure()
            and np.array_equal(positions(classes, self.classes_), np.arange(len(self.classes_)))
            and census.n_answers <= MAX_WARM_GROWTH * self._model.n_answers.sum()
        )

    def _fit_data(self, data: Data, classes: Array, annotator_ids: Array) -> None:
        def run(procedure: Procedure) -> Result:
            if not self._is_warm(procedure.census, classes):
                return self._run(procedure)
            rows = annotator_rows(annotator_ids, self.annotator_ids_)
            return resume(procedure, self._model, rows)

        self._solve(run, data, classes, annotator_ids)
        self._keep_ledger(data, annotator_ids)
        self._kept = None

    def _remember(self, answers: Answers, gold: Gold | None) -> None:
        if answers.n_answers < MAX_KEPT_ANSWERS:
            self._kept = Block(answers, gold)
            self._next_refit = min(REFIT_GROWTH * answers.n_answers, MAX_KEPT_ANSWERS)

    def _refit_data(self, data: Blocks, outside: Array) -> None:
        stops = np.cumsum([block.shape[0] for block in data.blocks])
        for block, evidence in zip(data.blocks, np.split(outside, stops), strict=False):
            block.outside = evidence
        run = partial(resume, model=self._model, rows=np.arange(data.n_annotators))
        self._solve(run, data, self.classes_, self.annotator_ids_)

    def _add_batch(self, answers: Annotations, gold: Gold | None) -> None:
        if getattr(self, "_fitted_structure", self._structure()) != self._structure():
            raise ValueError(
                f"The model was fitted with {self._fitted_structure}, and partial_fit cannot "
                f"turn it into {self._structure()}. Set the parameters back, or call fit."
            )
        arrays, places, ids = enrol(answers, self.annotator_ids_)
        if self._kept:
            batch = replace(arrays, annotator=places[arrays.annotator])
            kept = join([self._kept, Block(batch, gold)])
            self._kept = kept = Block(replace(kept.answers, n_annotators=len(ids)), kept.gold)
            if kept.answers.n_answers >= self._next_refit:
                del self._fitted_structure  # so that the start is not warm
                with self._blocks(kept.answers, kept.gold) as data:
                    self._fit_data(data, self.classes_, ids)
                return self._remember(kept.answers, kept.gold)
        self._add_to_ledger(answers, gold)
        run = partial(absorb, model=self._model, places=places, n_annotators=len(ids))
        with self._blocks(arrays, gold) as data:
            self._solve(run, data, self.classes_, ids)

    def _solve(
        self, run: Callable[[Procedure], Result], data: Data, classes: Array, annotator_ids: Array
    ) -> None:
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
            result = run(Procedure(data, Census.of(data), settings))
        self._adopt(result, classes, annotator_ids)
        self._fitted_structure: str = self._structure()
        if not result.converged:
            warnings.warn(
                f"{type(self).__name__} did not converge in {self.max_iter} iterations. "
                "Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _adopt(self, result: Result, classes: Array, annotator_ids: Array) -> None:
        self._model = result.model
        self.classes_, self.annotator_ids_ = classes, annotator_ids
        self.lower_bounds_ = np.array(result.bounds)
        self.n_iter_, self.converged_ = len(result.bounds), result.converged

    def _arrays(self, answers: Annotations) -> Answers:
        ids, known = answers.annotator_ids, self.annotator_ids_
        if hasattr(self, "n_features_in_"):
            strangers = ids[annotator_rows(ids, known) == len(known)]
            if len(strangers):
                warnings.warn(
                    f"The model was fitted on a matrix, so it knows its annotators as "
                    f"{shown(known, 3)} and takes {shown(strangers, 3)} for newcomers. If they "
                    "are not, fit on Annotations, or pass a matrix here too.",
                    stacklevel=2,
                )
        return aligned(answers, known)

    def _block_proba(self, block: Block) -> Array:
        return self._model.predictor(block)

    def _block_labels(self, block: Block) -> Array:
        return self._decide(block.with_gold(self._model.predictor(block, soften=False)))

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

    def _scorer(self, data: Data) -> Callable[[Block], Array]:
        model = self._model
        emission = model.tables(model.emission)
        return partial(item_scores, predictor=model.predictor, emission=emission)
