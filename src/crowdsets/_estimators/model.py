"""What all aggregators with an annotator model share: the fit, its attributes and the score."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from crowdsets._annotations import Annotations, positions
from crowdsets._annotations.ids import shown
from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Blocks, Data, View, without_gold
from crowdsets._engine.gold import Gold
from crowdsets._engine.loop import Iterate
from crowdsets._engine.protocols import Rates
from crowdsets._engine.summary import Summary
from crowdsets._estimators import parameters as rules
from crowdsets._estimators.inputs import annotator_rows, enrol
from crowdsets._estimators.learning import Renumbering
from crowdsets._estimators.measuring import Sample
from crowdsets._estimators.reports import Aggregator
from crowdsets._models.truths.labels import adjusted
from crowdsets._reports import sets
from crowdsets._reports.box_counts import BoxCounts
from crowdsets._selection.correction import Correction, Predictor
from crowdsets._selection.fitted import Fitted
from crowdsets._selection.procedure import STOP_RULES, Procedure, Settings
from crowdsets._selection.resume import absorb, resume

MAX_WARM_GROWTH = 4  # choices that were made on a smaller share of the answers are made again
# Early batches are too few to choose a model by, or to judge their own items well. So the first
# answers are kept, and fitted afresh whenever they have grown by a factor. That costs a bounded
# multiple of the batches' own size.
MAX_KEPT_ANSWERS, REFIT_GROWTH = 50_000, 1.1


class ModelAggregator(Aggregator):
    """An annotator model joined to a truth model. Subclasses say which, in `_run`."""

    _rules: ClassVar = {
        "calibrate": rules.FLAG,
        "init": rules.one_of("vote", "random"),
        "stop": rules.one_of(*STOP_RULES),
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
    _learns_from_gold = True
    _fitted: Fitted
    _gold_corrects = False  # afterwards; otherwise it is held fixed in the fit, as in the papers
    _fitted_structure: str | None = None
    _kept: Block | None = None  # every item that `partial_fit` was given, while they are few
    _next_refit = 0.0  # in answers

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments, unchanged, as attributes of the same names."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _run(self, procedure: Procedure) -> Fitted:
        raise NotImplementedError

    def _absorb_pooled(self, procedure: Procedure) -> Fitted:
        raise NotImplementedError

    def _check_answers(self, offers: bool, confidence: bool) -> None:
        """Refuse answers that have what the model cannot hold."""

    def _seeds(self) -> tuple[int, ...]:
        source = self.random_state
        if isinstance(source, np.random.Generator):
            return tuple(source.integers(2**31, size=self.n_init))
        if self.n_init == 1 and self.init == "vote":
            return (0,)  # nothing is drawn, so the global generator is left alone
        return tuple(check_random_state(source).randint(2**31 - 1, size=self.n_init))

    @contextmanager
    def _progress(self) -> Iterator[Callable[[str, Iterate | None], None]]:
        if not self.verbose:
            yield lambda stage, state: None
            return
        from tqdm.auto import tqdm  # in a notebook without widgets, the import itself warns

        with tqdm(desc=type(self).__name__, unit=" iterations") as bar:

            def show(stage: str, fit: Iterate | None) -> None:
                objective = {"objective": f"{fit.bounds[-1]:.6g}"} if fit else {}
                bar.set_postfix(stage=stage, **objective, refresh=False)
                bar.update()

            yield show

    def _structure(self) -> str:
        """The parameters that say which model is fitted, as opposed to how it is searched for."""
        search = {"classes", *ModelAggregator._rules}
        return repr({k: v for k, v in self.get_params(deep=False).items() if k not in search})

    def _is_warm(self, summary: Summary, classes: Array) -> bool:
        return (
            self.warm_start
            and self._fitted_structure == self._structure()
            and not self._fitted.pooled
            and np.array_equal(positions(classes, self.classes_), np.arange(len(self.classes_)))
            and summary.n_answers <= MAX_WARM_GROWTH * self._boxes.n_answers.sum()
        )

    def _fit_data(self, data: Data, classes: Array, annotator_ids: Array) -> None:
        def run(procedure: Procedure) -> Fitted:
            if not self._is_warm(procedure.summary, classes):
                self.classes_ = classes
                return self._run(procedure)
            rows = annotator_rows(annotator_ids, self._annotator_ids)
            return resume(procedure, self._fitted, rows)

        self._solve(run, data)
        super()._fit_data(data, classes, annotator_ids)
        self._kept = None

    def _count_boxes(self, data: Data, renumber: Renumbering | None = None) -> BoxCounts:
        judge = renumber.before(self._fitted.posterior) if renumber else self._fitted.posterior
        return BoxCounts.against_model(data, self._target, judge)

    def _blind(self) -> Predictor:
        return self._fitted.proba if self._gold_corrects else super()._blind()

    @property
    def _applied(self) -> Correction | None:
        """The correction that acts on the predictions, if any."""
        return self._correction if self._gold_corrects else None

    def _error_correlation(self) -> sparse.csr_array | None:
        return self._fitted.correlation

    def _own_rates(self) -> Rates | None:
        return None if self._applied else self._fitted.rates()

    def _untold_proba(self, sample: Sample) -> Array:
        checked, told = sample.checked, sample.told
        if correction := self._applied:
            return correction.cross_fit(checked, self._blind()(checked), told, sample.folds)
        if 0 < told.sum() < self._told.size:
            raise ValueError(
                "With calibrate=False, evaluate must repeat the fit, but that also had gold which "
                "is not given here. Fit on this gold alone, or on none of it."
            )
        proba, folds = self._block_proba(checked), sample.folds
        answers, gold = sample.answers, sample.gold
        for fold in np.unique(folds[told]):
            test, other = told & (folds == fold), clone(self)
            with self._blocks(answers._answers, gold.only(told & ~test), answers.item_ids) as data:
                other._fit_data(data, self.classes_, answers.annotator_ids)
            proba[test] = other._block_proba(Block(other._arrays(answers[gold.rows[test]])))
        return proba

    def _remember(self, items: Block) -> None:
        if (n_answers := items.answers.n_answers) < MAX_KEPT_ANSWERS:
            self._kept, self._next_refit = items, min(REFIT_GROWTH * n_answers, MAX_KEPT_ANSWERS)

    def _refit_data(self, data: Blocks, outside: Array) -> None:
        stops = np.cumsum([block.shape[0] for block in data.blocks])
        for block, evidence in zip(data.blocks, np.split(outside, stops), strict=False):
            block.outside = evidence
        again = partial(resume, fitted=self._fitted, rows=np.arange(data.n_annotators))
        self._solve(self._run if self._fitted.pooled else again, data)
        self._learn_gold(data)
        self._boxes = self._judged(data)

    def _add_batch(self, answers: Annotations, gold: Gold | None) -> None:
        if self._fitted_structure not in (None, self._structure()):
            raise ValueError(
                f"The model was fitted with {self._fitted_structure}, and partial_fit cannot "
                f"turn it into {self._structure()}. Set the parameters back, or call fit."
            )
        if self._kept:
            arrays, places, ids = enrol(answers, self._annotator_ids)
            batch = replace(arrays, annotator=places[arrays.annotator], n_annotators=len(ids))
            self._kept = kept = Block.concat([self._kept, Block(batch, gold)])
            if kept.answers.n_answers >= self._next_refit:
                self._fitted_structure = None  # so that the start is not warm
                with self._blocks(kept.answers, kept.gold) as data:
                    self._fit_data(data, self.classes_, ids)
                return self._remember(kept)
        super()._add_batch(answers, gold)

    def _absorb(self, data: Data, places: Array, n_annotators: int) -> None:
        if not self._fitted.pooled:
            run = partial(absorb, fitted=self._fitted, places=places, n_annotators=n_annotators)
            return self._solve(run, data)
        (among_all := View(data, Renumbering(places, n_annotators))).n_annotators = n_annotators
        return self._solve(self._absorb_pooled, among_all)

    def _solve(self, run: Callable[[Procedure], Fitted], data: Data) -> None:
        data = without_gold(data) if self.calibrate else data
        with self._progress() as progress:
            search = self.max_iter, self.tol, STOP_RULES[self.stop], self.init == "vote"
            settings = Settings(*search, self._seeds(), self.calibrate, progress)
            summary = Summary.of(data)
            self._check_answers(summary.n_hidden > 0, summary.confidence[0] > 0)
            self._fitted = run(Procedure(data, summary, settings, self._target))
        self._fitted_structure, self._gold_corrects = self._structure(), self.calibrate
        if not self._fitted.converged:
            warnings.warn(
                f"{type(self).__name__} did not converge in {self.max_iter} iterations. "
                "Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _arrays(self, answers: Annotations) -> Answers:
        self._check_answers(answers.has_offers, answers.has_confidence)
        ids, known = answers.annotator_ids, self._annotator_ids
        if hasattr(self, "n_features_in_"):
            strangers = ids[annotator_rows(ids, known) == len(known)]
            if len(strangers):
                warnings.warn(
                    f"The model was fitted on a matrix, so it knows its annotators as "
                    f"{shown(known, 3)} and takes {shown(strangers, 3)} for newcomers. If they "
                    "are not, fit on Annotations, or pass a matrix here too.",
                    stacklevel=2,
                )
        return super()._arrays(answers)

    def _block_proba(self, block: Block) -> Array:
        if correction := self._applied:
            return correction.predict(block, self._fitted.proba)
        return self._fitted.proba(block)

    def _block_sets(self, block: Block, proba: Array, least: int, most: int) -> tuple[Array, Array]:
        model = self._fitted.members[0]
        if len((prior := model.truth.components())[0]) == 1:
            return super()._block_sets(block, proba, least, most)
        view = self._fitted.context(block)
        return sets.mixture_sets(prior, adjusted(model.evidence(view), view), proba, least, most)

    @property
    def _model(self) -> Fitted:
        check_is_fitted(self)
        return self._fitted

    def _by_class(self, rate: Array) -> Array:
        return np.broadcast_to(rate[:-1], (len(rate) - 1, len(self.classes_)))

    @property
    def annotator_ids_(self) -> Array:
        """The annotators of the fit, in the order of the rates' rows."""
        check_is_fitted(self)
        return self._annotator_ids

    @property
    def annotator_model_(self) -> str:
        """The annotator model that was fitted."""
        return self._model.name

    @property
    def hit_rate_(self) -> Array:
        """Annotators x classes: the chance of ticking the class where it is true."""
        return self._by_class(self._rates().hit)

    @property
    def false_tick_rate_(self) -> Array:
        """Annotators x classes: the chance of a wrong tick.

        With one true class, of ticking each other class where the column's class is true. With
        several labels, of ticking the column's label where it is false.
        """
        return self._by_class(self._rates().false_tick)

    @property
    def class_prior_(self) -> Array:
        """The probability of each class or label before any answer is seen."""
        prior = self._model.prior
        return self._applied.prior(prior) if self._applied else prior

    @property
    def lower_bounds_(self) -> Array:
        """The objective after each iteration."""
        return np.array(self._model.bounds)

    @property
    def n_iter_(self) -> int:
        """The iterations of the start that was kept."""
        return len(self._model.bounds)

    @property
    def converged_(self) -> bool:
        """Whether the stop rule was met within `max_iter` iterations."""
        return self._model.converged
