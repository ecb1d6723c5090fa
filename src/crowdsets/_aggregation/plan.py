"""From blocks of answers to the fitted value: the model, what gold corrects, and the counts."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from crowdsets._aggregation.fitted import Fitted, annotator_rows, refuse, uncorrected_proba
from crowdsets._annotations import positions
from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, with_random_gold, without_gold
from crowdsets._engine.protocols import Rates
from crowdsets._engine.summary import Summary
from crowdsets._fit.loop import Iterate
from crowdsets._fit.method import Method, Model
from crowdsets._fit.predictor import Voting
from crowdsets._fit.vote import Vote
from crowdsets._gold.correction import Correction, Predictor
from crowdsets._models.targets import Target
from crowdsets._reports.box_counts import BoxCounts

MAX_WARM_GROWTH = 4  # choices that were made on a smaller share of the answers are made again


def _has_gold(block: Block) -> bool:
    return block.gold is not None


def learn_gold(
    data: Data, uncorrected: Predictor, target: Target, before: Correction | None = None
) -> Correction | None:
    """What the gold that was not picked teaches, on top of `before`."""
    data = with_random_gold(data)
    return Correction.fit(data, uncorrected, target, before) if any(data.map(_has_gold)) else before


@dataclass(frozen=True, eq=False)
class Plan:
    """An aggregator's parameters, as far as they say how to learn."""

    name: str
    target: Target
    method: Method | str  # or a vote's weighting of an answer's ticks
    structure: Mapping[str, Any] = field(default_factory=dict)
    refusals: Mapping[str, str] = field(default_factory=dict)
    resumes: bool = True  # whether it can go on from a solution
    verbose: int = 0

    @contextmanager
    def _progress(self) -> Iterator[Callable[[Iterate], None]]:
        if not self.verbose:
            yield lambda fit: None
            return
        from tqdm.auto import tqdm  # in a notebook without widgets, the import itself warns

        with tqdm(desc=self.name, unit=" iterations") as bar:

            def show(fit: Iterate) -> None:
                bar.set_postfix(objective=f"{fit.bounds[-1]:.6g}", refresh=False)
                bar.update()

            yield show

    def _model(
        self, data: Data, summary: Summary, classes: Array, before: Model | Voting | None, warm: Any
    ) -> tuple[Model | Voting, Rates | None]:
        if isinstance(method := self.method, str):
            return before or Voting(self.target, method, Vote.of(summary, self.target)), None
        assert not isinstance(before, Voting)
        offers = summary.boxes_per_answer < summary.n_classes
        refuse(self.refusals, offers, summary.confidence[0] > 0)
        data = without_gold(data) if method.calibrate else with_random_gold(data)
        with self._progress() as progress:
            method = replace(method, search=replace(method.search, progress=progress))
            model, rates = method.fit(data, summary, classes, before, warm)
        if not model.converged:
            warnings.warn(
                f"{self.name} did not converge in {method.search.max_iter} iterations. "
                "Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=5,
            )
        return model, rates

    def changes(self, fitted: Fitted) -> dict[str, Any]:
        """The parameters that differ from those of an earlier fit, with their values there."""
        old, new = fitted.structure, self.structure
        return {k: old[k] for k in sorted(old.keys() & new.keys()) if old[k] != new[k]}

    def _warm(self, start: Fitted | None, summary: Summary, classes: Array, ids: Array) -> Any:
        suits = (
            start is not None
            and not self.changes(start)
            and np.array_equal(positions(classes, start.classes), np.arange(len(start.classes)))
            and summary.n_answers <= MAX_WARM_GROWTH * start.boxes.n_answers.sum()
        )
        return (start.model, annotator_rows(ids, start.annotator_ids)) if start and suits else None

    def fit(
        self,
        data: Data,
        classes: Array,
        annotator_ids: Array,
        *,
        before: Fitted | None = None,
        start: Fitted | None = None,
    ) -> Fitted:
        """The fitted value, less what has an entry for each item.

        With `before`, the data is a further batch, whose newcomers are numbered last. A fit to
        `start` from is used if it suits.
        """
        summary, target = Summary.of(data), self.target
        warm = self._warm(start, summary, classes, annotator_ids)
        model, own = self._model(data, summary, classes, before.model if before else None, warm)
        uncorrected = partial(uncorrected_proba, model)
        correction = learn_gold(data, uncorrected, target, before.correction if before else None)
        posterior = model.predictor.posterior if isinstance(model, Model) else None
        judge = partial(correction.judge, uncorrected=uncorrected) if correction else None
        boxes = BoxCounts.of(data, target, posterior).corrected(data, correction, judge)
        boxes = before.boxes.plus(boxes) if before else boxes
        prior, gold_map = boxes.prevalence, None
        if isinstance(model, Model):
            prior = model.predictor.widened(model.predictor.prior, len(classes))
            if correction and model.predictor.calibration:
                prior, gold_map, own = correction.prior(prior), correction.gold_map(), None
            elif correction and isinstance(self.method, Method) and self.method.pooled:
                own = None
        return Fitted(
            classes,
            annotator_ids,
            model,
            boxes,
            own or boxes.rates,
            np.broadcast_to(prior, len(classes)),
            0.0 if own else boxes.single_share,
            correction,
            gold_map,
            self.structure,
            self.refusals,
        )
