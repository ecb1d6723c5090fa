"""What an aggregator learns from blocks of answers, whatever form they came in."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from crowdsets._annotations import Annotations
from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Blocks, Data, View
from crowdsets._engine.gold import Gold
from crowdsets._engine.protocols import Rates
from crowdsets._estimators.inputs import aligned, enrol
from crowdsets._estimators.item_keys import item_keys
from crowdsets._estimators.threads import thread_pool
from crowdsets._models.targets import Target
from crowdsets._reports.box_counts import BoxCounts
from crowdsets._selection.correction import Correction, Predictor
from crowdsets._selection.score import Scorer


@dataclass(frozen=True, eq=False)
class Renumbering:
    """From a batch's own numbers for its annotators to their `rows` among the fit's."""

    rows: Array
    n_annotators: int

    def __call__(self, block: Block) -> Block:
        annotator = self.rows[block.answers.annotator]
        answers = replace(block.answers, annotator=annotator, n_annotators=self.n_annotators)
        return block.with_answers(answers)

    def before(self, predictor: Predictor) -> Predictor:
        return lambda block: predictor(self(block))


def _smoothed_vote(block: Block, target: Target) -> Array:
    """With half an answer that is spread over the classes."""
    n_answers = block.n_answers[:, None]
    return (n_answers * target.shares(block) + 0.5 / block.shape[1]) / (n_answers + 0.5)


def _has_gold(block: Block) -> bool:
    return block.gold is not None


class Learning(BaseEstimator):
    """The fitted state that all aggregators have, and the hooks by which they differ."""

    _target: ClassVar[Target]
    _learns_from_gold: ClassVar[bool] = False  # for its predictions; all do for their reports
    classes_: Array
    n_jobs: int | None = None
    _annotator_ids: Array
    _boxes: BoxCounts
    _correction: Correction | None = None

    def _block_proba(self, block: Block) -> Array:
        """What `predict_proba` gives. Here and below, annotators are numbered as in `_arrays`."""
        raise NotImplementedError

    def _block_belief(self, block: Block) -> Array:
        """Probabilities, which the shares of a vote are not: one vote of one is no certainty."""
        return self._block_proba(block)

    def _block_decisions(self, block: Block) -> Array:
        """The decisions on a block's items, with gold kept, in little space."""
        return self._target.coded(block.with_gold(self._block_proba(block)))

    def _block_labels(self, block: Block) -> Array:
        return self._target.spelled(self._block_decisions(block), self.classes_)

    def _beliefs(self, data: Blocks) -> Array:
        """Probabilities from the answers alone, with gold kept."""
        return data.stack(lambda block: block.with_gold(self._block_belief(block)))

    def _blind(self) -> Predictor:
        """From a block to probabilities that have not seen gold, for gold to correct."""
        return partial(_smoothed_vote, target=self._target)

    def _count_boxes(self, data: Data, renumber: Renumbering | None = None) -> BoxCounts:
        """Judge the answers, by gold or by the labels that are inferred without a correction."""
        raise NotImplementedError

    def _own_rates(self) -> Rates | None:
        """The hit and false-tick rates, if those are the parameters of a model."""
        return None

    def _rates(self) -> Rates:
        check_is_fitted(self)
        return self._own_rates() or self._boxes.rates

    def _judged(self, data: Data, renumber: Renumbering | None = None) -> BoxCounts:
        """The counts of `data`, with all that gold has taught."""
        boxes = self._count_boxes(data, renumber)
        if not self._correction:
            return boxes
        judge: Predictor = partial(self._correction.judge, blind=self._blind())
        return boxes.corrected(
            data, self._correction, renumber.before(judge) if renumber else judge
        )

    def _learn_gold(self, data: Data, before: Correction | None = None) -> None:
        self._correction = before
        if any(data.map(_has_gold)):
            self._correction = Correction.fit(data, self._blind(), self._target, before)

    def _fit_data(self, data: Data, classes: Array, annotator_ids: Array) -> None:
        """Set the fitted attributes, except those with a row per item."""
        self.classes_, self._annotator_ids = classes, annotator_ids
        self._learn_gold(data)
        self._boxes = self._judged(data)

    def _add_batch(self, answers: Annotations, gold: Gold | None) -> None:
        """Learn from further items."""
        arrays, places, ids = enrol(answers, self._annotator_ids)
        renumber = Renumbering(places, len(ids))
        with self._blocks(arrays, gold) as data:
            self._absorb(data, places, len(ids))
            if gold:
                among_all = View(data, renumber)
                among_all.n_annotators = len(ids)
                self._learn_gold(among_all, self._correction)
            self._boxes = self._boxes.plus(self._judged(data, renumber), places, len(ids))
        self._annotator_ids = ids

    def _absorb(self, data: Data, places: Array, n_annotators: int) -> None:
        """Add a batch to the model. A vote has none."""

    def _refit_data(self, data: Blocks, outside: Array) -> None:
        """Fit the training answers again, with further evidence. A vote has nothing to fit."""

    def _remember(self, items: Block) -> None:
        """Keep what `_add_batch` needs of the first batches."""

    def _arrays(self, answers: Annotations) -> Answers:
        """The answers, with annotators numbered as in the fit and newcomers last."""
        return aligned(answers, self._annotator_ids)

    def _scorer(self) -> Scorer:
        single = 0.0 if self._own_rates() else self._boxes.single_share
        return Scorer(self._target, self._block_belief, self._rates(), single)

    @contextmanager
    def _blocks(
        self, answers: Answers, gold: Gold | None = None, item_ids: Array | None = None
    ) -> Iterator[Blocks]:
        keys = None if item_ids is None else partial(item_keys, item_ids)
        with thread_pool(self.n_jobs) as pool:
            yield Blocks(answers, gold, pool, keys)
