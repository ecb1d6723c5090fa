"""All that a fitted aggregator knows, as one immutable value."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from crowdsets._aggregation.item_keys import Given, Seen, id_keys
from crowdsets._annotations import Annotations, positions
from crowdsets._annotations.ids import as_ids, objects, shown
from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.priors import FLAT
from crowdsets._engine.protocols import Rates
from crowdsets._engine.statistics import varying
from crowdsets._engine.votes import label_shares
from crowdsets._fit.method import Model
from crowdsets._fit.predictor import Voting
from crowdsets._fit.score import Scorer
from crowdsets._gold.correction import Correction, GoldMap
from crowdsets._gold.matching import find
from crowdsets._models.targets import SeveralLabels, Target
from crowdsets._reports import sets
from crowdsets._reports.box_counts import BoxCounts


def annotator_rows(ids: Array, known: Array) -> Array:
    """The row of each annotator in a fitted model's tables, where the last serves newcomers."""
    if ids is known:
        return np.arange(len(known), dtype=np.int32)
    rows = positions(ids, known)
    if (rows < 0).all() and (ids.dtype == object) != (known.dtype == object):
        rows = find(ids, known)  # numbers in one source, and their text in the other
        rows[positions(rows, rows) != np.arange(len(rows))] = -1
    return np.where(rows < 0, len(known), rows).astype(np.int32)


def enrol(answers: Annotations, known: Array) -> tuple[Answers, Array]:
    """The answers with newcomers numbered after the `known` annotators, and all the ids."""
    rows = annotator_rows(answers.annotator_ids, known)
    new = rows == len(known)
    rows[new] = len(known) + np.arange(new.sum())
    if new.any():
        known = as_ids(np.concatenate([objects(known), objects(answers.annotator_ids[new])]))
    arrays = answers._answers
    return replace(arrays, annotator=rows[arrays.annotator], n_annotators=len(known)), known


def refuse(refusals: Mapping[str, str], offers: bool, confidence: bool) -> None:
    """Raise the message for what the answers have and a model cannot hold."""
    for what, present in {"offers": offers, "confidence": confidence}.items():
        if present and what in refusals:
            raise ValueError(refusals[what])


def uncorrected_proba(model: Model | Voting, block: Block) -> Array:
    """Probabilities that have not seen gold, for gold to correct."""
    if isinstance(model, Voting):
        return model.vote(block)
    predictor = model.predictor
    return predictor.proba(block) if predictor.calibration else predictor.vote(block)


@dataclass(frozen=True, eq=False)
class Fitted:
    """Its functions of a block take annotators as `arrays` numbers them."""

    classes: Array
    annotator_ids: Array
    model: Model | Voting
    boxes: BoxCounts
    rates: Rates  # with a last row for newcomers
    prior: Array  # of each class, before any answer is seen
    single_share: float = 0.0  # see `Target.answer_log_proba`
    correction: Correction | None = None  # what gold has taught; all use it for their reports
    gold_map: GoldMap | None = None  # what of that acts on the predictions
    structure: Mapping[str, Any] = field(default_factory=dict)  # parameters that chose the model
    refusals: Mapping[str, str] = field(default_factory=dict)  # see `refuse`
    by_position: bool = False  # whether it was fitted on a matrix
    seen: Seen = field(default_factory=Seen)  # the items with real ids
    trained_on: Seen = field(default_factory=Seen)  # the items whose gold it has learned from
    decided: Any = None  # `decisions` on the items that were last fitted, or their Dask labels

    @property
    def target(self) -> Target:
        """The kind of truth, with any threshold that gold has set."""
        if self.gold_map and self.model.target.multilabel:
            return SeveralLabels(self.gold_map.threshold)
        return self.model.target

    @cached_property
    def labels(self) -> Any:
        in_memory = isinstance(self.decided, np.ndarray)
        return self.target.spelled(self.decided, self.classes) if in_memory else self.decided

    def portable(self) -> Fitted:
        """Without what has an entry for each item."""
        return replace(self, seen=Seen(), trained_on=Seen(), decided=None)

    def noting(self, given: Given) -> Fitted:
        """With the items remembered, and which had gold. Those that came before are refused."""
        answers, seen, trained_on = given.answers, self.seen, self.trained_on
        if given.named and not answers._numbered:
            if seen.size and (again := seen.holds_ids(answers.item_ids)).any():
                raise ValueError(
                    f"The model has already had {again.sum():,} of these items: "
                    f"{shown(answers.item_ids[again], 3)}. A batch must hold all answers on its "
                    "items. Join the batches with Annotations.concat and call fit, or give other "
                    "items other ids."
                )
            seen = seen.plus(id_keys(answers.item_ids))
        if gold := given.gold and given.gold.random():
            trained_on = trained_on.plus(given.keys(gold))
        return replace(self, seen=seen, trained_on=trained_on)

    def arrays(self, answers: Annotations) -> Answers:
        """The answers, with annotators numbered as in the fit and newcomers last."""
        refuse(self.refusals, answers.has_offers, answers.has_confidence)
        ids, known, arrays = answers.annotator_ids, self.annotator_ids, answers._answers
        rows, warns = annotator_rows(ids, known), self.by_position and isinstance(self.model, Model)
        if warns and len(strangers := ids[rows == len(known)]):
            warnings.warn(
                f"The model was fitted on a matrix, so it knows its annotators as "
                f"{shown(known, 3)} and takes {shown(strangers, 3)} for newcomers. If they "
                "are not, fit on Annotations, or pass a matrix here too.",
                stacklevel=2,
            )
        annotator = arrays.annotator if ids is known else rows[arrays.annotator]
        return replace(arrays, annotator=annotator, n_annotators=len(known) + 1)

    def uncorrected(self, block: Block) -> Array:
        return uncorrected_proba(self.model, block)

    def proba(self, block: Block) -> Array:
        """What `predict_proba` gives."""
        if isinstance(self.model, Voting):
            return self.model.proba(block)
        proba = self.model.predictor.proba(block)
        return self.gold_map(block, proba, self.target) if self.gold_map else proba

    def claims(self, block: Block) -> Array:
        """The probabilities behind a confidence. A share of 0 from no answers would be sure."""
        by_shares = isinstance(self.model, Voting) and self.target.multilabel
        return label_shares(block, unseen=0.5) if by_shares else self.proba(block)

    def belief(self, block: Block) -> Array:
        """Probabilities, which shares are not. A vote gives everyone the crowd's rates."""
        if isinstance(self.model, Model):
            return self.proba(block)
        rows, target = block.answers.n_annotators, self.target
        crowd = Rates(*(np.repeat(rate[-1:], rows, axis=0) for rate in self.rates))
        tables = target.two_rates(FLAT, FLAT, crowd.hit.shape[1] > 1).tables_at(crowd)
        return target.posterior(block.evidence(varying(tables)), self.prior)

    def known_belief(self, block: Block) -> Array:
        """`belief`, with gold kept."""
        return block.with_gold(self.belief(block))

    def decisions(self, block: Block) -> Array:
        """With gold kept, in little space."""
        return self.target.coded(block.with_gold(self.proba(block)))

    def predict(self, block: Block) -> Array:
        return self.target.spelled(self.decisions(block), self.classes)

    def likeliest_sets(self, block: Block, least: int, most: int) -> tuple[Array, Array]:
        """Of several labels, with their probabilities."""
        proba = self.claims(block)
        if isinstance(self.model, Model):
            predictor, n_classes = self.model.predictor, len(self.classes)
            weights, rates = (member := predictor.members[0]).truth.components()
            if len(weights) > 1:
                evidence = predictor.evidence(member, predictor.weights(predictor.view(block)))
                evidence, rates = (predictor.widened(x, n_classes) for x in (evidence, rates))
                return sets.mixture_sets((weights, rates), evidence, proba, least, most)
        return sets.independent_sets(proba, least, most)

    @property
    def scorer(self) -> Scorer:
        return Scorer(self.target, self.belief, self.rates, self.single_share)
